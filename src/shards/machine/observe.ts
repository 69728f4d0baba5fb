// Takes in a newer state of the Lease, from a reply or a watch.
import { takeIn } from '../../election/machine/following.ts';
import { isPredecessor } from '../../election/machine/pod.ts';
import { notify } from '../../election/machine/turn.ts';
import type { FollowedLock } from '../../election/machine/types.ts';
import { isRelease } from '../../election/machine/verdict.ts';
import type { Snapshot } from '../../locks/lock.ts';
import { FREE, type Table, tableOf } from '../table.ts';
import { endSpells } from './gates.ts';
import { ownMember, tableIn } from './members.ts';
import type { Found, Turn } from './types.ts';

/**
 * Rule 24. A patch tests no version, so a restore from a backup need not show in one. But the table's revision and
 * our own entry's counter only ever rise.
 */
function hasGoneBack({ me, state }: Turn, table: Table): boolean {
  const { epoch, lastWrite } = state;
  const counter = ownMember(me, table)?.entry.counter ?? Infinity;
  if (counter < (lastWrite?.entry.counter ?? 0)) return true;
  return epoch?.id === table.epoch && table.revision <= epoch.revision && table.text !== epoch.text;
}

function damaged(turn: Turn, lock: FollowedLock, text: string): Found {
  if (turn.state.found.kind !== 'unknown-past') notify(turn, { kind: 'bad-table', lock: lock.name, text });
  return { kind: 'unknown-past' };
}

function classify(turn: Turn, lock: FollowedLock, snapshot: Snapshot): Found {
  const { me, now, state } = turn;
  if (snapshot.kind === 'missing') return { kind: 'missing' };
  const table = tableOf(snapshot, tableIn(state));
  if (table === null) {
    if (snapshot.record?.holder) return { kind: 'held', shards: null };
    return { kind: isRelease(snapshot) && lock.restoredCopy === null ? 'released' : 'unknown-past' };
  }
  if ('damage' in table) return damaged(turn, lock, table.damage);
  if (table.owners.length !== me.shards) return { kind: 'held', shards: table.owners.length };
  // A table from a backup may show as free what has been given out since, until those promises have ended.
  if (lock.restoredCopy !== null || hasGoneBack(turn, table))
    state.doubt = { epoch: table.epoch, until: now.mono + me.newLockWaitMs };
  if (table.epoch === state.doubt?.epoch && now.mono <= state.doubt.until)
    return damaged(turn, lock, 'it has gone back to an earlier state');
  return { kind: 'table', table };
}

/** Rule 24: whether our open shards may go into this table, which does not have our entry. */
export function mayRestoreInto({ state }: Turn, table: Table): boolean {
  return table.unknownPast && table.epoch !== state.joinedEpoch;
}

function observeTable(turn: Turn, table: Table, before: Table | null): void {
  const { me, now, state } = turn;
  const heardAt = { ...state.heardAt };
  for (const member of table.members) if (!before?.members.includes(member)) heardAt[member.seat] = now.mono;
  state.heardAt = heardAt;
  const seenAt = state.epoch?.id === table.epoch ? state.epoch.seenAt : now.mono;
  state.epoch = { id: table.epoch, seenAt, revision: table.revision, text: table.text };
  if (!table.members.some(({ entry }) => entry.id === state.predecessorId)) state.predecessorId = null;

  const own = ownMember(me, table);
  if (own !== null) state.joinedEpoch = table.epoch;
  const keeps = own?.seat ?? (mayRestoreInto(turn, table) ? FREE : null);
  endSpells(turn, 'lost', (shard) => table.owners[shard] !== keeps);
}

export function observe(turn: Turn, lock: FollowedLock, snapshot: Snapshot): void {
  const { state } = turn;
  const before = tableIn(state);
  takeIn(turn, lock, snapshot);
  const found = classify(turn, lock, snapshot);
  state.found = found;
  if (found.kind === 'table') return observeTable(turn, found.table, before);
  state.predecessorId = null;
  // Rule 1: somebody else has held the Lease since our last write.
  if (found.kind === 'held' || found.kind === 'released') endSpells(turn, 'lost');
}

/** Rule 17: only the first read counts. */
export function lookForPredecessor({ me, now, state }: Turn): void {
  const entries = tableIn(state)?.members.map(({ entry }) => entry);
  const entry = entries?.find((each) => each.identity === me.identity && isPredecessor(state.pod, each));
  if (entry === undefined) return;
  state.predecessorId = entry.id;
  state.inheritedUntil = now.mono + entry.durationSeconds * 1000;
  if (!entry.freeOnceStopped) state.offerFrom = state.inheritedUntil;
}
