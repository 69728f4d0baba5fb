// What the answer to the request in flight means: rules 1, 2 and 7.
import type { Failure } from '../../failure.ts';
import {
  currentStamp,
  type ReadOutcome,
  type Snapshot,
  type Stored,
  type WriteOutcome,
} from '../../locks/lock.ts';
import { isNewer, NO_TROUBLE, observe } from './observe.ts';
import { openOrExtend } from './spell.ts';
import { backoffMs, STALE } from './turn.ts';
import type { LockState, Pending, Turn, Write } from './types.ts';
import { storedView, verdictOn } from './verdict.ts';
import { expectFromWatch } from './watching.ts';

const QUICK_CONFLICTS = 3;
const DID_NOT_STICK: Failure = {
  kind: 'rejected',
  message:
    'the lock was stored without the record or stamp that was sent: is an admission webhook changing it?',
};

export function onReply(turn: Turn, outcome: ReadOutcome | WriteOutcome): void {
  const { state } = turn;
  const { pending } = state;
  const lock = state.locks.find(({ name }) => name === pending?.lock);
  if (pending === null || lock === undefined) throw new Error('a reply came with no request in flight');
  state.pending = null;

  if (outcome.kind === 'failed') onFailure(turn, lock, pending, outcome.failure);
  else if (outcome.kind === 'conflict') onConflict(turn, lock, pending);
  else if (pending.purpose === 'read') onRead(turn, lock, pending, outcome);
  else if (outcome.kind === 'stored') onWritten(turn, lock, pending, outcome);
}

function learn(turn: Turn, lock: LockState, snapshot: Snapshot): void {
  expectFromWatch(turn, lock, snapshot);
  observe(turn, lock, snapshot);
}

function onRead(turn: Turn, lock: LockState, read: Pending & { purpose: 'read' }, snapshot: Snapshot): void {
  // A read is the truth, even with a lower version (a restored etcd), unless a watch has overtaken it.
  if (lock.view === read.view || isNewer(lock, snapshot)) learn(turn, lock, snapshot);
  lock.freshness = { kind: 'read', sentAt: read.sentAt };
  lock.reads = NO_TROUBLE;
}

function onWritten(turn: Turn, lock: LockState, pending: Pending, stored: Stored): void {
  if (isNewer(lock, stored)) learn(turn, lock, stored);
  if (pending.purpose === 'record' && currentStamp(stored)?.counter !== pending.write.counter) {
    return onFailure(turn, lock, pending, DID_NOT_STICK);
  }
  lock.writes = NO_TROUBLE;
  if (pending.purpose === 'record') acknowledge(turn, lock, pending.write, stored.version);
  if (pending.purpose === 'line-up' && stored.next === turn.me.id) turn.state.lineUpAt = null;
}

/** A watch often shows a claim a little before its reply comes, and is as good a proof that it landed. */
export function acknowledgeWatchedClaim(turn: Turn, lock: LockState): void {
  const { pending } = turn.state;
  const view = storedView(lock);
  if (pending?.purpose !== 'record' || pending.lock !== lock.name || lock.lastWrite !== null) return;
  if (view?.stamp?.counter === pending.write.counter) acknowledge(turn, lock, pending.write, view.version);
}

function acknowledge(turn: Turn, lock: LockState, write: Write, version: bigint): void {
  const { me } = turn;
  // A watch may already have shown that the record did not last.
  if (lock.tenure === null || verdictOn(me, lock) !== 'mine') return;
  lock.tenure = { ...lock.tenure, giveUpAt: write.sent.mono + me.renewDeadlineMs };
  lock.lastWrite = { ...write, version };
  openOrExtend(turn);
}

function onConflict(turn: Turn, lock: LockState, pending: Pending): void {
  // Often the watch has brought the winner's write already.
  if (lock.view === pending.view) lock.freshness = STALE;
  if (pending.purpose === 'line-up' || lock.view !== pending.view) return;
  const attempts = lock.writes.attempts + 1;
  lock.writes = { attempts, failure: null };
  if (attempts > QUICK_CONFLICTS) {
    lock.retryAt = turn.now.mono + backoffMs(turn, attempts - QUICK_CONFLICTS - 1, retryCapMs(turn));
  }
}

function onFailure(turn: Turn, lock: LockState, pending: Pending, failure: Failure): void {
  const { me, now, state } = turn;
  if (pending.purpose === 'line-up') {
    state.lineUpAt = now.mono + me.leaseDurationMs;
    return;
  }
  // Rule 7: a write with no reply may have landed.
  lock.freshness = STALE;
  const side = pending.purpose === 'read' ? 'reads' : 'writes';
  const attempts = lock[side].attempts + 1;
  lock[side] = { attempts, failure };
  lock.retryAt = now.mono + retryDelayMs(turn, failure, attempts);

  const holdsOtherHalf = state.locks.some((other) => other !== lock && other.tenure !== null);
  if (failure.kind === 'forbidden' && holdsOtherHalf && state.spell === null) {
    // Rule 10: half a lock is no use to us, and would keep out the peers that need only that half.
    state.yielding ??= { cooldownMs: 0 };
    lock.retryAt = now.mono + me.leaseDurationMs;
  }
}

/** A leader tries often enough to catch an API server that comes back late in the deadline. */
function retryCapMs({ me, state }: Turn): number {
  return state.spell === null ? me.retryPeriodMs : Math.min(me.retryPeriodMs, me.renewDeadlineMs / 10);
}

function retryDelayMs(turn: Turn, failure: Failure, attempts: number): number {
  const { me, state } = turn;
  // An observer tries every kind of lock, and most Roles allow one.
  if (me.observer && failure.kind === 'forbidden') return me.leaseDurationMs;
  if (failure.retryAfterMs !== undefined) {
    // Retry-After can exceed the deadline, or any patience.
    return Math.min(failure.retryAfterMs, state.spell === null ? me.leaseDurationMs : me.retryPeriodMs);
  }
  // Rule 7: a dead connection costs one request, and the next goes out at once on a new one.
  if (failure.kind === 'timeout' || attempts === 1) return 0;
  return backoffMs(turn, attempts - 2, retryCapMs(turn));
}
