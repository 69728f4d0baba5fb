import { lockPath, sleep } from '../../test/harness/index.ts';
import { Replicas } from '../replicas.ts';
import { type Report, spread, table, worst } from '../report.ts';
import {
  inParallel,
  LEASE_MS,
  PEER_LONGEST_POLL_MS,
  randomMs,
  RETRY_MS,
  SIDECARS,
  type Stage,
} from '../stage.ts';

/** The kills fall at random within this, so that takeovers seldom meet. */
const KILLS_WITHIN_MS = 4 * RETRY_MS;

async function crashOne({ api, namespace }: Stage, replicas: Replicas) {
  await sleep(PEER_LONGEST_POLL_MS + randomMs(KILLS_WITHIN_MS));
  // Read after any write that was in flight has landed, and long before the takeover.
  const lastRecord = replicas.leader.proc.exited
    .then(() => sleep(RETRY_MS))
    .then(() => api.get(lockPath('leases', namespace, replicas.election)));
  const [{ ms, wallMs }, { spec }] = await Promise.all([replicas.depose('SIGKILL'), lastRecord]);
  // The leader took `renewTime` from this machine's clock, just before it sent the write.
  return { seconds: ms / 1000, lateMs: wallMs - Date.parse(spec.renewTime) - LEASE_MS };
}

export async function crash(stage: Stage): Promise<Report> {
  const fleets = await Promise.all(
    SIDECARS.map((program) => inParallel(stage.trials, () => Replicas.start(stage, program, 2))),
  );
  const runs = await Promise.all(
    fleets.map(async (fleet, index) => {
      const trials = await Promise.all(fleet.map((replicas) => crashOne(stage, replicas)));
      const seconds = trials.map((trial) => trial.seconds);
      return { program: SIDECARS[index], seconds, lateMs: trials.map((trial) => trial.lateMs) };
    }),
  );

  const head = [
    'program',
    'trials',
    'from the kill, s',
    'worst',
    'past L from the last renewal, ms',
    'worst',
  ];
  const rows = runs.map(({ program, seconds, lateMs }) => [
    program,
    seconds.length,
    spread(seconds),
    worst(seconds),
    spread(lateMs),
    worst(lateMs),
  ]);
  return {
    tables: [table(head, rows)],
  };
}
