// Small moves that every part of the machine shares.
import type { MonoMs } from '../../clock.ts';
import type { Stored } from '../../locks/lock.ts';
import { isWilling } from './candidacy.ts';
import type { Notice } from './events.ts';
import type { FollowedLock, SharedTurn, State, Timings, Trouble, Turn } from './types.ts';
import { storedView } from './verdict.ts';

/** Asks the driver for a step at that time, unless it has passed. */
export function wakeAt(turn: SharedTurn, at: MonoMs): void {
  if (turn.now.mono < at && at < turn.wakeAt) turn.wakeAt = at;
}

/** Whether the time has come. If not, asks to be woken for it. */
export function dueOrWake(turn: SharedTurn, at: MonoMs): boolean {
  wakeAt(turn, at);
  return turn.now.mono >= at;
}

export function notify(turn: SharedTurn, notice: Notice): void {
  turn.effects.push({ type: 'notice', notice });
}

export function notifyOnce(turn: SharedTurn, lock: FollowedLock, notice: Notice): void {
  if (lock.noticed.includes(notice.kind)) return;
  lock.noticed = [...lock.noticed, notice.kind];
  notify(turn, notice);
}

/** Whether this candidate would start a spell. */
export function campaigning({ me, now, state }: Turn): boolean {
  return me.observer === undefined && state.lockError === null && isWilling(state, now.mono);
}

/** Doubles from 50 ms up to the cap, less up to a quarter at random, so that candidates do not retry in step. */
export function backoffMs(turn: SharedTurn, doublings: number, capMs: number): number {
  return Math.min(capMs, 50 * 2 ** doublings) * (1 - turn.me.jitter / 4);
}

export const STALE = { kind: 'stale' } as const;

export function isStale({ freshness }: FollowedLock): boolean {
  return freshness.kind === 'stale';
}

/** The lock that carries the notes. */
export function lastView({ state }: Pick<Turn, 'state'>): Stored | null {
  const last = state.locks.at(-1);
  return last === undefined ? null : storedView(last);
}

export function carriesFreeze({ view }: FollowedLock): boolean {
  return view?.kind === 'stored' && view.frozen !== null;
}

export function isFrozen({ locks }: State): boolean {
  return locks.some(carriesFreeze);
}

/** Has the holder write at once, since its stamp has something new to say. */
export function renewNow({ state }: Turn): void {
  state.renewFrom = state.counter;
}

/** Rule 7: one request gets a third of the deadline, which leaves time to try again. */
export function requestTimeoutMs({ renewDeadlineMs }: Pick<Timings, 'renewDeadlineMs'>): number {
  return renewDeadlineMs / 3;
}

/**
 * A time-out can mean a dead connection or a slow server. So in a run of them the tries get a third of the
 * deadline, two thirds and all of it, in turn. Where the last answer was slow, each gets room for such an answer.
 */
export function timeoutMsFor(me: Timings, { attempts, failure }: Trouble, lastTookMs: number): number {
  const thirds = 1 + (failure?.kind === 'timeout' ? attempts % 3 : 0);
  return Math.min(me.renewDeadlineMs, Math.max(thirds * requestTimeoutMs(me), 1.5 * lastTookMs));
}
