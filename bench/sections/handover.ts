import { sleep } from '../../test/harness/index.ts';
import { COLORS, handoverChart } from '../chart.ts';
import { openLimit } from '../limit.ts';
import { Replicas } from '../replicas.ts';
import { ratio, type Report, spread, table, worst } from '../report.ts';
import {
  DEPLOYED,
  inParallel,
  PEER_LONGEST_POLL_MS,
  PEER_MEAN_POLL_MS,
  type Program,
  randomMs,
  RETRY_MS,
  type Stage,
} from '../stage.ts';

const COUNTS = [2, 3];
/** Elections that share one wait. With more, their renewals would often fall into a handover. */
const LANES = 5;
/** The peer's times scatter over a whole poll interval, so its median needs more trials. */
const PEER_ROUNDS = 3;

/** One at a time, each followed by a bare handover, and never while a process starts or exits. */
async function ourHandovers(stage: Stage, program: Program, count: number, limit: () => Promise<number>) {
  const lanes = await inParallel(Math.min(LANES, stage.trials), () => Replicas.start(stage, program, count));
  const ours: number[] = [];
  const bare: number[] = [];
  while (ours.length < stage.trials) {
    const round = lanes.slice(0, stage.trials - ours.length);
    await Promise.all(round.map((replicas) => replicas.refill()));
    await sleep(RETRY_MS + randomMs(RETRY_MS));
    for (const replicas of round) {
      ours.push((await replicas.depose('SIGTERM')).ms);
      bare.push(await limit());
    }
  }
  await Promise.all(lanes.map((replicas) => replicas.stop()));
  return { count, ours, bare };
}

/** All at once: their own load adds milliseconds to times that are seconds. */
async function peerHandovers(stage: Stage, count: number): Promise<number[]> {
  const lanes = await inParallel(stage.trials, () => Replicas.start(stage, 'client-go', count));
  const samples: number[] = [];
  await Promise.all(
    lanes.map(async (replicas) => {
      for (let round = 0; round < PEER_ROUNDS; round++) {
        await replicas.refill();
        await sleep(PEER_LONGEST_POLL_MS + randomMs(2 * PEER_MEAN_POLL_MS));
        samples.push((await replicas.depose('SIGTERM')).ms);
      }
    }),
  );
  return samples;
}

export async function handover(stage: Stage): Promise<Report> {
  const limit = await openLimit(stage);
  const ourRuns = [];
  for (const count of COUNTS) ourRuns.push(await ourHandovers(stage, 'leasehold', count, limit));
  const deployed = await ourHandovers(stage, DEPLOYED, 3, limit);
  const runs = await Promise.all(
    ourRuns.map(async (run) => ({ ...run, peer: await peerHandovers(stage, run.count) })),
  );

  const rows = runs.flatMap(({ count, ours, bare, peer }) =>
    Object.entries({ leasehold: ours, 'the limit': bare, 'client-go': peer }).map(([name, ms]) => [
      count,
      name,
      ms.length,
      spread(ms),
      worst(ms),
    ]),
  );
  rows.push([deployed.count, DEPLOYED, deployed.ours.length, spread(deployed.ours), worst(deployed.ours)]);
  const floors = runs.map(({ count, ours, peer }) => {
    const faster = ratio(peer, ours);
    return {
      wanted: `handover, ${count} replicas: at least 30× as fast as client-go`,
      measured: faster,
      holds: faster >= 30,
    };
  });
  const chart = handoverChart([
    { label: 'the limit: two bare writes', color: COLORS.limit, ms: runs.flatMap(({ bare }) => bare) },
    ...runs.map(({ count, ours }) => ({
      label: `leasehold, ${count} replicas`,
      color: COLORS.leasehold,
      ms: ours,
    })),
    ...runs.map(({ count, peer }) => ({
      label: `client-go, ${count} replicas`,
      color: COLORS['client-go'],
      ms: peer,
    })),
  ]);
  return {
    tables: [table(['replicas', 'program', 'trials', 'handover, ms', 'worst'], rows)],
    floors,
    chart,
  };
}
