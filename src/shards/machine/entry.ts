// What we say of ourselves with each write.
import { mayOffer, reportOf } from '../../election/machine/pod.ts';
import { formatRanges } from '../../ranges.ts';
import type { Entry } from '../table.ts';
import { ownStance, tableIn } from './members.ts';
import type { Turn } from './types.ts';

/** Rule 17: only the shards whose gate is open. */
function openTokens({ state }: Turn): Entry['tokens'] {
  const byToken = new Map<bigint, number[]>();
  for (const [shard, { token, drain }] of state.spells) {
    if (drain !== null) continue;
    const shards = byToken.get(token) ?? [];
    shards.push(shard);
    byToken.set(token, shards);
  }
  if (byToken.size === 0) return undefined;
  return Object.fromEntries([...byToken].map(([token, shards]) => [String(token), formatRanges(shards)]));
}

function watchedIds({ state }: Turn): string[] | undefined {
  if (state.watchedPods.length === 0) return undefined;
  const watched = state.watchedPods.filter(({ watch }) => watch === 'on').map(({ ref }) => ref.uid);
  const entries = tableIn(state)?.members.map(({ entry }) => entry) ?? [];
  return entries.filter(({ pod }) => pod !== undefined && watched.includes(pod.uid)).map(({ id }) => id);
}

export function nextEntry(turn: Turn): Entry {
  const { me, now, state } = turn;
  const pod = reportOf(state.pod) && state.pod;
  return {
    id: me.id,
    identity: me.identity,
    counter: state.counter++,
    // Rule 17: a predecessor may have had longer timings.
    durationSeconds: Math.ceil(Math.max(me.leaseDurationMs, state.inheritedUntil - now.mono) / 1000),
    retryPeriodMs: me.retryPeriodMs,
    address: me.address ?? undefined,
    ...ownStance(turn),
    watches: watchedIds(turn),
    pod: pod?.ref,
    listen: pod?.listen,
    freeOnceStopped: (mayOffer(pod) && now.mono >= state.offerFrom) || undefined,
    tokens: pod === null ? undefined : openTokens(turn),
  };
}

/** Whether the others should hear from us before the next renewal. */
export function hasNews(turn: Turn, stored: Entry): boolean {
  const { takes, unfit, leaving } = ownStance(turn);
  const watchesDiffer = watchedIds(turn)?.some((id) => !stored.watches?.includes(id)) ?? false;
  return takes !== stored.takes || unfit !== stored.unfit || leaving !== stored.leaving || watchesDiffer;
}
