import { Replicas } from '../replicas.ts';
import { ratio, type Report, spread, table, times } from '../report.ts';
import { PROGRAMS, type Stage } from '../stage.ts';
import { wrk } from '../wrk.ts';

const CONNECTIONS = 32;
/** As the docs advise. The other two programs ignore it. */
const QUERY = '?for=2s';
const WARM_UP_MS = 2000;
// wrk looks for its interrupt every 100 ms, so these end at 600 and 300 ms.
const RATE_MS = 550;
const LATENCY_MS = 250;

export async function http(stage: Stage): Promise<Report> {
  const runs = [];
  for (const program of PROGRAMS) {
    const { leader: server } = await Replicas.start(stage, program, 1);
    const leader = { ...server, gate: server.gate + QUERY };
    await wrk(stage, leader, CONNECTIONS, WARM_UP_MS);
    runs.push({ program, leader, rates: [] as number[], p99Ms: [] as number[] });
  }
  for (let trial = 0; trial < stage.trials; trial++) {
    for (const { leader, rates, p99Ms } of runs) {
      rates.push((await wrk(stage, leader, CONNECTIONS, RATE_MS)).perSecond);
      p99Ms.push((await wrk(stage, leader, 1, LATENCY_MS)).p99Ms);
    }
  }

  const [ours, , bare] = runs;
  const share = ratio(ours.rates, bare.rates);
  const head = [
    'program',
    'trials',
    `requests a second, ${CONNECTIONS} clients`,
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
