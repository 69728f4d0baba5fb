// Small moves that every part of the machine shares.
import type { MonoMs } from '../../clock.ts';
import type { LockState, Notice, Turn } from './types.ts';

/** Asks the driver for a step at that time, unless it has passed. */
export function wakeAt(turn: Turn, at: MonoMs): void {
  if (turn.now.mono < at && at < turn.wakeAt) turn.wakeAt = at;
}

/** Whether the time has come. If not, asks to be woken for it. */
export function dueOrWake(turn: Turn, at: MonoMs): boolean {
  wakeAt(turn, at);
  return turn.now.mono >= at;
}

export function notify(turn: Turn, notice: Notice): void {
  turn.effects.push({ type: 'notice', notice });
}

export function notifyOnce(turn: Turn, lock: LockState, notice: Notice): void {
  if (lock.noticed.includes(notice.kind)) return;
  lock.noticed = [...lock.noticed, notice.kind];
  notify(turn, notice);
}

/** Whether this candidate would start a spell. */
export function campaigning({ me, now, state }: Turn): boolean {
  return (
    me.observer === undefined &&
    state.stoppingSince === null &&
    state.lockError === null &&
    state.yielding === null &&
    state.appHealthy &&
    !state.paused &&
    now.mono >= state.cooldownUntil
  );
}

/** Doubles from 50 ms up to the cap, less up to a quarter at random, so that candidates do not retry in step. */
export function backoffMs(turn: Turn, doublings: number, capMs: number): number {
  return Math.min(capMs, 50 * 2 ** doublings) * (1 - turn.me.jitter / 4);
}

export const STALE = { kind: 'stale' } as const;

export function isStale({ freshness }: LockState): boolean {
  return freshness.kind === 'stale';
}
