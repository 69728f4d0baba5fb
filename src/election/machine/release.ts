// Letting go of locks that we no longer want: rules 5, 6, 8 and 10.
import type { LeaderRecord } from '../../locks/lock.ts';
import type { Handover } from '../../locks/notes.ts';
import { abandon, unservedWaitMs } from './tenure.ts';
import { dueOrWake, isStale, notify, timeoutMsFor } from './turn.ts';
import type { LockState, Turn } from './types.ts';
import { storedView, verdictOn } from './verdict.ts';

const MAX_RELEASE_CONFLICTS = 5;

function struggling({ reads, writes }: LockState): boolean {
  return reads.failure !== null || writes.failure !== null || writes.attempts > MAX_RELEASE_CONFLICTS;
}

/** Forgets a tenure that will not end in a release. */
export function dropIfUnreleasable(turn: Turn, lock: LockState): void {
  const { state } = turn;
  const { tenure } = lock;
  if (tenure === null) return;
  if (unservedWaitMs(tenure) > 0) {
    // Rule 6: a release would vouch for a past that we have not waited out.
    if (tenure.phase === 'waiting')
      notify(turn, { kind: 'left-to-expire', lock: lock.name, cause: 'waiting' });
    abandon(lock);
  } else if (state.locks.some(struggling) && dueOrWake(turn, tenure.giveUpAt)) {
    notify(turn, { kind: 'left-to-expire', lock: lock.name, cause: 'unreachable' });
    abandon(lock);
  } else if (tenure.phase === 'claiming' && state.pending === null && !isStale(lock)) {
    // Read again, and the claim is not there.
    abandon(lock);
  }
}

function handoverNote({ me, state: { move, yielding } }: Turn, { transitions }: LeaderRecord): Handover {
  const successor = move?.phase === 'accepted' ? move.successor : null;
  return { from: me.identity, transitions, reason: yielding?.reason ?? 'released', successor };
}

export function release(turn: Turn, lock: LockState): void {
  const { me, now, state } = turn;
  const view = storedView(lock);
  if (view === null || view.record === null || verdictOn(me, lock) !== 'mine' || isStale(lock)) return;
  if (!dueOrWake(turn, state.promisedUntil) || !dueOrWake(turn, lock.retryAt)) return;

  // Once this is sent another may lead, so our last write no longer entitles us to restore.
  lock.lastWrite = null;
  const record = {
    ...view.record,
    holder: '',
    durationSeconds: 1,
    acquiredAt: now.wall,
    renewedAt: now.wall,
  };
  const change = {
    record,
    stamp: null,
    ...(lock === state.locks.at(-1) && { handover: handoverNote(turn, record) }),
  };
  state.pending = { purpose: 'release', lock: lock.name, sentAt: now.mono, view };
  const timeoutMs = timeoutMsFor(me, lock.writes, lock.tookMs.writes);
  turn.effects.push({ type: 'swap', lock: lock.name, base: view, change, timeoutMs });
}
