// What a member's state comes to, for the app: the gate of each shard, and who holds which.
import { type Instant, isoTime, type MonoMs, msLeft, wallDeadline } from '../clock.ts';
import { whyPaused } from '../election/machine/candidacy.ts';
import { fitnessOf, isBeingDeleted } from '../election/machine/pod.ts';
import type { StateName, Summary } from '../election/machine/summary.ts';
import type { ShardsStatus, Subject } from '../election/status.ts';
import { deadlineOf, shownDeadline } from './machine/gates.ts';
import { goneAt, isFrozen, ownMember, tableIn } from './machine/members.ts';
import type { ShardCandidate, State } from './machine/types.ts';
import { otherCount, TABLE_IS_FULL } from './machine/write.ts';
import { limits } from '../limits.ts';
import type { Member } from './table.ts';

/** Without those that are about to be evicted. */
function liveMembers(me: ShardCandidate, state: State, now: MonoMs): readonly Member[] {
  return tableIn(state)?.members.filter((member) => now < goneAt(me, state, member)) ?? [];
}

/** Why a gate that has no spell is shut. */
function whyShut(
  me: ShardCandidate,
  state: State,
  shard: number | null,
  now: MonoMs,
): [state: StateName, reason: string] {
  const { found, lock } = state;
  const paused = whyPaused(state, now);
  if (paused !== null) return ['paused', paused];
  const failure = lock?.reads.failure ?? lock?.writes.failure;
  if (failure) return ['unknown', failure.message];
  if (found.kind === 'unread') return ['unknown', 'the lock has not been read yet'];
  if (found.kind === 'held') {
    return [
      'follower',
      found.shards === null
        ? 'an elector without shards holds the lock'
        : otherCount(found.shards, me.shards),
    ];
  }
  if (found.kind !== 'table')
    return ['follower', `nobody holds the lock${isFrozen(state) ? ', and the election is frozen' : ''}`];
  if (ownMember(me, found.table) === null) {
    return ['follower', found.table.seats.length >= limits.members ? TABLE_IS_FULL : 'joining the members'];
  }
  if (found.table.unknownPast)
    return ['waiting', 'the table of shards has an unknown past: waiting out any earlier owner'];
  return ['follower', shard === null ? 'this member has no shard' : 'this member does not have the shard'];
}

function isResuming({ pod, found, stoppingSince, predecessorId, resumedTokens }: State): boolean {
  if (pod === null || pod.news === 'unknown' || isBeingDeleted(pod) || stoppingSince !== null) return false;
  return found.kind === 'unread' || predecessorId !== null || resumedTokens.size > 0;
}

/** One shard in the terms of a plain election. With a null shard, a gate that is always shut. */
export function summaryOfShard(me: ShardCandidate, state: State, shard: number | null, now: MonoMs): Summary {
  const spell = shard === null ? undefined : state.spells.get(shard);
  const deadline = (spell && deadlineOf(me, state)) ?? null;
  const seat = shard === null ? undefined : tableIn(state)?.owners[shard];
  const owner =
    seat === undefined
      ? undefined
      : liveMembers(me, state, now).find((member) => member.seat === seat)?.entry;
  // Programs compare holder with identity, so no owner of our name is named.
  const other = owner?.identity === me.identity ? undefined : owner;
  const [name, reason]: [StateName, string] =
    spell === undefined
      ? whyShut(me, state, shard, now)
      : spell.drain === null
        ? ['leader', spell.windDownAt === null ? 'holding the shard' : 'winding down for a planned move']
        : ['draining', 'handing the shard over'];
  return {
    lock: state.lock?.name ?? 'auto',
    state: name,
    reason,
    otherHolder: other?.identity ?? null,
    otherHolderAddress: other?.address ?? null,
    otherHolderId: null,
    otherHolderProxy: null,
    token: spell?.token ?? null,
    deadline: spell && deadline ? shownDeadline(deadline, spell) : null,
    heldUntil: deadline,
    failure: state.lock?.reads.failure ?? state.lock?.writes.failure ?? null,
    informed: state.found.kind !== 'unread',
    resuming: isResuming(state),
    fitness: fitnessOf(state),
    priority: 0,
    nextInLine: false,
    frozen: isFrozen(state),
    leaving: state.stoppingSince !== null || isBeingDeleted(state.pod),
  };
}

export function shardsAt(
  { election, identity }: Subject,
  me: ShardCandidate,
  state: State,
  now: Instant,
): ShardsStatus {
  const deadline = deadlineOf(me, state);
  const held: ShardsStatus['held'][number][] = [];
  state.spells.forEach((spell, shard) => {
    const until = deadline && spell.drain === null ? shownDeadline(deadline, spell) : null;
    if (until === null || msLeft(until, now) <= 0) return;
    const validUntil = isoTime(wallDeadline(until, now));
    held.push({ shard, token: String(spell.token), validUntil, validForMs: msLeft(until, now) });
  });
  const members = liveMembers(me, state, now.mono);
  const holders = new Map(
    members.map(({ seat, entry }) => [
      seat,
      { identity: entry.identity, address: entry.address ?? null, shards: new Array<number>() },
    ]),
  );
  tableIn(state)?.owners.forEach((seat, shard) => holders.get(seat)?.shards.push(shard));
  return {
    election,
    identity,
    count: me.shards,
    held: held.sort((a, b) => a.shard - b.shard),
    holders: [...holders.values()],
  };
}
