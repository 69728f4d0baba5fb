// Follows one lock as a candidate would, by the same machine (rule 13), and never writes.
import { type Instant, type MonoMs, systemClock } from '../clock.ts';
import type { Lock, LockName } from '../locks/lock.ts';
import { LockIo } from './lock-io.ts';
import { Loop } from './loop.ts';
import { initialState, step } from './machine/step.ts';
import type { Event } from './machine/events.ts';
import type { Candidate, LockState } from './machine/types.ts';

/** For a record that gives none: client-go's usual duration. */
export const FALLBACK_DURATION_MS = 15_000;

const OBSERVER: Candidate = {
  observer: true,
  identity: '',
  id: 'observer',
  address: null,
  jitter: 0,
  leaseDurationMs: FALLBACK_DURATION_MS,
  renewDeadlineMs: 30_000,
  retryPeriodMs: 500,
  newLockWaitMs: 0,
  drainTimeoutMs: 0,
};

/** Calls back after every step, and never before it returns. Returns the way to stop. */
export function observeLock(
  name: LockName,
  lock: Lock,
  onStep: (known: Readonly<LockState>) => void,
): () => void {
  let state = initialState();
  const turn = (event: Event, now: Instant): MonoMs | 'finished' => {
    const stepped = step(OBSERVER, state, event, now);
    ({ state } = stepped);
    for (const effect of stepped.effects) {
      if (effect.type === 'read' || effect.type === 'watch') io.run(effect);
    }
    if (state.finished) {
      io.stopWatches();
      return 'finished';
    }
    if (event.type !== 'locks') state.locks.forEach(onStep);
    return stepped.wakeAt;
  };
  const loop = new Loop<Event>(turn, systemClock, OBSERVER.leaseDurationMs);
  const io = new LockIo(() => lock, loop, systemClock);
  loop.dispatch({ type: 'locks', names: [name], lockError: null });
  return () => loop.dispatch({ type: 'stop', delayMs: 0 });
}
