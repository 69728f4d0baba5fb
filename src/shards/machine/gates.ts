// Each shard's gate: opening, winding down, shutting and handing over (rules 1, 8, 19 and 23).
import { after, CLOCK_GRAIN_MS, earlier, type Instant, type MonoMs, msLeft } from '../../clock.ts';
import { GATES_PATIENCE_MS } from '../../election/machine/spell.ts';
import { dueOrWake, wakeAt } from '../../election/machine/turn.ts';
import type { EndCause, HandoverReason } from '../../election/machine/events.ts';
import { limits } from '../../limits.ts';
import type { Seat } from '../table.ts';
import type { ShardCandidate, ShardSpell, State, Turn } from './types.ts';

/** Rule 1: from the send of our last acknowledged write. */
export function deadlineOf(me: ShardCandidate, { lastWrite }: State): Instant | null {
  return lastWrite && after(lastWrite.sent, me.renewDeadlineMs);
}

export function shownDeadline(deadline: Instant, { windDownAt }: ShardSpell): Instant {
  return windDownAt === null ? deadline : earlier(deadline, windDownAt);
}

/** `change` returns the spell itself to leave it as it is. */
export function changeSpells(
  { state }: Turn,
  change: (spell: ShardSpell, shard: number) => ShardSpell,
): void {
  let changed: Map<number, ShardSpell> | null = null;
  state.spells.forEach((spell, shard) => {
    const next = change(spell, shard);
    if (next !== spell) (changed ??= new Map(state.spells)).set(shard, next);
  });
  state.spells = changed ?? state.spells;
}

export function promisedUntil(state: State, shard: number): MonoMs {
  return Math.max(state.inheritedUntil, state.promisedUntil.get(shard) ?? -Infinity);
}

/** Ends the spells for which `until` gives a time: the end of what they promised. */
function shut(turn: Turn, cause: EndCause, until: (spell: ShardSpell, shard: number) => MonoMs | null): void {
  const { state } = turn;
  const ended: [shard: number, spell: ShardSpell, until: MonoMs][] = [];
  state.spells.forEach((spell, shard) => {
    const time = until(spell, shard);
    if (time !== null) ended.push([shard, spell, time]);
  });
  const [first] = ended;
  if (first === undefined) return;
  const [spells, promises] = [new Map(state.spells), new Map(state.promisedUntil)];
  for (const [shard, , time] of ended) {
    spells.delete(shard);
    promises.set(shard, Math.max(time, promises.get(shard) ?? time));
  }
  [state.spells, state.promisedUntil, state.opensFrom] = [spells, promises, state.counter];
  const [, { token, drain }] = first;
  turn.effects.push({
    type: 'spells-ended',
    shards: ended.map(([shard]) => shard),
    token,
    cause: drain?.reason ?? cause,
  });
}

/** All that the spell promised, its holds included. */
function wholePromise({ me, state }: Turn, { drain }: ShardSpell): MonoMs {
  return Math.max((deadlineOf(me, state)?.mono ?? -Infinity) + CLOCK_GRAIN_MS, drain?.releaseAt ?? -Infinity);
}

/** Ends spells without a handover, so all that they promised still stands. */
export function endSpells(turn: Turn, cause: EndCause, which: (shard: number) => boolean = () => true): void {
  shut(turn, cause, (spell, shard) => (which(shard) ? wholePromise(turn, spell) : null));
}

/** Shuts these gates. Asking again can bring the release forward, never put it off. */
function drain(
  turn: Turn,
  reason: HandoverReason,
  delayMs: number | null,
  which: (spell: ShardSpell) => boolean,
): void {
  const { me, now, state } = turn;
  const deadline = deadlineOf(me, state);
  if (deadline === null) return;
  const batch = state.batch + 1;
  const mayLeave = reason === 'stopped' && delayMs === null;
  changeSpells(turn, (spell) => {
    if (!which(spell)) return spell;
    const releaseAt =
      delayMs === null ? shownDeadline(deadline, spell).mono + CLOCK_GRAIN_MS : now.mono + delayMs;
    if (spell.drain !== null) {
      return {
        ...spell,
        drain: { ...spell.drain, mayLeave, releaseAt: Math.min(releaseAt, spell.drain.releaseAt) },
      };
    }
    state.batch = batch;
    const timeoutAt = Math.max(releaseAt, now.mono + me.drainTimeoutMs);
    return { ...spell, drain: { reason, releaseAt, timeoutAt, mayLeave, gates: 'shutting', batch } };
  });
  if (state.batch === batch) turn.effects.push({ type: 'shut-gates', batch });
}

