// The three shapes of a write: take the Lease over, change our part of it, release it (rules 22 and 25).
import { timeoutMsFor } from '../../election/machine/turn.ts';
import type { FollowedLock } from '../../election/machine/types.ts';
import { limits } from '../../limits.ts';
import { type Stamp, storableTransitions, type Stored } from '../../locks/lock.ts';
import { SHARDS_HOLDER } from '../../locks/notes.ts';
import type { Patch } from '../../locks/patch.ts';
import {
  type Entry,
  entryAnnotation,
  formatTable,
  type Layout,
  type Member,
  type Seat,
  type Table,
  TABLE_ANNOTATION,
} from '../table.ts';
import { nextEntry } from './entry.ts';
import type { Turn } from './types.ts';

const NO_ENTRIES: Patch['annotations'] = Object.fromEntries(
  Array.from({ length: limits.members }, (_, seat) => [entryAnnotation(seat), null]),
);

function send(
  { me, now, state, effects }: Turn,
  lock: FollowedLock,
  patch: Patch,
  entry: Entry | null,
): void {
  state.pending = { purpose: 'patch', sentAt: now.mono, sent: now, view: patch.base, entry };
  effects.push({
    type: 'patch',
    lock: lock.name,
    patch,
    timeoutMs: timeoutMsFor(me, lock.writes, lock.tookMs.writes),
  });
}

/** It also lets everybody tell a true release from a false one (rule 5). */
function stampOf({ me, state }: Turn, transitions: number): Stamp {
  return { id: me.id, holder: SHARDS_HOLDER, transitions, counter: state.counter, address: null };
}

/** Rule 6: should we all die while waiting, whoever waits out the record has served the wait too. */
function secondsToCover({ me }: Turn, unknownPast: boolean): number {
  return Math.ceil(Math.max(me.leaseDurationMs, unknownPast ? me.newLockWaitMs : 0) / 1000);
}

/** Makes a new table, with ourselves at seat 0. The entries of the old one go, so that their renewals fail. */
export function takeOver(
  turn: Turn,
  lock: FollowedLock,
  base: Stored,
  owners: readonly Seat[],
  unknownPast: boolean,
): void {
  const { me, now, state } = turn;
  const entry = nextEntry(turn);
  const epoch = `${me.id}-${entry.counter}`;
  const transitions = base.record === null ? 0 : storableTransitions(base.record.transitions + 1);
  const durationSeconds = secondsToCover(turn, unknownPast);
  const record = {
    holder: SHARDS_HOLDER,
    durationSeconds,
    acquiredAt: now.wall,
    renewedAt: now.wall,
    transitions,
  };
  const stamp = stampOf(turn, transitions);
  const change = { record, stamp, next: null, bid: null, transfer: null, handover: null };
  const table = formatTable({ epoch, revision: 1, unknownPast, seats: [0], owners });
  const annotations = {
    ...NO_ENTRIES,
    [TABLE_ANNOTATION]: table,
    [entryAnnotation(0)]: JSON.stringify(entry),
  };
  state.resumedTokens = new Map();
  send(turn, lock, { kind: 'whole', base, change, annotations }, entry);
}

export function releaseLease(turn: Turn, lock: FollowedLock, base: Stored): void {
  const { wall } = turn.now;
  const transitions = base.record?.transitions ?? 0;
  const record = { holder: '', durationSeconds: 1, acquiredAt: wall, renewedAt: wall, transitions };
  const annotations = { ...NO_ENTRIES, [TABLE_ANNOTATION]: null };
  send(turn, lock, { kind: 'whole', base, change: { record, stamp: null }, annotations }, null);
}

export interface Edit {
  readonly seat: Seat;
  /** The entry at that seat now, which the patch tests. Null for a member that joins. */
  readonly replaces: Member | null;
  /** Null for a mere renewal. If it lacks our seat, our entry is removed. */
  readonly layout: Pick<Layout, 'unknownPast' | 'seats' | 'owners'> | null;
  readonly evicted: readonly Member[];
}

export function patchTable(
  turn: Turn,
  lock: FollowedLock,
  base: Stored,
  table: Table,
  { seat, replaces, layout, evicted }: Edit,
): void {
  const expected: Record<string, string> = {};
  const annotations: Record<string, string | null> = {};
  // Rule 23: each entry is tested as it was waited out, so a renewal that came first saves it.
  for (const member of evicted) {
    expected[entryAnnotation(member.seat)] = member.text;
    annotations[entryAnnotation(member.seat)] = null;
  }
  if (replaces !== null) expected[entryAnnotation(seat)] = replaces.text;
  if (layout !== null) {
    expected[TABLE_ANNOTATION] = table.text;
    annotations[TABLE_ANNOTATION] = formatTable({
      ...layout,
      epoch: table.epoch,
      revision: table.revision + 1,
    });
  }
  const entry = layout === null || layout.seats.includes(seat) ? nextEntry(turn) : null;
  annotations[entryAnnotation(seat)] = entry && JSON.stringify(entry);
  const durationSeconds = Math.max(
    base.record?.durationSeconds ?? 0,
    secondsToCover(turn, table.unknownPast),
  );
  const renewedAt = turn.now.wall;
  // Two members' clocks can give the same time, so the stamp makes each write a change to a follower (rule 4).
  const stamp = stampOf(turn, base.record?.transitions ?? 0);
  send(turn, lock, { kind: 'part', base, expected, annotations, renewedAt, durationSeconds, stamp }, entry);
}
