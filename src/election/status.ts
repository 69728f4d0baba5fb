import { type Instant, msLeft, wallDeadline } from '../clock.ts';
import type { Standing, StateName } from './standing.ts';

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
  readonly holder: string | null;
  readonly holderAddress: string | null;
  readonly token: string | null;
  readonly validUntil: string | null;
  readonly validForMs: number | null;
}

/** Whole milliseconds for which the gate stays open; 0 if it is shut. Rule 1: asked anew for every answer. */
export function validForMs({ state, deadline }: Standing, now: Instant): number {
  return state === 'leader' && deadline !== null ? Math.max(0, msLeft(deadline, now)) : 0;
}

export function statusAt(subject: Subject, standing: Standing, now: Instant): Status {
  const leftMs = validForMs(standing, now);
  const isLeader = leftMs > 0;
  const lapsed = standing.state === 'leader' && !isLeader;
  const deadline = isLeader ? standing.deadline : null;
  return {
    election: subject.election,
    namespace: subject.namespace,
    lock: standing.lock,
    identity: subject.identity,
    isLeader,
    state: lapsed ? 'unknown' : standing.state,
    reason: lapsed ? 'the last renewal has run out' : standing.reason,
    holder: isLeader ? subject.identity : standing.rival,
    holderAddress: isLeader ? subject.address : standing.rivalAddress,
    token: isLeader ? String(standing.token) : null,
    validUntil: deadline === null ? null : new Date(wallDeadline(deadline, now)).toISOString(),
    validForMs: isLeader ? leftMs : null,
  };
}
