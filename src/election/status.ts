import { type Instant, isoTime, msLeft, wallDeadline } from '../clock.ts';
import type { Fitness } from '../locks/notes.ts';
import type { Summary, StateName } from './machine/summary.ts';

/** Who is speaking. */
export interface Subject {
  readonly election: string;
  readonly namespace: string;
  readonly identity: string;
  readonly address: string | null;
}

/** The document that apps read. */
export interface Status {
  readonly election: string;
  readonly namespace: string;
  readonly lock: string;
  readonly identity: string;
  readonly isLeader: boolean;
  readonly state: StateName;
  readonly reason: string;
  readonly fitness: Fitness | null;
  readonly holder: string | null;
  readonly holderAddress: string | null;
  readonly token: string | null;
  readonly validUntil: string | null;
  readonly validForMs: number | null;
  /** Only with `--shards`: the shard that was asked about, else the slot that is held. */
  readonly shard?: number | null;
}

/** The document that the app of a sharded election reads. */
export interface ShardsStatus {
  readonly election: string;
  readonly identity: string;
  readonly count: number;
  /** Only the shards whose gate is open. */
  readonly held: readonly {
    readonly shard: number;
    readonly token: string;
    readonly validUntil: string;
    readonly validForMs: number;
  }[];
  readonly holders: readonly {
    readonly identity: string;
    readonly address: string | null;
    readonly shards: readonly number[];
  }[];
}

/** Whole milliseconds for which the gate stays open; 0 if it is shut. Rule 1: asked anew for every answer. */
export function validForMs({ state, deadline }: Summary, now: Instant): number {
  return state === 'leader' && deadline !== null ? Math.max(0, msLeft(deadline, now)) : 0;
}

export function statusAt(subject: Subject, summary: Summary, now: Instant): Status {
  const leftMs = validForMs(summary, now);
  const isLeader = leftMs > 0;
  const lapsed = summary.state === 'leader' && !isLeader;
  const deadline = isLeader ? summary.deadline : null;
  return {
    election: subject.election,
    namespace: subject.namespace,
    lock: summary.lock,
    identity: subject.identity,
    isLeader,
    state: lapsed ? 'unknown' : summary.state,
    reason: lapsed ? 'the last renewal has run out' : summary.reason,
    fitness: summary.fitness,
    holder: isLeader ? subject.identity : summary.otherHolder,
    holderAddress: isLeader ? subject.address : summary.otherHolderAddress,
    token: isLeader ? String(summary.token) : null,
    validUntil: deadline === null ? null : isoTime(wallDeadline(deadline, now)),
    validForMs: isLeader ? leftMs : null,
  };
}

/** The document that an app reads from its hold. */
export interface Held {
  readonly token: string;
  readonly heldForMs: number;
  readonly heldUntil: string;
  readonly draining: boolean;
}

/** A hold is protected until the spell's deadline, even after the gate has shut for a handover. */
export function heldAt({ state, token, heldUntil: deadline }: Summary, now: Instant): Held | null {
  if (deadline === null || msLeft(deadline, now) <= 0) return null;
  return {
    token: String(token),
    heldForMs: msLeft(deadline, now),
    heldUntil: isoTime(wallDeadline(deadline, now)),
    draining: state === 'draining',
  };
}
