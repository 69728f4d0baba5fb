// What the machine's state comes to, for those outside it. They get a deadline, never a boolean.
import type { Failure } from '../../failure.ts';
import { currentStamp } from '../../locks/lock.ts';
import type { Instant, MonoMs } from '../../clock.ts';
import type { Fitness } from '../../locks/notes.ts';
import { whyPaused } from './candidacy.ts';
import { fitnessOf, isBeingDeleted } from './pod.ts';
import { preferenceOf } from './rank.ts';
import { shownDeadline } from './spell.ts';
import { isFrozen, lastView } from './turn.ts';
import type { Candidate, LockState, Spell, State } from './types.ts';
import { heldByAnother, storedView, verdictOn } from './verdict.ts';

export const STATES = ['leader', 'follower', 'waiting', 'draining', 'paused', 'unknown'] as const;
export type StateName = (typeof STATES)[number];

export interface Summary {
  readonly lock: string;
  /** `leader` holds only until the deadline: read it through `statusAt`. */
  readonly state: StateName;
  readonly reason: string;
  /** The name on a live record that is not ours. */
  readonly otherHolder: string | null;
  readonly otherHolderAddress: string | null;
  /** The id and the proxy address on that record's stamp (rule 27). */
  readonly otherHolderId: string | null;
  readonly otherHolderProxy: string | null;
  /** All three are set while leading, and while draining, when only holds are protected. */
  readonly token: bigint | null;
  readonly deadline: Instant | null;
  /** For holds. It is later than `deadline` in a wind-down (rule 19). */
  readonly heldUntil: Instant | null;
  readonly failure: Failure | null;
  /** Whether every lock has been read. */
  readonly informed: boolean;
  /** Whether the spell of an earlier process in this pod may yet go on (rule 17). */
  readonly resuming: boolean;
  readonly fitness: Fitness | null;
  readonly priority: number;
  readonly nextInLine: boolean;
  readonly frozen: boolean;
  /** Whether this pod is on its way out. */
  readonly leaving: boolean;
}

function duringSpell({ drain, holds, windDownAt }: Spell): [state: StateName, reason: string] {
  if (drain === null)
    return ['leader', windDownAt === null ? 'holding the lock' : 'winding down for a planned move'];
  return ['draining', `handing over: waiting ${holds > 0 ? 'for holds to close' : 'out the release delay'}`];
}

function outsideSpell(
  me: Candidate,
  state: State,
  now: MonoMs,
  holder: string | null,
): [state: StateName, reason: string] {
  const paused = whyPaused(state, now);
  const mine = state.locks.some((lock) => verdictOn(me, lock) === 'mine');
  if (mine && (state.yielding !== null || paused !== null)) return ['draining', 'releasing the lock'];
  if (paused !== null) return ['paused', paused];
  if (state.lockError !== null) return ['unknown', state.lockError];
  const failure = failureOf(state);
  if (failure !== null) return ['unknown', failure.message];
  if (state.locks.some(({ view }) => view === null)) return ['unknown', 'the lock has not been read yet'];
  if (!mine && holder === null && isFrozen(state))
    return ['follower', 'nobody holds the lock, and the election is frozen'];
  if (holder === me.identity) return ['follower', 'waiting out a record that bears this identity'];
  if (holder !== null) return ['follower', 'another candidate holds the lock'];
  if (!mine) return ['follower', 'nobody holds the lock'];
  return state.locks.some(({ tenure }) => tenure?.phase === 'waiting')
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

function isResuming({ pod, locks, spell, stoppingSince, lockError }: State): boolean {
  if (
    pod === null ||
    pod.news === 'unknown' ||
    isBeingDeleted(pod) ||
    spell !== null ||
    stoppingSince !== null
  )
    return false;
  const unsettled = ({ view, predecessorId, tenure }: LockState): boolean =>
    view === null || predecessorId !== null || (tenure?.resumedToken ?? null) !== null;
  return lockError !== null || locks.some(unsettled);
}

export function summaryOf(me: Candidate, state: State, now: MonoMs): Summary {
  const { spell, locks } = state;
  const held = locks.find((lock) => heldByAnother(me, lock, now));
  const view = held === undefined ? null : storedView(held);
  const holder = view?.record?.holder ?? null;
  const [name, reason] = spell === null ? outsideSpell(me, state, now, holder) : duringSpell(spell);
  // Programs compare holder with identity, so a stranger of our name is not named.
  const named = view !== null && holder !== me.identity;
  const stamp = view && currentStamp(view);
  return {
    lock: locks.map((lock) => lock.name).join('') || 'auto',
    state: name,
    reason,
    otherHolder: named ? holder : null,
    otherHolderAddress: named ? (stamp?.address ?? null) : null,
    otherHolderId: stamp?.id ?? null,
    otherHolderProxy: stamp?.proxy ?? null,
    token: spell?.token ?? null,
    deadline: spell && shownDeadline(spell),
    heldUntil: spell?.deadline ?? null,
    failure: failureOf(state),
    informed: locks.length > 0 && locks.every((lock) => lock.view !== null),
    resuming: isResuming(state),
    fitness: fitnessOf(state),
    priority: preferenceOf(me, state).priority,
    nextInLine: lastView({ state })?.next === me.id,
    frozen: isFrozen(state),
    leaving: state.stoppingSince !== null || isBeingDeleted(state.pod),
  };
}
