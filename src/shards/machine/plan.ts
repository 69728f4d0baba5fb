// After every event: moves the gates on, decides the next request, and when to be woken.
import { startCooldown } from '../../election/machine/candidacy.ts';
import { trustWatchIfItAgrees } from '../../election/machine/rollback.ts';
import { dueOrWake, notify, timeoutMsFor, wakeAt } from '../../election/machine/turn.ts';
import type { FollowedLock } from '../../election/machine/types.ts';
import { tendWatch } from '../../election/machine/watching.ts';
import { advanceSpells, deadlineOf, promisedUntil, windDown } from './gates.ts';
import { type Intent, intentFor } from './intent.ts';
import { ownMember, tableIn } from './members.ts';
import { followLeavingPods, leaveToPod, trackFitness } from './pods.ts';
import type { Turn } from './types.ts';
import { write } from './write.ts';

const MAX_LEAVING_CONFLICTS = 20;

/** Whether a stopping member has nothing left that it could give back. */
function isDone(turn: Turn, lock: FollowedLock, isMember: boolean): boolean {
  const { me, state } = turn;
  if (state.stoppingSince === null || state.spells.size > 0) return false;
  // Its first write, or its last, may have landed unseen.
  const inDoubt =
    state.pending?.purpose === 'patch' || (lock.freshness.kind === 'stale' && state.counter > 1);
  if (!isMember && !inDoubt) return true;
  const struggling =
    lock.reads.failure !== null ||
    lock.writes.failure !== null ||
    lock.writes.attempts > MAX_LEAVING_CONFLICTS;
  if (!struggling || !dueOrWake(turn, deadlineOf(me, state)?.mono ?? -Infinity)) return false;
  if (isMember) notify(turn, { kind: 'left-to-expire', lock: lock.name, cause: 'unreachable' });
  return true;
}

/** A member learns the Lease's state from its own renewals. Any other polls, unless its watch works. */
function needsRead(turn: Turn, lock: FollowedLock, isMember: boolean): boolean {
  const { me } = turn;
  if (lock.freshness.kind === 'stale') return true;
  if (isMember) return false;
  const watching = lock.watch.kind === 'on' && lock.doubtedWatch === null;
  // A watch can fall silent, so a Lease that has not changed for long is read afresh (rule 13).
  const quietSince = Math.max(lock.freshness.sentAt, watching ? lock.changedAt : -Infinity);
  return dueOrWake(turn, quietSince + (watching ? me.leaseDurationMs : me.retryPeriodMs));
}

function request(turn: Turn, lock: FollowedLock, intent: Intent | null): void {
  const { me, now, state } = turn;
  if (state.pending !== null || !dueOrWake(turn, lock.retryAt)) return;
  if (needsRead(turn, lock, intent !== null)) {
    state.pending = { purpose: 'read', sentAt: now.mono, view: lock.view };
    turn.effects.push({
      type: 'read',
      lock: lock.name,
      timeoutMs: timeoutMsFor(me, lock.reads, lock.tookMs.reads),
    });
  } else if (
    state.pod?.news !== 'gone' ||
    intent?.toGiveUp.every((shard) => dueOrWake(turn, promisedUntil(state, shard)))
  ) {
    // After a deletion by force we may be killed at any moment, and each renewal would put the successors off.
    write(turn, lock, intent);
  }
}

export function plan(turn: Turn): void {
  const { me, now, state } = turn;
  const { lock } = state;
  if (lock === null) {
    state.finished = state.stoppingSince !== null;
    return startCooldown(state, now.mono);
  }
  trackFitness(turn);
  trustWatchIfItAgrees(lock);
  followLeavingPods(turn);
  advanceSpells(turn);

  const table = tableIn(state);
  const own = ownMember(me, table);
  if (state.spells.size === 0 && !(own !== null && table?.owners.includes(own.seat)))
    startCooldown(state, now.mono);
  wakeAt(turn, state.cooldownUntil);
  state.finished = leaveToPod(turn, lock) || isDone(turn, lock, own !== null);
  if (state.finished) return;

  const intent = table && own && intentFor(turn, table, own);
  windDown(turn, own?.seat ?? 0, (shard) => intent?.surplus.has(shard) ?? false);
  tendWatch(turn, lock);
  request(turn, lock, intent);
}
