// What an observer can tell about a lock. Like a candidate, it trusts only its own clock (rule 4).
import type { MonoMs } from '../clock.ts';
import { isRelease } from '../election/machine/verdict.ts';
import { FALLBACK_DURATION_MS } from '../election/observer.ts';
import type { Failure } from '../failure.ts';
import { currentStamp, type LockName, type Snapshot, type Stored } from '../locks/lock.ts';
import { conditionOfMember, type MemberCondition, type MemberSighting, membersIn } from './members.ts';

export type LockCondition =
  | 'renewing'
  /** It names a holder, and has neither changed nor run out since we began to look. */
  | 'unconfirmed'
  | 'expired'
  | 'released'
  /** Blanked, falsely released or not a record at all (rule 6). */
  | 'damaged'
  | 'no-record'
  | 'absent'
  | 'forbidden'
  | 'unreadable';

export interface Sighting {
  readonly name: LockName;
  readonly view: Snapshot | null;
  /** Why the last read failed. */
  readonly failure: Failure | null;
  /** When we first saw this record, and this holder. */
  readonly changedAt: MonoMs;
  readonly holderSeenAt: MonoMs;
  /** Whether we saw the record take the place of another. */
  readonly sawChange: boolean;
  /** When the last answered read was sent. */
  readonly readAt: MonoMs;
  /** Empty unless the election has shards. */
  readonly members: readonly MemberSighting[];
}

export function unseen(name: LockName): Sighting {
  return {
    name,
    view: null,
    failure: null,
    changedAt: 0,
    holderSeenAt: 0,
    sawChange: false,
    readAt: 0,
    members: [],
  };
}

export function storedOf({ view, failure }: Sighting): Stored | null {
  return failure === null && view?.kind === 'stored' ? view : null;
}

/** As against an object that merely has the election's name. */
export function isLock({ record, garbage, stamp }: Stored): boolean {
  return record !== null || garbage !== null || stamp !== null;
}

export function holderOf(sighting: Sighting): string | null {
  return storedOf(sighting)?.record?.holder || null;
}

/** The id of the leasehold process that wrote the record. Null for any other elector. */
export function processOf(sighting: Sighting): string | null {
  const stored = storedOf(sighting);
  return (stored && currentStamp(stored)?.id) ?? null;
}

/** Rule 3: two processes can bear one name. */
export function sameHolder(a: Sighting, b: Sighting): boolean {
  const [first, second] = [processOf(a), processOf(b)];
  return holderOf(a) === holderOf(b) && (first === null || second === null || first === second);
}

export function withSnapshot(before: Sighting, view: Snapshot, now: MonoMs): Sighting {
  const fingerprint = (of: Snapshot | null): string | null => (of?.kind === 'stored' ? of.fingerprint : null);
  // A change that fell into an outage may be long past.
  const sawChange = before.view !== null && before.failure === null;
  const after = { ...before, view, failure: null, members: membersIn(view, before.members, sawChange, now) };
  if (before.view !== null && fingerprint(view) === fingerprint(before.view)) return after;
  return {
    ...after,
    changedAt: now,
    holderSeenAt: sameHolder(before, after) ? before.holderSeenAt : now,
    sawChange,
  };
}

export function durationMsOf(sighting: Sighting): number {
  return (storedOf(sighting)?.record?.durationSeconds ?? 0) * 1000 || FALLBACK_DURATION_MS;
}

export function expiryOf(sighting: Sighting): MonoMs {
  return sighting.changedAt + durationMsOf(sighting);
}

/** A hint for people, and no more: it compares the holder's clock with ours. */
export function looksOverdue(sighting: Sighting): boolean {
  const renewedAt = storedOf(sighting)?.record?.renewedAt ?? null;
  return renewedAt !== null && Date.now() - renewedAt > durationMsOf(sighting);
}

/** The lock that has the notes: the last of those in use. Another may be left over from a migration. */
export function lastLock<T extends Sighting>(sightings: readonly T[]): T | undefined {
  const locks = sightings.filter(
    ({ view, failure }) => failure === null && view?.kind === 'stored' && isLock(view),
  );
  // A release lasts a second, so a multi lock's Lease counts in mid-handover too.
  return locks.findLast((each) => each.sawChange || !looksOverdue(each)) ?? locks.at(-1);
}

/** Rule 21: a mark on any of its locks stops a sidecar. */
export function isFrozen(sightings: readonly Sighting[]): boolean {
  return sightings.some((each) => (storedOf(each)?.frozen ?? null) !== null);
}

export function conditionOf(sighting: Sighting): LockCondition {
  const { view, failure } = sighting;
  if (failure !== null || view === null) return failure?.kind === 'forbidden' ? 'forbidden' : 'unreadable';
  if (view.kind === 'missing') return 'absent';
  if (view.record === null) return view.garbage === null ? 'no-record' : 'damaged';
  if (view.record.holder === '') return isRelease(view) ? 'released' : 'damaged';
  // Rule 13: only a fresh read shows that a record has run out, since a watch can fall silent.
  if (sighting.readAt >= expiryOf(sighting)) return 'expired';
  return sighting.sawChange ? 'renewing' : 'unconfirmed';
}

export function memberConditions({
  members,
  readAt,
  changedAt,
}: Sighting): [MemberSighting, MemberCondition][] {
  // Another member's renewal shows that the watch is not silent.
  return members.map((member) => [member, conditionOfMember(member, Math.max(readAt, changedAt))]);
}

/** Whether a candidate would have to stay out. */
export function isHeld(sighting: Sighting): boolean {
  return ['renewing', 'unconfirmed'].includes(conditionOf(sighting));
}

function rivals(sightings: readonly Sighting[]): (readonly [Sighting, Sighting])[] {
  const held = sightings.filter(isHeld);
  return held.flatMap((a, index) =>
    held.slice(index + 1).flatMap((b) => (sameHolder(a, b) ? [] : [[a, b] as const])),
  );
}

/** The halves of a multi lock differ for a moment in every handover, so both holders must go on renewing. */
function bothRenew([a, b]: readonly [Sighting, Sighting]): boolean {
  const differSince = Math.max(a.holderSeenAt, b.holderSeenAt);
  return [a, b].every(({ sawChange, changedAt }) => sawChange && changedAt > differSince);
}

/** The locks that have different live holders. */
export function splitLocks(sightings: readonly Sighting[]): Sighting[] {
  return [...new Set(rivals(sightings).filter(bothRenew).flat())];
}

/** Whether looking for longer could not change the answer. */
export function isSettled(sightings: readonly Sighting[]): boolean {
  const conditions = [
    ...sightings.map(conditionOf),
    ...sightings.flatMap(memberConditions).map(([, each]) => each),
  ];
  return !conditions.includes('unconfirmed') && rivals(sightings).every(bothRenew);
}
