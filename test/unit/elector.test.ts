// The driver, on a fake clock and a lock in memory. test/unit/rules.test.ts has the machine's own rules.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Elector } from '../../src/election/elector.ts';
import type { ElectionChange } from '../../src/election/view.ts';
import { failed } from '../../src/failure.ts';
import type { Change, Lock, Stored, Watcher } from '../../src/locks/lock.ts';
import { NO_NOTES } from '../../src/locks/notes.ts';

const TIMINGS = {
  leaseDurationMs: 15_000,
  renewDeadlineMs: 10_000,
  retryPeriodMs: 2000,
  newLockWaitMs: 15_000,
  drainTimeoutMs: 600_000,
};
const RELEASED = { holder: '', durationSeconds: 1, acquiredAt: null, renewedAt: null, transitions: 0 };
const UNREACHABLE = failed('unreachable', 'the lock is out of reach');

class MemoryLock implements Lock {
  reachable = true;
  readonly watchers = new Set<Watcher>();
  stored: Stored = {
    kind: 'stored',
    version: 1n,
    uid: 'uid',
    record: RELEASED,
    garbage: null,
    ...NO_NOTES,
    fingerprint: '',
    object: {},
  };

  read = async () => (this.reachable ? this.stored : UNREACHABLE);
  create = async () => ({ kind: 'conflict' }) as const;

  async swap(base: Stored, change: Change) {
    if (!this.reachable) return UNREACHABLE;
    return base.version === this.stored.version ? this.write(change) : ({ kind: 'conflict' } as const);
  }

  watch(watcher: Watcher) {
    this.watchers.add(watcher);
    return () => void this.watchers.delete(watcher);
  }

  write(change: Change): Stored {
    const next = { ...this.stored, ...change, version: this.stored.version + 1n };
    const stored = (this.stored = { ...next, fingerprint: JSON.stringify([next.record, next.stamp]) });
    queueMicrotask(() => this.watchers.forEach((watcher) => watcher.changed(stored)));
    return stored;
  }
}

const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

async function leading(timings = TIMINGS) {
  const lock = new MemoryLock();
  const errors: unknown[] = [];
  const changes: ElectionChange[] = [];
  const elector = new Elector({
    subject: { election: 'orders', namespace: 'shop', identity: 'a', address: null },
    timings,
    openLock: (name) => (name === 'leases' ? lock : new MemoryLock()),
    onListenerError: (error) => errors.push(error),
    clock: () => ({ mono: Date.now(), wall: Date.now() }),
  });
  elector.subscribe((told) => changes.push(...told));
  elector.command({ type: 'locks', names: ['leases'], lockError: null });
  await pass(500);
  const { isLeader, token } = elector.status();
  expect(isLeader).toBe(true);
  return { elector, lock, errors, changes, token: BigInt(token!) };
}

const only = (changes: ElectionChange[], ...types: ElectionChange['type'][]) =>
  changes.filter(({ type }) => types.includes(type));

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('closing one hold twice leaves another hold in force', async () => {
  const { elector, lock } = await leading();
  const [first, second] = [elector.hold()!, elector.hold()!];
  first.close();
  first.close();
  void elector.stop(0);
  await pass(2 * TIMINGS.leaseDurationMs);
  expect(first.read()).toBeNull();
  expect(second.read()).toMatchObject({ draining: true });
  expect(lock.stored.record?.holder).toBe('a');

  second.close();
  await pass(0);
  expect(lock.stored.record?.holder).toBe('');
});

test('a subscriber that throws stops neither the later ones nor the renewals', async () => {
  const { elector, errors, token } = await leading();
  const error = new Error('a broken output');
  const later: ElectionChange[] = [];
  elector.subscribe(() => {
    throw error;
  });
  elector.subscribe((told) => later.push(...told));
  await pass(10 * TIMINGS.retryPeriodMs);

  expect(later).toEqual(Array(10).fill({ type: 'renewed' }));
  expect(errors).toEqual(Array(10).fill(error));
  expect(elector.status()).toMatchObject({ isLeader: true, token: String(token) });
});

test('every caller of stop() is answered, and none before the release', async () => {
  const { elector, lock } = await leading();
  const holders: unknown[] = [];
  const stop = () => void elector.stop(null).then(() => holders.push(lock.stored.record?.holder));
  stop();
  stop();
  await pass(TIMINGS.retryPeriodMs);
  expect(holders).toEqual([]);

  await pass(TIMINGS.renewDeadlineMs);
  stop();
  await pass(0);
  expect(holders).toEqual(['', '', '']);
  expect([lock.watchers.size, vi.getTimerCount()]).toEqual([0, 0]);
});

test("a spell's changes come in order, with the status already changed", async () => {
  const { elector, changes, token } = await leading();
  const leads: boolean[] = [];
  elector.subscribe(() => leads.push(elector.status().isLeader));
  await pass(TIMINGS.retryPeriodMs);
  void elector.stop(100);
  await pass(100);

  expect(only(changes, 'informed', 'began', 'renewed', 'draining', 'ended')).toEqual([
    { type: 'informed' },
    { type: 'began', token },
    { type: 'renewed' },
    { type: 'draining' },
    { type: 'ended', token, cause: 'stopped' },
  ]);
  expect(leads.slice(0, 2)).toEqual([true, false]);
});

const ENDINGS: Record<string, (election: Awaited<ReturnType<typeof leading>>) => unknown> = {
  stopped: ({ elector }) => void elector.stop(0),
  'step-down': ({ elector }) => elector.command({ type: 'step-down', delayMs: 0, cooldownMs: 60_000 }),
  'app-unhealthy': ({ elector }) => elector.command({ type: 'app-health', healthy: false }),
  lapsed: ({ lock }) => (lock.reachable = false),
  lost: ({ lock }) => lock.write({ record: { ...RELEASED, holder: 'b', transitions: 9 }, stamp: null }),
  'locks-changed': ({ elector }) =>
    elector.command({ type: 'locks', names: ['configmaps', 'leases'], lockError: null }),
};

test.for(Object.keys(ENDINGS))('the end of a spell is told once, with the cause %s', async (cause) => {
  const election = await leading();
  ENDINGS[cause](election);
  await pass(TIMINGS.renewDeadlineMs);
  const { changes, token } = election;
  const ends = changes.filter((change) => change.type === 'ended' && change.token === token);
  expect(ends).toEqual([{ type: 'ended', token, cause }]);
});

test('a spell at 137s / 107s / 26s outlasts an outage of 60 s', async () => {
  const slow = { leaseDurationMs: 137_000, renewDeadlineMs: 107_000, retryPeriodMs: 26_000 };
  const { elector, lock, changes, token } = await leading({ ...TIMINGS, ...slow });
  // The worst moment: a renewal is just due.
  await pass(slow.retryPeriodMs - 1000);
  lock.reachable = false;
  await pass(60_000);
  lock.reachable = true;
  await pass(slow.leaseDurationMs);

  expect(elector.status()).toMatchObject({ isLeader: true, token: String(token) });
  expect(only(changes, 'request-failed').length).toBeGreaterThan(0);
  expect(only(changes, 'requests-recovered', 'ended')).toEqual([{ type: 'requests-recovered' }]);
});
