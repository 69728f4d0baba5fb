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
import { countConflict, countFailure, countRead, countWrite, DID_NOT_STICK, isNewer } from './following.ts';
import { observe } from './observe.ts';
import { noticeRollback } from './rollback.ts';
import { openOrExtend } from './spell.ts';
import { abandon, restorable } from './tenure.ts';
import { notify, STALE } from './turn.ts';
import type { LockState, Pending, Turn, Write } from './types.ts';
import { storedView, verdictOn } from './verdict.ts';
import { expectFromWatch } from './watching.ts';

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
  const rolledBack = lock.view === read.view && noticeRollback(turn, lock, snapshot);
  // An old record of ours does not show that nobody has led since.
  if (rolledBack && restorable(turn, lock) === null) abandon(lock);
  if (lock.view === read.view || isNewer(lock, snapshot)) learn(turn, lock, snapshot);
  if (read.view === null) lookForPredecessor(turn, lock);
  countRead(turn, lock, read.sentAt);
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
  countWrite(turn, lock, pending.sentAt);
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
  countConflict(turn, lock, turn.state.spell !== null);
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
  countFailure(turn, lock, pending.purpose === 'read' ? 'reads' : 'writes', failure, state.spell !== null);

  const holdsOtherHalf = state.locks.some((other) => other !== lock && other.tenure !== null);
  if (failure.kind === 'forbidden' && holdsOtherHalf && state.spell === null) {
    // Rule 10: half a lock is no use to us, and would keep out the peers that need only that half.
    state.yielding ??= { reason: null, cooldownMs: 0 };
    lock.retryAt = now.mono + me.leaseDurationMs;
  }
}
