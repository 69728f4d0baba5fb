import { expect } from 'vitest';
import { test as base } from '../harness/fixtures.ts';
import { sleep, TIMINGS, type Sidecar, type Status } from '../harness/index.ts';
import { LOCK_UPDATES } from '../harness/proxy.ts';
import { Trial, type Candidate } from '../harness/trial.ts';

/** For tests that expect one unbroken spell: it outlasts a long stall of a loaded machine. */
export const STEADY = { leaseMs: 10_000, deadlineMs: 9000, retryMs: 500 };
/** Within a test, the lock can only pass by a release. */
export const NO_EXPIRY = { ...STEADY, leaseMs: 600_000 };
/** A wind-down takes the renew deadline, and the target of a transfer has two retry periods to answer. */
export const FOR_TRANSFER = { deadlineMs: 8000, retryMs: 2000 };
export const AT_ONCE = { 'release-delay': '0s' };

/** A test that uses `trial` fails if the witness saw anything wrong. */
export const test = base.extend<{ trial: Trial }>({
  trial: async ({ sandbox }, use) => {
    const trial = new Trial(sandbox);
    await use(trial);
    await trial.witness.check().catch((error) => {
      console.error(sandbox.scope.report());
      throw error;
    });
  },
});

/** Timers may fire a little early, and these times are bounds. */
export async function sleepUntil(time: number): Promise<void> {
  while (performance.now() < time) await sleep(time - performance.now());
}

/** Call it as soon as A's writes have stopped getting through: the last was sent before the proxy saw it. */
export async function expectShutOnTime(trial: Trial, a: Candidate, { deadlineMs } = TIMINGS): Promise<void> {
  const deadline = a.proxy.seen(LOCK_UPDATES).at(-1)!.at + deadlineMs;
  await sleepUntil(deadline);
  expect((await a.get('/v1/leader')).status).toBe(503);
  expect((await a.metrics()).value('leader_election_master_status')).toBe(0);
  await a.until(
    () => !a.file('leader') && !JSON.parse(a.file('status.json')!).isLeader,
    'shutting its files',
  );
  expect(trial.witness.spellsOf(a).at(-1)!.promisedUntil).toBeLessThanOrEqual(deadline);
}

export async function expectTakeover(successor: Sidecar, oldToken: string | null): Promise<Status> {
  const status = await successor.untilLeader();
  expect(BigInt(status.token!)).toBeGreaterThan(BigInt(oldToken!));
  return status;
}

/** When the witness first saw the sidecar lead with a token above this. It may sample later than the test does. */
export async function spellSeenAt(
  { witness }: Trial,
  leader: Sidecar,
  above: string | null = '0',
): Promise<number> {
  const spell = () => witness.spellsOf(leader).find((each) => each.token > BigInt(above!));
  return (await leader.until(spell, 'being seen by the witness')).seenAt;
}

/** Waits until the leader's promise has been extended this many times, all in the same spell. */
export async function expectRenewals(leader: Sidecar, token: string | null, times = 3): Promise<void> {
  const promises = new Set<string | null>();
  const status = await leader.untilStatus(
    (now) => now.token !== token || promises.add(now.validUntil).size > times,
  );
  expect(status).toMatchObject({ isLeader: true, token });
}

/** Warnings and errors, but for the time-outs that a loaded machine causes. */
export const complaints = (sidecar: Sidecar) =>
  sidecar.logsMatching(({ level, failure }) => ['warn', 'error'].includes(level) && failure !== 'timeout');
