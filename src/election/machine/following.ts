// Keeping track of a lock, and of how requests on it fare. Both machines do this the same way.
import type { MonoMs } from '../../clock.ts';
import type { Failure } from '../../failure.ts';
import type { LockName, Snapshot } from '../../locks/lock.ts';
import { backoffMs, notifyOnce, STALE } from './turn.ts';
import type { FollowedLock, SharedTurn, Trouble } from './types.ts';

export const NO_TROUBLE: Trouble = { attempts: 0, failure: null };
const QUICK_CONFLICTS = 3;
export const DID_NOT_STICK: Failure = {
  kind: 'rejected',
  message:
    'the lock was stored without the record or stamp that was sent: is an admission webhook changing it?',
};

export function unfollowed(name: LockName): FollowedLock {
  return {
    name,
    view: null,
    version: -1n,
    changedAt: -Infinity,
    freshness: STALE,
    restoredCopy: null,
    doubtedWatch: null,
    reads: NO_TROUBLE,
    writes: NO_TROUBLE,
    tookMs: { reads: 0, writes: 0 },
    retryAt: -Infinity,
    watch: { kind: 'off', restartAt: -Infinity, restarts: 0, refusals: 0 },
    noticed: [],
  };
}

export function isNewer(lock: FollowedLock, snapshot: Snapshot): boolean {
  return snapshot.version !== null && snapshot.version > lock.version;
}

/** Makes this the view, and tells whether record or stamp have changed (rule 4). */
export function takeIn({ now }: SharedTurn, lock: FollowedLock, snapshot: Snapshot): boolean {
  const { view } = lock;
  const changed =
    snapshot.kind === 'missing' || view?.kind !== 'stored' || snapshot.fingerprint !== view.fingerprint;
  lock.view = snapshot;
  lock.version = snapshot.version ?? lock.version;
  if (changed) lock.changedAt = now.mono;
  if (snapshot.kind === 'missing' || snapshot.fingerprint !== lock.restoredCopy) lock.restoredCopy = null;
  return changed;
}

export function countRead({ now }: SharedTurn, lock: FollowedLock, sentAt: MonoMs): void {
  lock.tookMs = { ...lock.tookMs, reads: now.mono - sentAt };
  lock.freshness = { kind: 'read', sentAt };
  lock.reads = NO_TROUBLE;
}

export function countWrite(turn: SharedTurn, lock: FollowedLock, sentAt: MonoMs): void {
  const tookMs = turn.now.mono - sentAt;
  // Once is chance. Two such writes in a row no longer fit into one deadline.
  if (Math.min(tookMs, lock.tookMs.writes) > turn.me.renewDeadlineMs / 2) {
    notifyOnce(turn, lock, { kind: 'slow-writes', lock: lock.name, ms: tookMs });
  }
  lock.tookMs = { ...lock.tookMs, writes: tookMs };
  lock.writes = NO_TROUBLE;
}

/** Where writes are slow, a whole retry period would leave the next renewal no time to land. */
export function renewalPeriodMs({ me }: SharedTurn, lock: FollowedLock): number {
  return Math.min(me.retryPeriodMs, me.renewDeadlineMs - 1.5 * lock.tookMs.writes);
}

/** A leader tries often enough to catch an API server that comes back late in the deadline. */
function retryCapMs({ me }: SharedTurn, leading: boolean): number {
  return leading ? Math.min(me.retryPeriodMs, me.renewDeadlineMs / 10) : me.retryPeriodMs;
}

export function countConflict(turn: SharedTurn, lock: FollowedLock, leading: boolean): void {
  const attempts = lock.writes.attempts + 1;
  lock.writes = { attempts, failure: null };
  if (attempts > QUICK_CONFLICTS) {
    lock.retryAt = turn.now.mono + backoffMs(turn, attempts - QUICK_CONFLICTS - 1, retryCapMs(turn, leading));
  }
}

function retryDelayMs(turn: SharedTurn, failure: Failure, attempts: number, leading: boolean): number {
  const { me } = turn;
  // An observer tries every kind of lock, and most Roles allow one.
  if (me.observer && failure.kind === 'forbidden') return me.leaseDurationMs;
  if (failure.retryAfterMs !== undefined) {
    // Retry-After can exceed the deadline, or any patience.
    return Math.min(failure.retryAfterMs, leading ? me.retryPeriodMs : me.leaseDurationMs);
  }
  // Rule 7: a dead connection costs one request, and the next goes out at once on a new one.
  if (failure.kind === 'timeout' || attempts === 1) return 0;
  return backoffMs(turn, attempts - 2, retryCapMs(turn, leading));
}

export function countFailure(
  turn: SharedTurn,
  lock: FollowedLock,
  side: 'reads' | 'writes',
  failure: Failure,
  leading: boolean,
): void {
  // Rule 7: a write with no reply may have landed.
  lock.freshness = STALE;
  const attempts = lock[side].attempts + 1;
  lock[side] = { attempts, failure };
  lock.retryAt = turn.now.mono + retryDelayMs(turn, failure, attempts, leading);
}
