// What the answer to the request in flight means: rules 1, 2 and 7.
import type { Failure } from '../../failure.ts';
import {
  currentStamp,
  type ReadOutcome,
  type Snapshot,
  type Stored,
  type WriteOutcome,
} from '../../locks/lock.ts';
import { lookForPredecessor } from './early.ts';
import { isNewer, NO_TROUBLE, observe } from './observe.ts';
import { lookForRollback } from './rollback.ts';
import { openOrExtend } from './spell.ts';
import { backoffMs, notify, notifyOnce, STALE } from './turn.ts';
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

  if (outcome.kind === 'failed') onFailure(turn, lock, pending, outcome.failure);
  else if (outcome.kind === 'conflict') onConflict(turn, lock, pending);
  else if (pending.purpose === 'read') onRead(turn, lock, pending, outcome);
  else if (outcome.kind === 'stored') onWritten(turn, lock, pending, outcome);
  state.pending = null;
}

function learn(turn: Turn, lock: LockState, snapshot: Snapshot): void {
  expectFromWatch(turn, lock, snapshot);
  observe(turn, lock, snapshot);
}

function onRead(turn: Turn, lock: LockState, read: Pending & { purpose: 'read' }, snapshot: Snapshot): void {
  // A read is the truth, even with a lower version (a restored etcd), unless a watch has overtaken it.
  if (lock.view === read.view) lookForRollback(turn, lock, snapshot);
  if (lock.view === read.view || isNewer(lock, snapshot)) learn(turn, lock, snapshot);
  if (read.view === null) lookForPredecessor(turn, lock);
  lock.tookMs = { ...lock.tookMs, reads: turn.now.mono - read.sentAt };
  lock.freshness = { kind: 'read', sentAt: read.sentAt };
  lock.reads = NO_TROUBLE;
}

function onWritten(turn: Turn, lock: LockState, pending: Pending, stored: Stored): void {
  if (isNewer(lock, stored)) learn(turn, lock, stored);
  if (pending.purpose === 'record' && currentStamp(stored)?.counter !== pending.write.stamp.counter) {
    return onFailure(turn, lock, pending, DID_NOT_STICK);
  }
  if (pending.purpose === 'note') {
    const stuck = (pending.change.bid ?? null) === null || stored.bid?.id === turn.me.id;
    // A webhook that strips the note would otherwise have us write it again and again.
    turn.state.noteRetryAt = stuck ? turn.now.mono : turn.now.mono + turn.me.leaseDurationMs;
    return;
  }
  const tookMs = turn.now.mono - pending.sentAt;
  // Once is chance. Two writes in a row no longer fit into one deadline.
  if (Math.min(tookMs, lock.tookMs.writes) > turn.me.renewDeadlineMs / 2) {
    notifyOnce(turn, lock, { kind: 'slow-writes', lock: lock.name, ms: tookMs });
  }
  lock.tookMs = { ...lock.tookMs, writes: tookMs };
  lock.writes = NO_TROUBLE;
  if (pending.purpose === 'record') acknowledge(turn, lock, pending.write, stored.version);
}

/** A watch often shows a claim a little before its reply comes, and is as good a proof that it landed. */
export function acknowledgeWatchedClaim(turn: Turn, lock: LockState): void {
  const { pending } = turn.state;
  const view = storedView(lock);
  if (pending?.purpose !== 'record' || pending.lock !== lock.name || lock.lastWrite !== null) return;
  if (view?.stamp?.counter === pending.write.stamp.counter)
    acknowledge(turn, lock, pending.write, view.version);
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
  if (pending.purpose === 'note' || lock.view !== pending.view) return;
  const attempts = lock.writes.attempts + 1;
  lock.writes = { attempts, failure: null };
  if (attempts > QUICK_CONFLICTS) {
    lock.retryAt = turn.now.mono + backoffMs(turn, attempts - QUICK_CONFLICTS - 1, retryCapMs(turn));
  }
}

function onFailure(turn: Turn, lock: LockState, pending: Pending, failure: Failure): void {
  const { me, now, state } = turn;
  if (pending.purpose === 'note') {
    if (state.askedTransfer !== null)
      notify(turn, { kind: 'no-transfer', lock: lock.name, text: failure.message });
    state.askedTransfer = null;
    state.noteRetryAt = now.mono + (failure.kind === 'timeout' ? me.leaseDurationMs : me.retryPeriodMs);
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
    state.yielding ??= { reason: null, cooldownMs: 0 };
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
