// What the outputs are told. They get a deadline, never a boolean.
import type { Failure } from '../failure.ts';
import { currentStamp } from '../locks/lock.ts';
import type { Instant, MonoMs } from '../clock.ts';
import type { Candidate, Spell, State } from './machine/types.ts';
import { heldByAnother, storedView, verdictOn } from './machine/verdict.ts';

export const STATES = ['leader', 'follower', 'waiting', 'draining', 'paused', 'unknown'] as const;
export type StateName = (typeof STATES)[number];

export interface Standing {
  readonly lock: string;
  /** `leader` holds only until the deadline: read it through `statusAt`. */
  readonly state: StateName;
  readonly reason: string;
  /** Another's name on a live record. */
  readonly rival: string | null;
  readonly rivalAddress: string | null;
  /** Both are set while leading, and while draining, when only holds are protected. */
  readonly token: bigint | null;
  readonly deadline: Instant | null;
  readonly failure: Failure | null;
  /** Whether every lock has been read. */
  readonly informed: boolean;
}

type Situation = readonly [StateName, string];

function duringSpell({ drain, holds }: Spell): Situation {
  if (drain === null) return ['leader', 'holding the lock'];
  return ['draining', `handing over: waiting ${holds > 0 ? 'for holds to close' : 'out the release delay'}`];
}

function whyPaused(state: State, now: MonoMs): string | null {
  if (state.stoppingSince !== null) return 'stopping';
  if (state.paused) return 'paused by request';
  if (!state.appHealthy) return 'the app is not healthy';
  const coolingDown = now < state.cooldownUntil || (state.yielding?.cooldownMs ?? 0) > 0;
  return coolingDown ? 'cooling down after stepping down' : null;
}

function outsideSpell(me: Candidate, state: State, now: MonoMs, holder: string | null): Situation {
  const paused = whyPaused(state, now);
  const mine = state.locks.some((lock) => verdictOn(me, lock) === 'mine');
  if (mine && (state.yielding !== null || paused !== null)) return ['draining', 'releasing the lock'];
  if (paused !== null) return ['paused', paused];
  if (state.obstacle !== null) return ['unknown', state.obstacle];
  const failure = failureOf(state);
  if (failure !== null) return ['unknown', failure.message];
  if (state.locks.some(({ view }) => view === null)) return ['unknown', 'the lock has not been read yet'];
  if (holder === me.identity) return ['follower', 'waiting out a record that bears this identity'];
  if (holder !== null) return ['follower', 'another candidate holds the lock'];
  if (!mine) return ['follower', 'nobody holds the lock'];
  return state.locks.some(({ tenure }) => tenure !== null && tenure.waitMs > 0 && now < tenure.clearAt)
    ? ['waiting', 'claimed a lock with an unknown past: waiting out any earlier leader']
    : ['waiting', 'claimed the lock: the gate opens with the next write'];
}

function failureOf(state: State): Failure | null {
  for (const { reads, writes } of state.locks) {
    const failure = reads.failure ?? writes.failure;
    if (failure !== null) return failure;
  }
  return null;
}

export function standingOf(me: Candidate, state: State, now: MonoMs): Standing {
  const { spell, locks } = state;
  const held = locks.find((lock) => heldByAnother(me, lock, now));
  const view = held === undefined ? null : storedView(held);
  const holder = view?.record?.holder ?? null;
  const [name, reason] = spell === null ? outsideSpell(me, state, now, holder) : duringSpell(spell);
  // Programs compare holder with identity, so a stranger of our name is not named.
  const named = view !== null && holder !== me.identity;
  return {
    lock: locks.map((lock) => lock.name).join('') || 'auto',
    state: name,
    reason,
    rival: named ? holder : null,
    rivalAddress: named ? (currentStamp(view)?.address ?? null) : null,
    token: spell?.token ?? null,
    deadline: spell?.deadline ?? null,
    failure: failureOf(state),
    informed: locks.length > 0 && locks.every((lock) => lock.view !== null),
  };
}

export function sameStanding(a: Standing, b: Standing): boolean {
  return (
    a.lock === b.lock &&
    a.state === b.state &&
    a.reason === b.reason &&
    a.rival === b.rival &&
    a.rivalAddress === b.rivalAddress &&
    a.token === b.token &&
    a.deadline?.mono === b.deadline?.mono &&
    a.failure === b.failure &&
    a.informed === b.informed
  );
}
