// The gate: opening, extending and shutting it (rules 1 and 9), and handing over (rule 8).
import { after, CLOCK_GRAIN_MS, earlier, type Instant, type MonoMs, msLeft } from '../../clock.ts';
import { abandon } from './tenure.ts';
import { campaigning, dueOrWake, notify, wakeAt } from './turn.ts';
import type { Drain, EndCause, HandoverReason, Spell, Turn } from './types.ts';
import { verdictOn } from './verdict.ts';

/** Rule 10: the earliest of the locks' deadlines, each counted from the send (rule 1). */
function deadlineOfWrites({ me, state }: Turn): Instant | null {
  let oldest: Instant | null = null;
  for (const { lastWrite } of state.locks) {
    if (lastWrite === null || !lastWrite.afterWait) return null;
    oldest = oldest === null ? lastWrite.sent : earlier(oldest, lastWrite.sent);
  }
  return oldest === null ? null : after(oldest, me.renewDeadlineMs);
}

/** The version of the last write, if each lock was written in order since the gate last shut. */
function tokenOfWrites({ me, state }: Turn): bigint | null {
  let lowest = state.opensFrom;
  let token: bigint | null = null;
  for (const lock of state.locks) {
    if (lock.lastWrite === null || lock.lastWrite.counter < lowest) return null;
    if (verdictOn(me, lock) !== 'mine') return null;
    lowest = lock.lastWrite.counter;
    token = lock.lastWrite.version;
  }
  return token;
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
  if (token !== null && campaigning(turn)) state.spell = { token, deadline, holds: 0, drain: null };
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
  const { spell } = turn.state;
  if (spell !== null && msLeft(spell.deadline, turn.now) <= 0) endSpell(turn, 'lapsed');
}

/** Shuts the gates and gives up the locks. Asking again can bring the release forward, never put it off. */
export function handOver(
  turn: Turn,
  reason: HandoverReason,
  delayMs: number | null,
  cooldownMs: number,
): void {
  const { me, now, state } = turn;
  state.yielding = { cooldownMs: Math.max(cooldownMs, state.yielding?.cooldownMs ?? 0) };
  const { spell } = state;
  if (spell === null) return;

  const releaseAt = delayMs === null ? spell.deadline.mono + CLOCK_GRAIN_MS : now.mono + delayMs;
  if (spell.drain === null) {
    const timeoutAt = Math.max(releaseAt, now.mono + me.drainTimeoutMs);
    state.spell = { ...spell, drain: { reason, releaseAt, timeoutAt, gates: 'shutting' } };
    turn.effects.push({ type: 'shut-gates', token: spell.token });
  } else if (releaseAt < spell.drain.releaseAt) {
    state.spell = { ...spell, drain: { ...spell.drain, releaseAt } };
  }
}

function leaveToExpire(turn: Turn, { reason }: Drain, cause: 'holds' | 'gate'): void {
  endSpell(turn, reason);
  for (const lock of turn.state.locks) {
    abandon(lock);
    notify(turn, { kind: 'left-to-expire', lock: lock.name, cause });
  }
}

/** How long the outputs get to shut, however short the drain time-out is. */
const GATES_PATIENCE_MS = 1000;

export function advanceSpell(turn: Turn): void {
  const { state, now } = turn;
  const { spell } = state;
  if (spell === null) return;
  wakeAt(turn, now.mono + msLeft(spell.deadline, now));
  const { drain } = spell;
  if (drain === null) return;

  if (drain.gates === 'stuck') {
    if (spell.holds === 0 || dueOrWake(turn, drain.timeoutAt)) leaveToExpire(turn, drain, 'gate');
  } else if (spell.holds > 0) {
    if (dueOrWake(turn, drain.timeoutAt)) leaveToExpire(turn, drain, 'holds');
  } else if (drain.gates === 'shutting') {
    if (dueOrWake(turn, drain.timeoutAt + GATES_PATIENCE_MS)) leaveToExpire(turn, drain, 'gate');
  } else if (dueOrWake(turn, drain.releaseAt)) {
    shut(turn, spell, drain.reason, drain.releaseAt);
  }
}
