// Claiming, restoring and renewing: rules 2, 4 to 6 and 10.
import type { Change, LeaderRecord, Stamp, Stored } from '../../locks/lock.ts';
import { after, msLeft } from '../../clock.ts';
import { deferenceMs } from './succession.ts';
import { unservedWaitMs } from './tenure.ts';
import { dueOrWake, notify } from './turn.ts';
import type { LockState, Turn } from './types.ts';
import { expiresAt, storedView, verdictOn } from './verdict.ts';

const MAX_INT32 = 2 ** 31 - 1;

/** Rule 6: while our last write is valid, nobody else can have led, whatever became of the record. */
function restorable({ me, now }: Turn, { lastWrite }: LockState): LeaderRecord | null {
  if (lastWrite === null || !lastWrite.afterWait) return null;
  return msLeft(after(lastWrite.sent, me.renewDeadlineMs), now) > 0 ? lastWrite.record : null;
}

function freeOrMine(turn: Turn, lock: LockState): boolean {
  switch (verdictOn(turn.me, lock)) {
    case 'mine':
      return true;
    case 'held':
      return dueOrWake(turn, expiresAt(turn.me, lock) + deferenceMs(turn));
    case 'released':
      return dueOrWake(turn, lock.changedAt + deferenceMs(turn));
    case 'unknown-past':
      return restorable(turn, lock) !== null || dueOrWake(turn, lock.graceUntil);
  }
}

/** Locks are written in rounds, in order, and a round is finished before the next begins. */
function nextToWrite(turn: Turn): LockState | null {
  const { me, state } = turn;
  let previous = 0;
  for (const lock of state.locks) {
    if (verdictOn(me, lock) !== 'mine' || lock.lastWrite === null || lock.lastWrite.counter < previous) {
      return lock;
    }
    previous = lock.lastWrite.counter;
  }
  const [first] = state.locks;
  if (first === undefined || first.lastWrite === null) return null;
  const waitsOver =
    state.spell === null &&
    state.locks.every(({ tenure }) => tenure?.phase !== 'waiting' || dueOrWake(turn, tenure.until));
  return waitsOver || dueOrWake(turn, first.lastWrite.sent.mono + me.retryPeriodMs) ? first : null;
}

export function campaign(turn: Turn): void {
  // Rule 10: try only when every lock is free or ours.
  if (!turn.state.locks.every((lock) => freeOrMine(turn, lock) && dueOrWake(turn, lock.retryAt))) return;
  const lock = nextToWrite(turn);
  if (lock === null || lock.view === null) return;
  const { view } = lock;
  if (view.kind === 'missing') {
    // Rule 2: a create can land late, so it carries no record.
    turn.state.pending = { purpose: 'create', lock: lock.name, view };
    turn.effects.push({ type: 'create', lock: lock.name, stamp: nextStamp(turn, 0) });
  } else if (verdictOn(turn.me, lock) === 'mine' && view.record !== null) {
    writeRecord(turn, lock, view, view.record, {});
  } else {
    claim(turn, lock, view);
  }
}

function claim(turn: Turn, lock: LockState, view: Stored): void {
  const { me, now, state } = turn;
  const restored = restorable(turn, lock);
  const mustWait = verdictOn(me, lock) === 'unknown-past' && restored === null;
  if (restored === null) lock.lastWrite = null;
  else if (lock.tenure === null) notify(turn, { kind: 'restoring', lock: lock.name });

  lock.tenure = {
    // An earlier claim on this same version may be the one that lands (rule 7).
    firstCounter: lock.tenure?.firstCounter ?? state.counter,
    phase: 'claiming',
    onVersion: view.version,
    waitMs: mustWait ? me.newLockWaitMs : 0,
    giveUpAt: lock.tenure?.giveUpAt ?? now.mono + me.renewDeadlineMs,
  };
  const origin = restored ?? { acquiredAt: now.wall, transitions: nextTransitions(turn) };
  writeRecord(turn, lock, view, origin, restored === null ? { next: null } : {});
}

/** One count for all locks, since a Go peer on a multi lock copies the first lock's to the second. */
function nextTransitions({ me, state }: Turn): number {
  let next = 0;
  for (const lock of state.locks) {
    const record = storedView(lock)?.record;
    if (record) next = Math.max(next, record.transitions + (verdictOn(me, lock) === 'mine' ? 0 : 1));
  }
  return next > MAX_INT32 ? 0 : next;
}

function nextStamp({ me, state }: Turn, transitions: number): Stamp {
  return { id: me.id, holder: me.identity, transitions, counter: state.counter++, address: me.address };
}

function writeRecord(
  turn: Turn,
  lock: LockState,
  view: Stored,
  { acquiredAt, transitions }: Pick<LeaderRecord, 'acquiredAt' | 'transitions'>,
  extra: Change,
): void {
  const { me, now, state } = turn;
  const waitMs = unservedWaitMs(lock.tenure);
  // Rule 6: should we die while waiting, whoever waits out our record has served the wait too.
  const durationMs = Math.max(me.leaseDurationMs, waitMs);
  const record: LeaderRecord = {
    holder: me.identity,
    durationSeconds: Math.ceil(durationMs / 1000),
    acquiredAt,
    renewedAt: now.wall,
    transitions,
  };
  const stamp = nextStamp(turn, transitions);
  const write = { counter: stamp.counter, sent: now, record, afterWait: waitMs === 0 };
  state.pending = { purpose: 'record', lock: lock.name, view, write };
  turn.effects.push({ type: 'swap', lock: lock.name, base: view, change: { record, stamp, ...extra } });
}