export function handOverAll(
  turn: Turn,
  reason: HandoverReason,
  delayMs: number | null,
  cooldownMs: number,
): void {
  const { state } = turn;
  state.yielding = { reason, cooldownMs: Math.max(cooldownMs, state.yielding?.cooldownMs ?? 0) };
  drain(turn, reason, delayMs, () => true);
}

function hasWoundDown({ drain: draining, windDownAt }: ShardSpell, now: Instant): boolean {
  return draining === null && windDownAt !== null && msLeft(windDownAt, now) <= 0;
}

/** Whether the time of an open gate has passed, and no step has taken that in. */
export function hasLapsed(me: ShardCandidate, state: State, now: Instant): boolean {
  const deadline = deadlineOf(me, state);
  for (const spell of state.spells.values()) {
    if (hasWoundDown(spell, now) || (deadline !== null && msLeft(deadline, now) <= 0)) return true;
  }
  return false;
}

export function endSpellsIfLapsed(turn: Turn): void {
  const { me, now, state } = turn;
  const deadline = deadlineOf(me, state);
  if (deadline === null || state.spells.size === 0) return;
  drain(turn, 'rebalance', null, (spell) => hasWoundDown(spell, now));
  if (msLeft(deadline, now) <= 0) endSpells(turn, 'lapsed');
}

/**
 * Rule 19: winds down the shards that should move, and calls that off for those that should no longer. Members tend to
 * renew in step, and patches of the table that meet conflict. So each seat's wind-down ends a little after the last's.
 */
export function windDown(turn: Turn, seat: Seat, shouldMove: (shard: number) => boolean): void {
  const { me, now, state } = turn;
  const deadline = deadlineOf(me, state);
  if (deadline === null) return;
  const staggerMs = (seat * me.retryPeriodMs) / limits.members;
  changeSpells(turn, (spell, shard) => {
    if (spell.drain !== null || shouldMove(shard) === (spell.windDownAt !== null)) return spell;
    if (spell.windDownAt !== null) return { ...spell, windDownAt: null };
    const windDownAt = after(deadline, Math.max(staggerMs, promisedUntil(state, shard) - deadline.mono));
    wakeAt(turn, now.mono + msLeft(windDownAt, now));
    return { ...spell, windDownAt };
  });
}

/** Rule 8. A shard whose holds or file will not let go is given up once its whole promise has run out. */
export function advanceSpells(turn: Turn): void {
  const { me, now, state } = turn;
  const deadline = deadlineOf(me, state);
  if (deadline === null || state.spells.size === 0) return;
  wakeAt(turn, now.mono + msLeft(deadline, now));
  shut(turn, 'rebalance', (spell) => {
    const { drain: draining, holds, windDownAt } = spell;
    if (draining === null) {
      if (windDownAt !== null) wakeAt(turn, now.mono + msLeft(windDownAt, now));
      return null;
    }
    const { gates, timeoutAt, releaseAt } = draining;
    if (holds > 0) return dueOrWake(turn, timeoutAt) ? wholePromise(turn, spell) : null;
    if (gates === 'shut') return dueOrWake(turn, releaseAt) ? releaseAt : null;
    return gates === 'stuck' || dueOrWake(turn, timeoutAt + GATES_PATIENCE_MS)
      ? wholePromise(turn, spell)
      : null;
  });
}

/** Rule 23: a gate opens with the version of the write that found the shard ours, or goes on by rule 17. */
export function openGates(turn: Turn, shards: readonly number[], version: bigint): void {
  const { state } = turn;
  if (shards.length === 0) return;
  const spells = new Map(state.spells);
  for (const shard of shards) {
    spells.set(shard, {
      token: state.resumedTokens.get(shard) ?? version,
      holds: 0,
      windDownAt: null,
      drain: null,
    });
  }
  state.spells = spells;
  turn.effects.push({ type: 'spells-began', shards, token: version });
  // A restart looks for the tokens in our entry.
  if (state.pod !== null) state.renewFrom = state.counter;
}
