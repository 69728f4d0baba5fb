// Steady memory and idle CPU. Each trial is a process of its own.
import { sleep } from '../../test/harness/index.ts';
import { Members, MOST_SHARDS } from '../members.ts';
import { Replicas } from '../replicas.ts';
import { figure, median, ratio, type Report, spread, table, times, whole } from '../report.ts';
import { DEPLOYED, inParallel, LEASE_MS, type Server, SIDECARS, type Stage } from '../stage.ts';
import { cpuMeter, memoryOf } from '../usage.ts';

/** V8 collects what the start left behind some 8 s after it. */
const SETTLE_MS = 20_000;
/** Whole lease durations, so that every leader makes the same number of `--lock auto`'s looks. */
const WINDOW_MS = 3 * LEASE_MS;

async function measure(name: string, servers: Server[]) {
  const meters = servers.map(({ proc }) => cpuMeter(proc));
  await sleep(WINDOW_MS);
  const millicores = meters.map((read) => read());
  const memory = servers.map(({ proc }) => memoryOf(proc));
  const resident = memory.map(({ residentMiB }) => residentMiB);
  return { name, millicores, resident, own: memory.map(({ privateMiB }) => privateMiB) };
}

export async function idle(stage: Stage): Promise<Report> {
  const groups = new Map<string, Server[]>();
  const elections: Replicas[] = [];
  for (const program of SIDECARS) {
    const pairs = await inParallel(stage.trials, () => Replicas.start(stage, program, 2));
    groups.set(
      `${program}, leader`,
      pairs.map(({ leader }) => leader),
    );
    groups.set(
      `${program}, follower`,
      pairs.flatMap(({ followers }) => followers),
    );
    elections.push(...pairs);
  }
  groups.set('bare Node', await inParallel(stage.trials, () => stage.launch('bare Node', 'none')));
  const deployed = await inParallel(stage.trials, () => Replicas.start(stage, DEPLOYED, 1));
  groups.set(
    `${DEPLOYED}, leader`,
    deployed.map(({ leader }) => leader),
  );
  elections.push(...deployed);
  const sharded = await inParallel(stage.trials, () => Members.start(stage, MOST_SHARDS, 1));
  groups.set(
    `leasehold, holding ${whole(MOST_SHARDS)} shards`,
    sharded.flatMap(({ servers }) => servers),
  );
  await sleep(SETTLE_MS);
  const runs = await Promise.all([...groups].map(([name, servers]) => measure(name, servers)));
  for (const election of [...elections, ...sharded]) await election.assertSteady();

  const [leader, follower, , , bare, , shards] = runs;
  const moreMiB = median(shards.resident) - median(leader.resident);
  const heavier = Math.max(ratio(leader.resident, bare.resident), ratio(follower.resident, bare.resident));
  const head = ['program', 'trials', 'resident, MiB', 'of bare Node', 'private, MiB', 'CPU, millicores'];
  const rows = runs.map(({ name, resident, own, millicores }) => [
    name,
    resident.length,
    spread(resident),
    times(ratio(resident, bare.resident)),
    spread(own),
    spread(millicores),
  ]);
  return {
    tables: [
      table(head, rows),
      `Holding ${whole(MOST_SHARDS)} shards takes ${figure(Math.abs(moreMiB))} MiB ${moreMiB < 0 ? 'less' : 'more'} than leading.`,
    ],
    floors: [
      {
        wanted: "steady memory, either role: at most 1.45× bare Node's",
        measured: heavier,
        holds: heavier <= 1.45,
      },
    ],
  };
}
