// Who held which shard and when, by the sidecars' own events. A plain election is one shard.
import { EventStream, type ServerEvent } from '../test/harness/index.ts';
import type { Server } from './stage.ts';

/** Times are `Date.now()`. */
export interface Spell {
  owner: Server;
  token: bigint;
  /** When its first event arrived. */
  from: number;
  /** The end of its last promise. */
  until: number;
}

export interface Move {
  before: Spell;
  after: Spell;
}

interface Held {
  shard: number;
  token: string;
  validUntil: string;
}

export class Spells {
  readonly #latest = new Map<number, Spell>();
  readonly #faults: string[] = [];
  readonly #waived = new Set<Server>();
  #moves: Move[] = [];

  /** The stream ends with the process. */
  async watch(owner: Server): Promise<EventStream> {
    const stream = await EventStream.open(new URL('/v1/events', owner.gate).href);
    const take = ({ event, data, at }: ServerEvent) => {
      if (event === 'shards') for (const held of data.held) this.#note(owner, held, at);
      else if (data.isLeader && !owner.flags.shards) this.#note(owner, { ...data, shard: 0 }, at);
    };
    stream.events.forEach(take);
    return stream.on('event', take);
  }

  /** How many shards have a valid promise of this process. */
  heldBy(server: Server): number {
    return [...this.#latest.values()].filter(({ owner, until }) => owner === server && until > Date.now())
      .length;
  }

  /** The moves since the last call. Throws if two promises have overlapped, or a token has not risen. */
  takeMoves(): Move[] {
    if (this.#faults.length > 0) throw new Error(this.#faults.slice(0, 10).join('\n'));
    const moves = this.#moves;
    this.#moves = [];
    return moves;
  }

  /** For a process that is about to be stopped with `--release-delay=0s`. */
  waive(server: Server): void {
    this.#waived.add(server);
    for (const spell of this.#latest.values()) if (spell.owner === server) spell.until = Date.now();
  }

  #note(owner: Server, { shard, token, validUntil }: Held, from: number): void {
    const after = { owner, token: BigInt(token), from, until: Date.parse(validUntil) };
    const before = this.#latest.get(shard);
    if (before?.owner === owner && before.token === after.token) {
      if (!this.#waived.has(owner)) before.until = Math.max(before.until, after.until);
      return;
    }
    this.#latest.set(shard, after);
    if (!before) return;
    this.#moves.push({ before, after });
    if (after.token <= before.token)
      this.#faults.push(`Shard ${shard}: token ${token} followed ${before.token}`);
    if (before.owner !== owner && from < before.until)
      this.#faults.push(`Shard ${shard}: two promises overlapped for ${before.until - from} ms`);
  }
}

/** The longest time for which one of these shards had no valid promise. */
export const longestGapMs = (moves: Move[]) =>
  Math.max(...moves.map(({ before, after }) => after.from - before.until));
