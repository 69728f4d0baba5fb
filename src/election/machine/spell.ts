// The gate: opening, extending and shutting it (rules 1 and 9), and handing over (rule 8).
import { after, CLOCK_GRAIN_MS, earlier, type Instant, type MonoMs, msLeft } from '../../clock.ts';
import { currentBid } from '../../locks/notes.ts';
import { mayOffer, willBeReportedStopped } from './pod.ts';
import { abandon } from './tenure.ts';
import { campaigning, dueOrWake, lastView, notify, renewNow, wakeAt } from './turn.ts';
import type { EndCause, HandoverReason } from './events.ts';
import type { Drain, Spell, Turn } from './types.ts';
import { verdictOn } from './verdict.ts';

/** Rule 10: the earliest of the locks' deadlines, each counted from the send (rule 1). */
function deadlineOfWrites({ me, state }: Turn): Instant | null {
  let oldest: Instant | null = null;
  for (const { lastWrite } of state.locks) {
    if (lastWrite === null || lastWrite.stamp.waiting) return null;
    oldest = oldest === null ? lastWrite.sent : earlier(oldest, lastWrite.sent);
  }
  return oldest === null ? null : after(oldest, me.renewDeadlineMs);
}

/** The version of the last write, if each lock was written in order since the gate last shut. */
function tokenOfWrites({ me, state }: Turn): bigint | null {
  let lowest = state.opensFrom;
  let token: bigint | null = null;
  for (const lock of state.locks) {
    if (lock.lastWrite === null || lock.lastWrite.stamp.counter < lowest) return null;
    if (verdictOn(me, lock) !== 'mine') return null;
    lowest = lock.lastWrite.stamp.counter;
    token = lock.lastWrite.version;
  }
  return token;
}

/** Rule 17: the predecessor's token, if every lock's stamp had it when our claim landed. It serves once. */
function takeResumedToken({ state }: Turn): bigint | null {
  const [first = null, ...others] = state.locks.map(({ tenure }) => tenure?.resumedToken ?? null);
  for (const lock of state.locks) lock.tenure &&= { ...lock.tenure, resumedToken: null };
  return others.every((token) => token === first) ? first : null;
}

/** The time that the gates show. Holds go by the spell's own deadline. */
export function shownDeadline({ deadline, windDownAt }: Spell): Instant {
  return windDownAt === null ? deadline : earlier(deadline, windDownAt);
}

/** Called when a record of ours has been acknowledged. */
export function openOrExtend(turn: Turn): void {
  const { state, now } = turn;
  const deadline = deadlineOfWrites(turn);
  if (deadline === null || msLeft(deadline, now) <= 0) return;
  if (state.spell !== null) {
    state.spell = { ...state.spell, deadline };
    return;
  }
  const token = tokenOfWrites(turn);
  if (token === null || !campaigning(turn)) return;
  state.spell = { token: takeResumedToken(turn) ?? token, deadline, windDownAt: null, holds: 0, drain: null };
  // The write that opened the gate could not bear the token, and a restart or a transfer command looks for it.
  if (state.pod !== null || state.locks.some((lock) => lock.history.at(-1)?.reason === 'transfer'))
    renewNow(turn);
}

/** A later spell's waived delay does not waive what an earlier one promised, to its holds above all. */
function shut({ state, effects }: Turn, { token }: Spell, cause: EndCause, promisedUntil: MonoMs): void {
  effects.push({ type: 'spell-ended', token, cause });
  state.promisedUntil = Math.max(state.promisedUntil, promisedUntil);
  state.spell = null;
  state.opensFrom = state.counter;
}

/** Ends the spell without a handover, so all that it promised still stands. */
export function endSpell(turn: Turn, cause: EndCause): void {
  const { spell } = turn.state;
  if (spell === null) return;
  const { deadline, drain } = spell;
  shut(
    turn,
    spell,
    drain?.reason ?? cause,
    Math.max(deadline.mono + CLOCK_GRAIN_MS, drain?.releaseAt ?? -Infinity),
  );
}

