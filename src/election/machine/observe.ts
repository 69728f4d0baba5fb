// Takes in a newer state of a lock, from a reply or a watch.
import type { Snapshot, Stored } from '../../locks/lock.ts';
import { describeRefusal } from '../../locks/transfer.ts';
import { NO_TROUBLE, takeIn } from './following.ts';
import { endSpell } from './spell.ts';
import { onClaimLanded } from './tenure.ts';
import { notify, notifyOnce } from './turn.ts';
import type { LockState, Turn } from './types.ts';
import { heldByAnother, storedView, verdictOn } from './verdict.ts';

const SUSPECT_DURATION_SECONDS = 3600;

export function observe(turn: Turn, lock: LockState, snapshot: Snapshot): void {
  const { me, now } = turn;
  const before = storedView(lock);
  const wasLive = heldByAnother(me, lock, now.mono);
  const changed = takeIn(turn, lock, snapshot);
  if (snapshot.kind === 'stored') remember(turn, lock, before, snapshot);

  const verdict = verdictOn(me, lock);
  const { tenure } = lock;
  if (verdict === 'mine') {
    onClaimLanded(turn, lock);
  } else if (
    tenure?.phase !== 'claiming' ||
    snapshot.kind === 'missing' ||
    snapshot.version !== tenure.onVersion
  ) {
    // A claim can still land only while the version that it was made on stands (rule 7).
    lock.tenure = null;
  }

  if (verdict === 'held' || verdict === 'released') {
    // Rule 1: somebody else has held the lock since our last write.
    lock.lastWrite = null;
    endSpell(turn, 'lost');
  }
  if (verdict === 'released' && tenure !== null && tenure.phase !== 'claiming')
    notify(turn, { kind: 'released', lock: lock.name });
  if (verdict === 'held' && changed) lock.writes = NO_TROUBLE;
  if (verdict === 'unknown-past' && wasLive) lock.graceUntil = now.mono + me.retryPeriodMs;
  if (changed && snapshot.kind === 'stored') warnOfOddities(turn, lock, before, snapshot);
}

function remember(turn: Turn, lock: LockState, before: Stored | null, view: Stored): void {
  lock.lastHolder = view.record?.holder || lock.lastHolder;
  lock.history = view.history ?? lock.history;
  const { transfer } = view;
  const refusedNow = transfer?.refused && before?.transfer?.id === transfer.id && !before.transfer.refused;
  if (refusedNow) {
    notify(turn, {
      kind: 'no-transfer',
      lock: lock.name,
      text: describeRefusal(transfer.to, transfer.refused),
    });
  }
}

function warnOfOddities(turn: Turn, lock: LockState, before: Stored | null, view: Stored): void {
  const { me } = turn;
  const { record, garbage, stamp } = view;
  if (garbage !== null)
    notifyOnce(turn, lock, {
      kind: record === null ? 'garbage' : 'bad-duration',
      lock: lock.name,
      text: garbage,
    });
  if (record === null || record.holder === '') return;

  const seconds = record.durationSeconds;
  if (seconds > Math.max(SUSPECT_DURATION_SECONDS, me.leaseDurationMs / 1000) && stamp?.id !== me.id) {
    notifyOnce(turn, lock, { kind: 'long-duration', lock: lock.name, seconds });
  }
  // A record left by our own predecessor stands still; a twin's keeps changing (rule 3).
  const renewed = before?.record?.holder === record.holder && before.stamp?.id === stamp?.id;
  // A record of ours that a webhook has stripped of its stamp is no twin's.
  const mayBeOurs = stamp === null && turn.state.pending?.purpose === 'record';
  if (renewed && !mayBeOurs && record.holder === me.identity && stamp?.id !== me.id) {
    notifyOnce(turn, lock, { kind: 'twin', lock: lock.name });
  }
}
