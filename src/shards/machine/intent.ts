// What this member means to do with the shards that the table gives it.
import { isWilling } from '../../election/machine/candidacy.ts';
import { FREE, type Member, type Table } from '../table.ts';
import { isFrozen, targetsFor } from './members.ts';
import type { Turn } from './types.ts';

export interface Intent {
  /** Ours, and another member should have them. */
  readonly surplus: ReadonlySet<number>;
  /** Ours with no spell: these are to be opened, and those to be given up. */
  readonly toOpen: readonly number[];
  readonly toGiveUp: readonly number[];
  /** Whether a free shard has a taker. */
  readonly freeIsWanted: boolean;
}

export function intentFor(turn: Turn, table: Table, own: Member): Intent {
  const { me, now, state } = turn;
  const { owners } = table;
  // Rules 21 and 24: no shard goes to anybody meanwhile.
  const standstill = isFrozen(state) || table.unknownPast;
  const others = table.members.filter((member) => member !== own);
  const targets = standstill ? owners : targetsFor(turn, owners, others, own.seat);
  const room = isWilling(state, now.mono) ? me.maxShards - state.spells.size : 0;

  const [surplus, toOpen, toGiveUp] = [new Set<number>(), new Array<number>(), new Array<number>()];
  let freeIsWanted = false;
  targets.forEach((target, shard) => {
    if (owners[shard] === FREE && target !== FREE) freeIsWanted = true;
    if (owners[shard] !== own.seat) return;
    if (target !== own.seat && target !== FREE) surplus.add(shard);
    if (state.spells.has(shard)) return;
    // A shard that cannot be given up yet may as well be served, and be wound down.
    const stays = !surplus.has(shard) || now.mono < state.inheritedUntil;
    (stays && toOpen.length < room ? toOpen : toGiveUp).push(shard);
  });
  return { surplus, toOpen, toGiveUp, freeIsWanted };
}
