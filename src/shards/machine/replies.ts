// What the answer to the request in flight means: rules 1, 7 and 23.
import { after, msLeft } from '../../clock.ts';
import {
  countConflict,
  countFailure,
  countRead,
  countWrite,
  DID_NOT_STICK,
  isNewer,
} from '../../election/machine/following.ts';
import { noticeRollback } from '../../election/machine/rollback.ts';
import { STALE } from '../../election/machine/turn.ts';
import type { FollowedLock } from '../../election/machine/types.ts';
import { expectFromWatch } from '../../election/machine/watching.ts';
import type { ReadOutcome, Snapshot, Stored, WriteOutcome } from '../../locks/lock.ts';
import { type Table, tableOf } from '../table.ts';
import { endSpells, openGates } from './gates.ts';
import { intentFor } from './intent.ts';
import { awaitTheOthers, ownMember, tableIn } from './members.ts';
import { lookForPredecessor, observe } from './observe.ts';
import type { Pending, Turn } from './types.ts';

function learn(turn: Turn, lock: FollowedLock, snapshot: Snapshot): void {
  expectFromWatch(turn, lock, snapshot);
  observe(turn, lock, snapshot);
}

function onRead(turn: Turn, lock: FollowedLock, read: Pending, snapshot: Snapshot): void {
  const overtaken = lock.view !== read.view;
  if (!overtaken) noticeRollback(turn, lock, snapshot);
  if (!overtaken || isNewer(lock, snapshot)) learn(turn, lock, snapshot);
  if (read.view === null) lookForPredecessor(turn);
  if ((lock.reads.failure ?? lock.writes.failure) !== null && turn.state.spells.size === 0)
    awaitTheOthers(turn);
  countRead(turn, lock, read.sentAt);
}

/** `written` is the table as our write left it. A shard that it gives us stays ours until our entry is removed. */
function acknowledge(
  turn: Turn,
  pending: Pending & { purpose: 'patch' },
  written: Table,
  version: bigint,
): void {
  const { me, now, state } = turn;
  const { entry, sent } = pending;
  const table = tableIn(state);
  const own = ownMember(me, table);
  // A watch may already have shown that the entry did not last.
  if (entry === null || table === null || own?.entry.counter !== entry.counter) return;
  endSpells(turn, 'lost', (shard) => written.owners[shard] !== own.seat);
  state.lastWrite = { entry, sent };
  if (entry.counter < state.opensFrom || msLeft(after(sent, me.renewDeadlineMs), now) <= 0) return;
  const shards = intentFor(turn, table, own).toOpen.filter((shard) => written.owners[shard] === own.seat);
  openGates(turn, shards, version);
  state.resumedTokens = new Map();
}

function onWritten(turn: Turn, lock: FollowedLock, pending: Pending, stored: Stored): void {
  const { me, state } = turn;
  if (isNewer(lock, stored)) learn(turn, lock, stored);
  if (pending.purpose !== 'patch' || pending.entry === null) return countWrite(turn, lock, pending.sentAt);
  const written = tableOf(stored, tableIn(state));
  if (
    written === null ||
    'damage' in written ||
    ownMember(me, written)?.entry.counter !== pending.entry.counter
  ) {
    return countFailure(turn, lock, 'writes', DID_NOT_STICK, state.spells.size > 0);
  }
  countWrite(turn, lock, pending.sentAt);
  acknowledge(turn, pending, written, stored.version);
}

export function onReply(turn: Turn, lock: FollowedLock, outcome: ReadOutcome | WriteOutcome): void {
  const { state } = turn;
  const { pending } = state;
  if (pending === null) throw new Error('a reply came with no request in flight');
  state.pending = null;
  const leading = state.spells.size > 0;
  if (outcome.kind === 'failed') {
    countFailure(turn, lock, pending.purpose === 'read' ? 'reads' : 'writes', outcome.failure, leading);
  } else if (outcome.kind === 'conflict') {
    // Other members' renewals change the view all the time, so a newer one need not show the cause.
    lock.freshness = STALE;
    countConflict(turn, lock, leading);
  } else if (pending.purpose === 'read') {
    onRead(turn, lock, pending, outcome);
  } else if (outcome.kind === 'stored') {
    onWritten(turn, lock, pending, outcome);
  }
}
