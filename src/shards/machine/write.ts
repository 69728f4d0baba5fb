// Decides the next write: take the Lease over, join, resume, change the table, renew, or leave.
import { isWilling } from '../../election/machine/candidacy.ts';
import { renewalPeriodMs } from '../../election/machine/following.ts';
import { dueOrWake, notifyOnce, timeoutMsFor } from '../../election/machine/turn.ts';
import type { FollowedLock } from '../../election/machine/types.ts';
import { expiresAt } from '../../election/machine/verdict.ts';
import { limits } from '../../limits.ts';
import type { Stored } from '../../locks/lock.ts';
import { parseRanges } from '../../ranges.ts';
import { FREE, type Member, type Seat, type Table } from '../table.ts';
import { hasNews } from './entry.ts';
import { promisedUntil } from './gates.ts';
import type { Intent } from './intent.ts';
import { goneAt, isFrozen, isSilent, ownMember, predecessorIn, targetsFor } from './members.ts';
import { patchTable, releaseLease, takeOver } from './patches.ts';
import type { Turn } from './types.ts';

/** Any member could evict or hand out, so they take turns by seat, and few patches collide. */
const CHORE_STAGGER_MS = 30;
const MAX_STAGGERS = 5;

export const TABLE_IS_FULL = `the election has its limit of ${limits.members} members, so this replica stays out until one leaves`;

export function otherCount(theirs: number, ours: number): string {
  return `the members have --shards ${theirs} and this replica has ${ours}, so it stays out until the last of them has left`;
}

/** Rule 24: a shard that we still have open is ours whatever became of the table. */
function withRestored({ state }: Turn, owners: readonly Seat[], seat: Seat): Seat[] {
  return owners.map((owner, shard) => (state.spells.has(shard) && owner === FREE ? seat : owner));
}

/** Gives each free shard to the member that should have it, which then needs only a renewal to open it. */
function handOut(
  turn: Turn,
  owners: readonly Seat[],
  others: readonly Member[],
  seat: Seat,
  unknownPast: boolean,
): readonly Seat[] {
  if (unknownPast || isFrozen(turn.state)) return owners;
  const targets = targetsFor(turn, owners, others, seat);
  return owners.map((owner, shard) => (owner === FREE ? (targets[shard] ?? FREE) : owner));
}

function goneMembers(turn: Turn, table: Table): Member[] {
  const { me, state } = turn;
  if (isFrozen(state)) return [];
  return table.members.filter(
    (member) => member.entry.id !== me.id && dueOrWake(turn, goneAt(me, state, member)),
  );
}

function withoutOwners(owners: readonly Seat[], gone: readonly Member[]): Seat[] {
  return owners.map((owner) => (gone.some(({ seat }) => seat === owner) ? FREE : owner));
}

/** Rule 24: counted from our first sight of this table, by when every write to an earlier one had landed. */
function pastIsUnknown(turn: Turn, table: Table): boolean {
  const { me, state } = turn;
  return table.unknownPast && !dueOrWake(turn, (state.epoch?.seenAt ?? Infinity) + me.newLockWaitMs);
}

function join(turn: Turn, lock: FollowedLock, base: Stored, table: Table): void {
  const evicted = goneMembers(turn, table);
  const others = table.members.filter((member) => !evicted.includes(member));
  let seat = 0;
  while (others.some((member) => member.seat === seat)) seat++;
  if (seat >= limits.members)
    return notifyOnce(turn, lock, { kind: 'kept-out', lock: lock.name, text: TABLE_IS_FULL });
  const { unknownPast } = table;
  const owners = handOut(
    turn,
    withRestored(turn, withoutOwners(table.owners, evicted), seat),
    others,
    seat,
    unknownPast,
  );
  const seats = [...others.map((member) => member.seat), seat].sort((a, b) => a - b);
  turn.state.resumedTokens = new Map();
  patchTable(turn, lock, base, table, {
    seat,
    replaces: null,
    layout: { unknownPast, seats, owners },
    evicted,
  });
}

/** Rule 17: the patch tests the predecessor's entry, so these are its tokens when it lands. */
function resume(turn: Turn, lock: FollowedLock, base: Stored, table: Table, predecessor: Member): void {
  const tokens = Object.entries(predecessor.entry.tokens ?? {});
  turn.state.resumedTokens = new Map(
    tokens.flatMap(([token, ranges]) => parseRanges(ranges).map((shard) => [shard, BigInt(token)] as const)),
  );
  patchTable(turn, lock, base, table, {
    seat: predecessor.seat,
    replaces: predecessor,
    layout: null,
    evicted: [],
  });
}

