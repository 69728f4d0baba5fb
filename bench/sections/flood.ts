import { Replicas } from '../replicas.ts';
import { figure, type Report, table } from '../report.ts';
import { PROGRAMS, type Stage } from '../stage.ts';
import { memoryOf } from '../usage.ts';
import { wrk } from '../wrk.ts';

/** Just under the sidecar's limit, so that every connection is served. */
const CONNECTIONS = 1000;
const FLOOD_MS = 8000;

export async function flood(stage: Stage): Promise<Report> {
  const runs = [];
  for (const program of PROGRAMS) {
    const { leader } = await Replicas.start(stage, program, 1);
    const { perSecond } = await wrk(stage, leader.gate, CONNECTIONS, FLOOD_MS);
    runs.push({ program, requests: (perSecond * FLOOD_MS) / 1000, ...memoryOf(leader.proc) });
    await leader.proc.kill();
  }

  const rows = runs.map(({ program, requests, residentMiB, peakMiB }) => [
    program,
    ...[requests, residentMiB, peakMiB].map(figure),
  ]);
  return {
    tables: [table(['program', 'requests served', 'resident after the flood, MiB', 'peak, MiB'], rows)],
  };
}
