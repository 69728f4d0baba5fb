// What a lock's state means for this candidate: rules 3 to 6.
import { currentStamp, type Stored } from '../../locks/lock.ts';
import type { MonoMs } from '../../clock.ts';
import type { Candidate, FollowedLock, LockState } from './types.ts';

export type Verdict = 'mine' | 'held' | 'released' | 'unknown-past';

/** Rule 3: our name is not enough, and neither is a stamp of ours from before another holder's time. */
function isMine(me: Candidate, lock: LockState, view: Stored): boolean {
  const stamp = currentStamp(view);
  return (
    view.record?.holder === me.identity &&
    stamp?.id === me.id &&
    stamp.counter >= (lock.tenure?.firstCounter ?? Infinity)
  );
}

/** Rule 5. A real holder removes its stamp, or is a Go peer that has counted past the stamp. */
export function isRelease({ record, stamp }: Stored): boolean {
  if (record?.holder !== '' || record.durationSeconds !== 1) return false;
  return stamp === null || stamp.transitions < record.transitions;
}

export function verdictOn(me: Candidate, lock: LockState): Verdict {
  const { view } = lock;
  if (view?.kind !== 'stored' || view.record === null) return 'unknown-past';
  if (view.record.holder !== '') return isMine(me, lock, view) ? 'mine' : 'held';
  return isRelease(view) && lock.restoredCopy === null ? 'released' : 'unknown-past';
}

export function storedView({ view }: FollowedLock): Stored | null {
  return view?.kind === 'stored' ? view : null;
}

/** Rule 4: counted on our own clock, from when we saw the last change. */
export function expiresAt(me: Candidate, lock: FollowedLock): MonoMs {
  const recordMs = (storedView(lock)?.record?.durationSeconds ?? 0) * 1000;
  // An observer has no promise to keep, so it goes by the record if that gives a duration.
  if (me.observer && recordMs > 0) return lock.changedAt + recordMs;
  return lock.changedAt + Math.max(recordMs, me.leaseDurationMs);
}

/** When a held lock may be claimed. */
export function freeAt(me: Candidate, lock: LockState): MonoMs {
  return Math.min(expiresAt(me, lock), lock.freeSince ?? Infinity);
}

export function heldByAnother(me: Candidate, lock: LockState, now: MonoMs): boolean {
  return verdictOn(me, lock) === 'held' && now < freeAt(me, lock);
}
