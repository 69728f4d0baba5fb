import { lockRules, type Rule } from './locks.ts';
import type { Sidecar } from './sidecar.ts';
import { until, type UntilOptions } from './until.ts';

export interface Shards {
  election: string;
  identity: string;
  count: number;
  held: { shard: number; token: string; validUntil: string; validForMs: number }[];
  holders: { identity: string; address: string | null; shards: number[] }[];
}

/** Who has a shard open, and under which token. */
export interface Owner {
  identity: string;
  token: bigint;
}

/** The documented permissions of a member: `patch`, and no `update`. */
export function memberRules(election: string): Rule[] {
  return lockRules(election, ['leases'], ['get', 'patch', 'create', 'list', 'watch']);
}

export async function shardsOf(member: Sidecar): Promise<Shards> {
  return (await member.get<Shards>('/v1/shards')).json;
}

/** Waits until these members have every shard open, evenly to within one. Returns the owner of each shard. */
export function balanced(members: Sidecar[], options?: UntilOptions): Promise<Owner[]> {
  const check = async () => {
    const all = await Promise.all(members.map(shardsOf));
    const held = all.flatMap(({ identity, held }) => held.map((each) => ({ ...each, identity })));
    const sizes = all.map((each) => each.held.length);
    const complete = new Set(held.map(({ shard }) => shard)).size === all[0].count;
    if (!complete || held.length !== all[0].count || Math.max(...sizes) - Math.min(...sizes) > 1)
      throw new Error(`The last shards were ${JSON.stringify(all)}`);
    return held
      .sort((a, b) => a.shard - b.shard)
      .map(({ identity, token }) => ({ identity, token: BigInt(token) }));
  };
  return until(check, 'an even spread of all shards', options);
}
