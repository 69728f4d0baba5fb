// Claiming, restoring, resuming and renewing: rules 2, 4 to 6, 10, 17 and 21.
import { type Change, type LeaderRecord, storableTransitions, type Stored } from '../../locks/lock.ts';
import { resumableStamp } from './early.ts';
import { renewalPeriodMs } from './following.ts';
import { historyWithClaim } from './history.ts';
import { answersOn } from './moves.ts';
import { nextStamp } from './stamp.ts';
import { deferenceMs, unfitDelayMs } from './succession.ts';
import { restorable, unservedWaitMs } from './tenure.ts';
import { dueOrWake, isFrozen, notify, timeoutMsFor } from './turn.ts';
import type { LockState, Turn } from './types.ts';
import { freeAt, storedView, verdictOn } from './verdict.ts';

function resumable({ state }: Turn, lock: LockState): boolean {
  return lock.freeSince !== null && resumableStamp(state, lock) !== null;
}

/** Whether we have this lock, or a right to it that comes before everybody else's. */
function isHolder(turn: Turn, lock: LockState): boolean {
  return verdictOn(turn.me, lock) === 'mine' || restorable(turn, lock) !== null || resumable(turn, lock);
}

function freeOrMine(turn: Turn, lock: LockState): boolean {
  if (isHolder(turn, lock)) return true;
  switch (verdictOn(turn.me, lock)) {
    case 'mine':
      return true;
    case 'held':
      return dueOrWake(turn, freeAt(turn.me, lock) + deferenceMs(turn));
    case 'released':
      return dueOrWake(turn, lock.changedAt + deferenceMs(turn));
    case 'unknown-past':
      return dueOrWake(turn, Math.max(lock.graceUntil, lock.changedAt + unfitDelayMs(turn)));
  }
}

/** Locks are written in rounds, in order, and a round is finished before the next begins. */
function nextToWrite(turn: Turn): LockState | null {
  const { me, state } = turn;
  let previous = state.renewFrom;
  for (const lock of state.locks) {
    if (
      verdictOn(me, lock) !== 'mine' ||
      lock.lastWrite === null ||
      lock.lastWrite.stamp.counter < previous
    ) {
      return lock;
    }
    previous = lock.lastWrite.stamp.counter;
  }
  const [first] = state.locks;
  if (first === undefined || first.lastWrite === null) return null;
  const waitsOver =
    state.spell === null &&
    state.locks.every(({ tenure }) => tenure?.phase !== 'waiting' || dueOrWake(turn, tenure.until));
  return waitsOver || dueOrWake(turn, first.lastWrite.sent.mono + renewalPeriodMs(turn, first))
    ? first
    : null;
}

export function campaign(turn: Turn): void {
  const { me, now, state } = turn;
  // Rule 21: only the holder goes on.
  if (isFrozen(state) && !state.locks.some((lock) => isHolder(turn, lock))) return;
  // Rule 10: try only when every lock is free or ours.
  if (!state.locks.every((lock) => freeOrMine(turn, lock) && dueOrWake(turn, lock.retryAt))) return;
  const lock = nextToWrite(turn);
  if (lock === null || lock.view === null) return;
  const { view } = lock;
  if (view.kind === 'missing') {
    // Rule 2: a create can land late, so it carries no record.
    state.pending = { purpose: 'create', lock: lock.name, sentAt: now.mono, view };
    const timeoutMs = timeoutMsFor(me, lock.writes, lock.tookMs.writes);
    turn.effects.push({ type: 'create', lock: lock.name, stamp: nextStamp(turn, 0, true), timeoutMs });
  } else if (verdictOn(me, lock) === 'mine' && view.record !== null) {
    writeRecord(turn, lock, view, view.record, lock === state.locks.at(-1) ? answersOn(turn, view) : {});
  } else {
    claim(turn, lock, view);
  }
}

/** A new holder clears what was said to the old one. One that goes on only puts back a history that was lost. */
function notesForClaim(turn: Turn, lock: LockState, view: Stored, goesOn: boolean): Change {
  const last = lock === turn.state.locks.at(-1);
  if (goesOn)
    return last && view.history === null && lock.history.length > 0 ? { history: lock.history } : {};
  const cleared = { next: null, bid: null, transfer: null, handover: null };
  return last ? { ...cleared, history: historyWithClaim(turn, lock, view) } : cleared;
}

function claim(turn: Turn, lock: LockState, view: Stored): void {
  const { me, now, state } = turn;
  const restored = restorable(turn, lock);
  const resumed = resumable(turn, lock) ? resumableStamp(state, lock) : null;
  const unknownPast = verdictOn(me, lock) === 'unknown-past' && restored === null;
  const mustWait = unknownPast || resumed?.waiting === true;
  if (restored === null) lock.lastWrite = null;
  else if (lock.tenure === null) notify(turn, { kind: 'restoring', lock: lock.name });

  const goesOn = restored ?? (resumed && view.record);
  const notes = notesForClaim(turn, lock, view, goesOn !== null);
  const origin = goesOn ?? { acquiredAt: now.wall, transitions: nextTransitions(turn) };
  lock.tenure = {
    // An earlier claim on this same version may be the one that lands (rule 7).
    firstCounter: lock.tenure?.firstCounter ?? state.counter,
    phase: 'claiming',
    onVersion: view.version,
    waitMs: mustWait ? me.newLockWaitMs : 0,
    giveUpAt: lock.tenure?.giveUpAt ?? now.mono + me.renewDeadlineMs,
    resumedToken: resumed?.token === undefined ? null : BigInt(resumed.token),
  };
  writeRecord(turn, lock, view, origin, notes);
}

/** One count for all locks, since a Go peer on a multi lock copies the first lock's to the second. */
function nextTransitions({ me, state }: Turn): number {
  let next = 0;
  for (const lock of state.locks) {
    const record = storedView(lock)?.record;
    if (record) next = Math.max(next, record.transitions + (verdictOn(me, lock) === 'mine' ? 0 : 1));
  }
  return storableTransitions(next);
}

function writeRecord(
  turn: Turn,
  lock: LockState,
  view: Stored,
  { acquiredAt, transitions }: Pick<LeaderRecord, 'acquiredAt' | 'transitions'>,
  notes: Change,
): void {
  const { me, now, state } = turn;
  const waitMs = unservedWaitMs(lock.tenure);
  // Rule 6: should we die while waiting, whoever waits out our record has served the wait too.
  const coveredMs = Math.max(me.leaseDurationMs, waitMs);
  // Rule 17: a predecessor may have had longer timings.
  const durationMs = Math.max(coveredMs, state.inheritedUntil - now.mono);
  const record: LeaderRecord = {
    holder: me.identity,
    durationSeconds: Math.ceil(durationMs / 1000),
    acquiredAt,
    renewedAt: now.wall,
    transitions,
  };
  const stamp = nextStamp(turn, transitions, waitMs > 0);
  state.pending = {
    purpose: 'record',
    lock: lock.name,
    sentAt: now.mono,
    view,
    write: { sent: now, record, stamp },
  };
  const timeoutMs = timeoutMsFor(me, lock.writes, lock.tookMs.writes);
  turn.effects.push({
    type: 'swap',
    lock: lock.name,
    base: view,
    change: { record, stamp, ...notes },
    timeoutMs,
  });
}
