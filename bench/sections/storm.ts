// What one release sets off among many candidates.
import { sleep } from '../../test/harness/index.ts';
import { lockCounters } from '../counters.ts';
import { type Crowd, OurCrowd, type Shape, startPeerCrowd } from '../crowd.ts';
import { QUIET_MS } from '../replicas.ts';
import { type Report, spread, table, worst } from '../report.ts';
import { randomMs, type Stage } from '../stage.ts';

const SHAPE: Shape = { elections: 1, candidates: 100 };

async function releases({ api, trials }: Stage, name: string, crowd: Crowd, prepare = async () => {}) {
  const ms: number[] = [];
  const conflicts: number[] = [];
  let before = await lockCounters(api);
  while (ms.length < trials) {
    await prepare();
    await sleep(QUIET_MS + randomMs(QUIET_MS));
    ms.push(await crowd.release());
    // The losers' writes may still be on their way.
    await sleep(QUIET_MS);
    const after = await lockCounters(api);
    conflicts.push(after.conflicts - before.conflicts);
    before = after;
  }
  await crowd.end();
  return { name, ms, conflicts };
}

export async function storm(stage: Stage): Promise<Report> {
  const ours = (linesUp: boolean) => OurCrowd.start(stage, SHAPE, { kind: 'leases', linesUp });
  const alive = await releases(stage, 'leasehold, next in line alive', await ours(true));
  const bereft = await ours(true);
  const dead = await releases(stage, 'leasehold, next in line dead', bereft, () => bereft.killNextInLine());
  const unbounded = await releases(stage, 'leasehold, nobody in line', await ours(false));
  const peer = await releases(stage, 'client-go', await startPeerCrowd(stage, SHAPE));

  const head = [
    `${SHAPE.candidates} candidates`,
    'trials',
    'conflicting writes',
    'worst',
    'handover, ms',
    'worst',
  ];
  const rows = [alive, dead, unbounded, peer].map(({ name, ms, conflicts }) => [
    name,
    ms.length,
    spread(conflicts),
    worst(conflicts),
    spread(ms),
    worst(ms),
  ]);
  return {
    tables: [table(head, rows)],
  };
}
