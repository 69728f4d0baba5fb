import { Replicas } from '../replicas.ts';
import { ratio, type Report, spread, table, times } from '../report.ts';
import { PROGRAMS, type Stage } from '../stage.ts';
import { CLIENTS, LATENCY_MS, RATE_MS, WARM_UP_MS, wrk } from '../wrk.ts';

/** As the docs advise. The other two programs ignore it. */
const QUERY = '?for=2s';

export async function http(stage: Stage): Promise<Report> {
  const runs = [];
  for (const program of PROGRAMS) {
    const { leader } = await Replicas.start(stage, program, 1);
    const url = leader.gate + QUERY;
    await wrk(stage, url, CLIENTS, WARM_UP_MS);
    runs.push({ program, url, rates: [] as number[], p99Ms: [] as number[] });
  }
  for (let trial = 0; trial < stage.trials; trial++) {
    for (const { url, rates, p99Ms } of runs) {
      rates.push((await wrk(stage, url, CLIENTS, RATE_MS)).perSecond);
      p99Ms.push((await wrk(stage, url, 1, LATENCY_MS)).p99Ms);
    }
  }

  const [ours, , bare] = runs;
  const share = ratio(ours.rates, bare.rates);
  const head = [
    'program',
    'trials',
    `requests a second, ${CLIENTS} clients`,
    'of bare Node',
    'p99 for one client, ms',
  ];
  const rows = runs.map(({ program, rates, p99Ms }) => [
    program,
    rates.length,
    spread(rates),
    times(ratio(rates, bare.rates)),
    spread(p99Ms),
  ]);
  return {
    tables: [table(head, rows)],
    floors: [
      { wanted: "gate: at least 0.4× bare Node's request rate", measured: share, holds: share >= 0.4 },
    ],
  };
}
