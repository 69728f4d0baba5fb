// Small moves that every part of the machine shares.
import type { MonoMs } from '../../clock.ts';
import type { LockState, Notice, State, Turn } from './types.ts';

/** Whether the time has come. If not, the machine asks to be woken for it. */
export function due(turn: Turn, at: MonoMs): boolean {
  if (turn.now.mono >= at) return true;
  if (at < turn.wakeAt) turn.wakeAt = at;
  return false;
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
export function campaigning(state: State, now: MonoMs): boolean {
  return (
    state.stoppingSince === null &&
    state.obstacle === null &&
    state.yielding === null &&
    state.appHealthy &&
    !state.paused &&
    now >= state.cooldownUntil
  );
}

/** Doubles from 50 ms up to the cap, less up to a quarter by luck, so that candidates do not retry in step. */
export function backoffMs(turn: Turn, doublings: number, capMs: number): number {
  return Math.min(capMs, 50 * 2 ** doublings) * (1 - turn.me.luck / 4);
}