function choresAreOurs(
  turn: Turn,
  table: Table,
  own: Member,
  gone: readonly Member[],
  needed: boolean,
): boolean {
  const { now, state } = turn;
  state.choresSince = needed ? (state.choresSince ?? now.mono) : null;
  if (state.choresSince === null) return false;
  const ahead = table.members.filter(
    (member) => member.seat < own.seat && !gone.includes(member) && !isSilent(turn, member),
  );
  return dueOrWake(turn, state.choresSince + Math.min(ahead.length, MAX_STAGGERS) * CHORE_STAGGER_MS);
}

/** Returns whether it has sent a patch. */
function changeTable(
  turn: Turn,
  lock: FollowedLock,
  base: Stored,
  table: Table,
  own: Member,
  intent: Intent,
): boolean {
  const { state } = turn;
  const givenUp = new Set(intent.toGiveUp.filter((shard) => dueOrWake(turn, promisedUntil(state, shard))));
  const leaves =
    state.stoppingSince !== null && state.spells.size === 0 && givenUp.size === intent.toGiveUp.length;
  const evicted = goneMembers(turn, table);
  const unknownPast = pastIsUnknown(turn, table);
  const chores = evicted.length > 0 || intent.freeIsWanted || unknownPast !== table.unknownPast;
  if (!choresAreOurs(turn, table, own, evicted, chores) && givenUp.size === 0 && !leaves) return false;

  if (givenUp.size > 0) state.resumedTokens = new Map();
  const others = table.members.filter((member) => member !== own && !evicted.includes(member));
  // Rule 24: a release would vouch for a past that nobody has waited out.
  if (leaves && others.length === 0 && !unknownPast) {
    releaseLease(turn, lock, base);
    return true;
  }
  const kept = withoutOwners(table.owners, evicted).map((owner, shard) =>
    givenUp.has(shard) ? FREE : owner,
  );
  const owners = handOut(turn, kept, others, own.seat, unknownPast);
  const seats = table.members
    .filter((member) => others.includes(member) || (member === own && !leaves))
    .map(({ seat }) => seat);
  patchTable(turn, lock, base, table, {
    seat: own.seat,
    replaces: own,
    layout: { unknownPast, seats, owners },
    evicted,
  });
  return true;
}

function writeAsMember(
  turn: Turn,
  lock: FollowedLock,
  base: Stored,
  table: Table,
  own: Member,
  intent: Intent,
): void {
  const { state } = turn;
  const { lastWrite } = state;
  const periodIsOver =
    lastWrite === null || dueOrWake(turn, lastWrite.sent.mono + renewalPeriodMs(turn, lock));
  // A change of the table can conflict again and again, and a renewal alone cannot.
  const renewalFirst = periodIsOver && lock.writes.attempts > 0 && state.spells.size > 0;
  if (!renewalFirst && changeTable(turn, lock, base, table, own, intent)) return;
  const asked = (lastWrite?.entry.counter ?? 0) < state.renewFrom;
  if (periodIsOver || asked || intent.toOpen.length > 0 || hasNews(turn, own.entry)) {
    patchTable(turn, lock, base, table, { seat: own.seat, replaces: own, layout: null, evicted: [] });
  }
}

/** `intent` is null unless the table has our entry. */
export function write(turn: Turn, lock: FollowedLock, intent: Intent | null): void {
  const { me, now, state } = turn;
  const { found } = state;
  const { view } = lock;
  const own = found.kind === 'table' ? ownMember(me, found.table) : null;
  if (view === null || (own === null && state.spells.size === 0 && !isWilling(state, now.mono))) return;

  if (view.kind === 'missing') {
    // Rule 2: a create can land late, so it carries no table.
    const stamp = { id: me.id, transitions: 0, counter: state.counter++, address: null };
    state.pending = { purpose: 'create', sentAt: now.mono, view };
    turn.effects.push({
      type: 'create',
      lock: lock.name,
      stamp,
      timeoutMs: timeoutMsFor(me, lock.writes, lock.tookMs.writes),
    });
  } else if (found.kind === 'table') {
    const predecessor = predecessorIn(state, found.table);
    if (own !== null && intent !== null) writeAsMember(turn, lock, view, found.table, own, intent);
    else if (predecessor !== null) resume(turn, lock, view, found.table, predecessor);
    else join(turn, lock, view, found.table);
  } else {
    if (found.kind === 'held' && found.shards !== null) {
      notifyOnce(turn, lock, {
        kind: 'kept-out',
        lock: lock.name,
        text: otherCount(found.shards, me.shards),
      });
    }
    const barred = isFrozen(state) && state.spells.size === 0;
    if (barred || (found.kind === 'held' && !dueOrWake(turn, expiresAt(me, lock)))) return;
    const unknownPast = found.kind === 'unknown-past';
    const restored = withRestored(
      turn,
      Array.from({ length: me.shards }, () => FREE),
      0,
    );
    takeOver(turn, lock, view, handOut(turn, restored, [], 0, unknownPast), unknownPast);
  }
}