export function endSpellIfLapsed(turn: Turn): void {
  const { spell, move } = turn.state;
  if (spell === null) return;
  // Rule 19: the last time that the gates showed has come, so only holds are left to wait for.
  if (
    move !== null &&
    spell.drain === null &&
    spell.windDownAt !== null &&
    msLeft(spell.windDownAt, turn.now) <= 0
  ) {
    handOver(turn, move.reason, null, 0);
  }
  if (msLeft(spell.deadline, turn.now) <= 0) endSpell(turn, 'lapsed');
}

/** Shuts the gates and gives up the locks. Asking again can bring the release forward, never put it off. */
export function handOver(
  turn: Turn,
  reason: HandoverReason,
  delayMs: number | null,
  cooldownMs: number,
): void {
  const { me, now, state } = turn;
  state.yielding = { reason, cooldownMs: Math.max(cooldownMs, state.yielding?.cooldownMs ?? 0) };
  const { spell } = state;
  if (spell === null) return;

  const releaseAt = delayMs === null ? shownDeadline(spell).mono + CLOCK_GRAIN_MS : now.mono + delayMs;
  const mayLeave = reason === 'stopped' && delayMs === null;
  if (spell.drain === null) {
    const timeoutAt = Math.max(releaseAt, now.mono + me.drainTimeoutMs);
    state.spell = { ...spell, drain: { reason, releaseAt, timeoutAt, mayLeave, gates: 'shutting' } };
    turn.effects.push({ type: 'shut-gates', token: spell.token });
  } else {
    state.spell = {
      ...spell,
      drain: { ...spell.drain, mayLeave, releaseAt: Math.min(releaseAt, spell.drain.releaseAt) },
    };
  }
}

function leaveToExpire(turn: Turn, { reason }: Drain, cause: 'holds' | 'gate'): void {
  endSpell(turn, reason);
  for (const lock of turn.state.locks) {
    abandon(lock);
    notify(turn, { kind: 'left-to-expire', lock: lock.name, cause });
  }
}

/** Rule 16: whether a follower would claim as soon as our pod is reported stopped. */
function podStopFreesLocks(turn: Turn): boolean {
  const { pod, locks, hasClients } = turn.state;
  const view = lastView(turn);
  if (pod === null || view === null || hasClients || !mayOffer(pod) || !willBeReportedStopped(pod))
    return false;
  return (
    currentBid(view)?.watches === pod.ref.uid &&
    locks.every(({ lastWrite }) => lastWrite?.stamp.freeOnceStopped)
  );
}

/** Writes a last stamp with no token, so that a restarted sidecar starts a new spell. Then it lets go, and releases nothing. */
function leaveToPod(turn: Turn): void {
  const { state } = turn;
  if (state.pending !== null) return;
  const tokenShows = state.locks.some(({ lastWrite }) => lastWrite?.stamp.token !== undefined);
  const roundUnderWay = state.locks.some(({ lastWrite }) => lastWrite?.stamp.token === undefined);
  if (tokenShows) return roundUnderWay ? undefined : renewNow(turn);
  endSpell(turn, 'stopped');
  for (const lock of state.locks) {
    abandon(lock);
    notify(turn, { kind: 'left-to-pod', lock: lock.name });
  }
}

/** How long the outputs get to shut, however short the drain time-out is. */
export const GATES_PATIENCE_MS = 1000;

export function advanceSpell(turn: Turn): void {
  const { state, now } = turn;
  const { spell } = state;
  if (spell === null) return;
  wakeAt(turn, now.mono + msLeft(spell.deadline, now));
  const { drain } = spell;
  if (drain === null) return wakeAt(turn, now.mono + msLeft(shownDeadline(spell), now));

  if (drain.gates === 'stuck') {
    if (spell.holds === 0 || dueOrWake(turn, drain.timeoutAt)) leaveToExpire(turn, drain, 'gate');
  } else if (spell.holds > 0) {
    if (dueOrWake(turn, drain.timeoutAt)) leaveToExpire(turn, drain, 'holds');
  } else if (drain.gates === 'shutting') {
    if (dueOrWake(turn, drain.timeoutAt + GATES_PATIENCE_MS)) leaveToExpire(turn, drain, 'gate');
  } else if (dueOrWake(turn, drain.releaseAt)) {
    shut(turn, spell, drain.reason, drain.releaseAt);
  } else if (drain.mayLeave && podStopFreesLocks(turn)) {
    leaveToPod(turn);
  }
}
