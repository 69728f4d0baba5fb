// After every event: decides the next request, and when to be woken.
import { timeChallenge } from './bid.ts';
import { campaign } from './campaign.ts';
import { startCooldown } from './candidacy.ts';
import { followHolderPod, noteEarlyFreedom } from './early.ts';
import { advanceMove } from './moves.ts';
import { writeNote } from './notes.ts';
import { fitnessOf } from './pod.ts';
import { dropIfUnreleasable, release } from './release.ts';
import { trustWatchIfItAgrees } from './rollback.ts';
import { advanceSpell } from './spell.ts';
import { deferenceMs, isNextInLine, keepAliveDue } from './succession.ts';
import { campaigning, dueOrWake, isFrozen, timeoutMsFor, wakeAt } from './turn.ts';
import type { LockState, Turn } from './types.ts';
import { expiresAt, heldByAnother, verdictOn } from './verdict.ts';
import { tendWatch } from './watching.ts';

/** How long a stopping follower tries to leave its place in line. */
const LEAVE_LINE_MS = 500;

function wantsLocks(turn: Turn): boolean {
  const { me, now, state } = turn;
  if (state.spell !== null) return true;
  // Rule 10: if another holds either lock, stop renewing ours.
  return campaigning(turn) && !state.locks.some((lock) => heldByAnother(me, lock, now.mono));
}

function needsRead(turn: Turn, lock: LockState): boolean {
  const { me } = turn;
  const verdict = verdictOn(me, lock);
  if (lock.freshness.kind === 'stale') return true;
  const readAt = lock.freshness.sentAt;
  if (verdict === 'mine') return false;
  // Rule 13: when a record's time runs out, the watch may have missed its renewal.
  const expiry = verdict === 'held' ? expiresAt(me, lock) : Infinity;
  if (readAt < expiry && dueOrWake(turn, expiry + deferenceMs(turn))) return true;
  if (verdict === 'held' && keepAliveDue(turn, lock, readAt)) return true;
  // A free lock has no time to run out, so a silent watch could hide for good that we may try it, or line up on it.
  const isHeld = (each: LockState): boolean => heldByAnother(me, each, turn.now.mono);
  const keptOut = !isHeld(lock) && (isFrozen(turn.state) || turn.state.locks.some(isHeld));
  if (keptOut && dueOrWake(turn, readAt + me.leaseDurationMs)) return true;
  const polling = lock.watch.kind === 'off' || lock.doubtedWatch !== null;
  return polling && dueOrWake(turn, readAt + me.retryPeriodMs);
}

function request(turn: Turn): void {
  const { me, now, state } = turn;
  const wanted = wantsLocks(turn);
  let blocked = false;
  for (const lock of state.locks) {
    if (!wanted) release(turn, lock);
    if (state.pending !== null) return;
    if (!needsRead(turn, lock)) continue;
    blocked = true;
    if (!dueOrWake(turn, lock.retryAt)) continue;
    state.pending = { purpose: 'read', lock: lock.name, sentAt: now.mono, view: lock.view };
    turn.effects.push({
      type: 'read',
      lock: lock.name,
      timeoutMs: timeoutMsFor(me, lock.reads, lock.tookMs.reads),
    });
    return;
  }
  if (blocked) return;
  if (wanted) campaign(turn);
  if (state.pending === null) writeNote(turn);
}

export function plan(turn: Turn): void {
  const { me, now, state } = turn;
  state.downSince = fitnessOf(state) === 'down' ? (state.downSince ?? now.mono) : null;
  followHolderPod(turn);
  for (const lock of state.locks) {
    trustWatchIfItAgrees(lock);
    noteEarlyFreedom(turn, lock);
  }
  timeChallenge(turn);
  advanceMove(turn);
  advanceSpell(turn);
  if (!wantsLocks(turn)) for (const lock of state.locks) dropIfUnreleasable(turn, lock);

  if (state.spell === null && state.locks.every(({ tenure }) => tenure === null)) {
    startCooldown(state, now.mono);
    if (state.stoppingSince !== null && !state.hasClients) {
      const inLine = isNextInLine(turn) || state.pending?.purpose === 'note';
      state.finished = !inLine || dueOrWake(turn, state.stoppingSince + LEAVE_LINE_MS);
      if (state.finished) return;
    }
  }

  wakeAt(turn, state.cooldownUntil);
  for (const lock of state.locks) {
    tendWatch(turn, lock);
    // The status names a holder only while its record is live.
    if (verdictOn(me, lock) === 'held') wakeAt(turn, expiresAt(me, lock));
  }
  if (state.pending === null) request(turn);
}
