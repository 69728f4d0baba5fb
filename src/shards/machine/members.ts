// The members of the table as this one sees them: which is ours, which are gone, and what each should own.
import type { MonoMs } from '../../clock.ts';
import { isWilling } from '../../election/machine/candidacy.ts';
import { isBeingDeleted, isCrashLooping, reportOf } from '../../election/machine/pod.ts';
import { carriesFreeze } from '../../election/machine/turn.ts';
import type { Entry, Member, Seat, Table } from '../table.ts';
import { assign, countBySeat, type Taker } from './assignment.ts';
import type { ShardCandidate, State, Turn } from './types.ts';

/** Beyond the time that two of a member's renewals and one look of ours take. */
const SILENCE_MARGIN_MS = 200;

export function tableIn({ found }: State): Table | null {
  return found.kind === 'table' ? found.table : null;
}

/** Rule 3: by the process's id, never by its name. */
export function ownMember(me: ShardCandidate, table: Table | null): Member | null {
  return table?.members.find(({ entry }) => entry.id === me.id) ?? null;
}

/** Rule 17: once the API server has confirmed that this pod is the one that we were told. */
export function predecessorIn({ predecessorId, pod }: State, table: Table): Member | null {
  if (predecessorId === null || reportOf(pod) === null) return null;
  return table.members.find(({ entry }) => entry.id === predecessorId) ?? null;
}

export function isFrozen({ lock }: State): boolean {
  return lock !== null && carriesFreeze(lock);
}

function durationMsOf(me: ShardCandidate, { entry }: Member): number {
  return Math.max(entry.durationSeconds * 1000, me.leaseDurationMs);
}

/** When another member's entry may be removed: it has not changed for its duration (rule 4), or its pod has stopped (rule 15). */
export function goneAt(me: ShardCandidate, state: State, member: Member): MonoMs {
  const { seat, entry } = member;
  const stopped = state.watchedPods.some((pod) => pod.stopped && pod.ref.uid === entry.pod?.uid);
  if (stopped && entry.freeOnceStopped) return -Infinity;
  return (state.heardAt[seat] ?? Infinity) + durationMsOf(me, member);
}

/** Rule 19: a member's renewals are its acknowledgement. One that has missed two is given nothing. */
export function isSilent({ me, now, state }: Turn, { seat, entry }: Member): boolean {
  const patienceMs = 2 * entry.retryPeriodMs + me.retryPeriodMs + SILENCE_MARGIN_MS;
  return entry.id !== me.id && now.mono > (state.heardAt[seat] ?? Infinity) + patienceMs;
}

/** After an outage every entry looks old, and the first member back would take all the shards. This only ever delays. */
export function awaitTheOthers(turn: Turn): void {
  const { me, now, state } = turn;
  const heardAt = { ...state.heardAt };
  for (const member of tableIn(state)?.members ?? []) {
    const backBy = now.mono + 2 * member.entry.retryPeriodMs + SILENCE_MARGIN_MS;
    heardAt[member.seat] = Math.max(heardAt[member.seat] ?? now.mono, backBy - durationMsOf(me, member));
  }
  state.heardAt = heardAt;
}

export type Stance = Pick<Entry, 'takes' | 'unfit' | 'leaving' | 'maxShards'>;

/** What our entry should say of our wishes. */
export function ownStance({ me, now, state }: Turn): Stance {
  const leaving = state.stoppingSince !== null || isBeingDeleted(state.pod);
  const keeps = !leaving && state.yielding === null && state.appHealthy && now.mono >= state.cooldownUntil;
  const unfit = state.downSince !== null || now.mono < state.unfitUntil || isCrashLooping(state, now.mono);
  return {
    takes: isWilling(state, now.mono) ? 'share' : keeps ? 'no-more' : 'none',
    unfit: unfit || undefined,
    leaving: leaving || undefined,
    maxShards: me.maxShards === Infinity ? undefined : me.maxShards,
  };
}

/** Who should own each shard, among `others` and ourselves at `ownSeat`. */
export function targetsFor(
  turn: Turn,
  owners: readonly Seat[],
  others: readonly Member[],
  ownSeat: Seat,
): Seat[] {
  const held = countBySeat(owners);
  const taker = (seat: Seat, { takes, unfit, maxShards = Infinity }: Stance, silent: boolean): Taker => {
    const most = takes === 'none' ? 0 : takes === 'no-more' || silent ? (held[seat] ?? 0) : Infinity;
    return { seat, most: Math.min(most, maxShards), fit: !unfit };
  };
  const takers = others.map((member) => taker(member.seat, member.entry, isSilent(turn, member)));
  return assign(
    owners,
    [...takers, taker(ownSeat, ownStance(turn), false)].sort((a, b) => a.seat - b.seat),
  );
}
