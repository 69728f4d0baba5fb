// Versions that go back, as when an older snapshot of etcd is restored. An API server that has not been restarted
// still opens each watch with the lost state, so only replies are believed until the watch agrees with them.
import type { Snapshot } from '../../locks/lock.ts';
import { notify, STALE } from './turn.ts';
import type { FollowedLock, SharedTurn } from './types.ts';

/** Call it with a read that no watch has overtaken, before taking that read in. */
export function noticeRollback(turn: SharedTurn, lock: FollowedLock, read: Snapshot): boolean {
  if (read.kind === 'missing' || read.version >= lock.version) return false;
  if (lock.doubtedWatch === null) notify(turn, { kind: 'rolled-back', lock: lock.name });
  lock.doubtedWatch = { lastShown: null };
  // Others may have led since we first saw this record.
  lock.changedAt = turn.now.mono;
  lock.restoredCopy = read.fingerprint;
  return true;
}

/** A doubted watch only prompts a read. */
export function onDoubtedEvent(lock: FollowedLock, { version }: Snapshot): void {
  lock.doubtedWatch = { lastShown: version };
  if (version !== lock.version) lock.freshness = STALE;
}

export function trustWatchIfItAgrees(lock: FollowedLock): void {
  if (lock.doubtedWatch?.lastShown === lock.version) lock.doubtedWatch = null;
}
