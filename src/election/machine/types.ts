// What the machine keeps from one step to the next.
import type { Instant, MonoMs } from '../../clock.ts';
import type { Failure } from '../../failure.ts';
import type { Change, LeaderRecord, LockName, Snapshot, Stamp } from '../../locks/lock.ts';
import type { Bid, HistoryEntry, PodRef } from '../../locks/notes.ts';
import type { Effect, HandoverReason, MoveReason, Notice } from './events.ts';
import type { Health, PodReport } from './pod.ts';

export interface Timings {
  readonly leaseDurationMs: number;
  readonly renewDeadlineMs: number;
  readonly retryPeriodMs: number;
  readonly newLockWaitMs: number;
  readonly drainTimeoutMs: number;
}

export interface Candidate extends Timings {
  readonly identity: string;
  /** Random, and new with every process (rule 3). */
  readonly id: string;
  readonly address: string | null;
  /** Random in [0, 1): spreads candidates out in time, and keeps the machine pure. */
  readonly jitter: number;
  readonly priority?: number;
  /** How long it must be fit, and outrank the holder, before it asks for the lead (rule 20). */
  readonly preemptAfterMs?: number;
  /** An observer follows the lock for a person, and never writes. */
  readonly observer?: true;
}

/** An unbroken run of our records on one lock, from the moment that its claim is sent. */
export type Tenure = {
  /** Stamps of ours with a lower counter belong to an earlier tenure (rule 3). */
  readonly firstCounter: number;
  /** When to stop trying to release through an API server that does not answer (rule 8). */
  readonly giveUpAt: MonoMs;
  /** The token on the predecessor's stamp that the claim replaced, until a gate opens (rule 17). */
  readonly resumedToken: bigint | null;
} &
  /** The claim is sent, and not known to have landed. `waitMs` is the wait of rule 6 that would follow. */
  (
    | { readonly phase: 'claiming'; readonly onVersion: bigint; readonly waitMs: number }
    /** The record is ours, but somebody from the lock's past may lead until then (rule 6). */
    | { readonly phase: 'waiting'; readonly until: MonoMs; readonly waitMs: number }
    | { readonly phase: 'acquired' }
  );

export interface Write {
  readonly sent: Instant;
  readonly record: LeaderRecord;
  /** One that says `waiting` cannot keep a gate open (rule 6). */
  readonly stamp: Stamp;
}

/** A run of requests that did not succeed. Conflicts count, with no failure. */
export interface Trouble {
  readonly attempts: number;
  readonly failure: Failure | null;
}

export type Watch = {
  /** How many in a row have ended at once, and how many of the latest were forbidden. */
  readonly restarts: number;
  readonly refusals: number;
} & (
  | { readonly kind: 'off'; readonly restartAt: MonoMs }
  | {
      readonly kind: 'on';
      readonly since: MonoMs;
      /** Since when a reply has shown a change that this watch has not. */
      readonly behindSince: MonoMs | null;
    }
);

/** What either machine keeps of a lock that it reads and watches. */
export interface FollowedLock {
  readonly name: LockName;
  /** The newest state that we know of. Null until the first read. */
  view: Snapshot | null;
  /** The highest version seen, which outlasts a read that finds nothing. */
  version: bigint;
  /** When record or stamp last changed (rule 4). */
  changedAt: MonoMs;
  /** `stale`: the view may be wrong, so nothing is written until a read has been answered. */
  freshness: { readonly kind: 'stale' } | { readonly kind: 'read'; readonly sentAt: MonoMs };
  /** The fingerprint of a state that came back from a backup, while it stands. It vouches for nothing. */
  restoredCopy: string | null;
  /** Set from a rollback until the watch shows what the replies do. */
  doubtedWatch: { readonly lastShown: bigint | null } | null;
  reads: Trouble;
  writes: Trouble;
  /** How long the last answer of each kind took. */
  tookMs: Readonly<Record<'reads' | 'writes', number>>;
  retryAt: MonoMs;
  watch: Watch;
  /** What has been said once already. */
  noticed: readonly Notice['kind'][];
}

export interface LockState extends FollowedLock {
  /** Until when the holder that we knew may restore its record undisturbed (rule 6). */
  graceUntil: MonoMs;
  /** The id of the dead process in our pod whose record this is (rule 17). */
  predecessorId: string | null;
  /** Since when a held lock may be taken early (rules 15 and 17). */
  freeSince: MonoMs | null;
  /** These two are kept through a deletion of the lock. */
  lastHolder: string | null;
  history: readonly HistoryEntry[];
  tenure: Tenure | null;
  /** Our last acknowledged record, while no other holder can have led since. */
  lastWrite: (Write & { readonly version: bigint }) | null;
}

/** A handover under way: the gates are shut, and the lock is still renewed (rule 8). */
export interface Drain {
  readonly reason: HandoverReason;
  readonly releaseAt: MonoMs;
  readonly timeoutAt: MonoMs;
  /** Whether the pod's stop may take the place of a release (rule 16). */
  readonly mayLeave: boolean;
  readonly gates: 'shutting' | 'shut' | 'stuck';
}

/** An unbroken stretch of leadership, under one token. */
export interface Spell {
  readonly token: bigint;
  readonly deadline: Instant;
  /** In a planned move, the gates show no later time than this, and then shut (rule 19). */
  readonly windDownAt: Instant | null;
  /** How many holds the app has open. A handover waits for them. */
  readonly holds: number;
  readonly drain: Drain | null;
}

/** The one request in flight. */
export type Pending = { readonly lock: LockName; readonly sentAt: MonoMs } & (
  | { readonly purpose: 'read'; readonly view: Snapshot | null }
  | { readonly purpose: 'record'; readonly write: Write; readonly view: Snapshot }
  | { readonly purpose: 'note'; readonly change: Change; readonly view: Snapshot }
  | { readonly purpose: 'create' | 'release'; readonly view: Snapshot }
);

/** A planned move, from the holder's side (rule 19). */
export type Move = { readonly id: string; readonly reason: MoveReason } & (
  | { readonly phase: 'proposed'; readonly answerBy: MonoMs }
  /** `firm`: the app failed, and has been down for so long that its return does not call the move off. */
  | { readonly phase: 'accepted'; readonly successor: Pick<Bid, 'id' | 'identity'>; readonly firm: boolean }
);

export interface HolderPod {
  readonly ref: PodRef;
  readonly watch: 'starting' | 'on' | 'off';
  readonly report: PodReport | null;
  /** The proof of rule 15, which no later report takes back. */
  readonly stopped: boolean;
}

/** A write that changes no record, and how long to put it off so that candidates do not collide. */
export interface Note {
  readonly change: Change;
  readonly delayMs: number;
}

/** All that decides whether a candidate would start a spell, in either machine. */
export interface Candidacy extends Health {
  /** Set until everything has been let go; the cool-down starts then. */
  yielding: { readonly reason: HandoverReason | null; readonly cooldownMs: number } | null;
  cooldownUntil: MonoMs;
  paused: boolean;
  appHealthy: boolean;
  stoppingSince: MonoMs | null;
}

export interface State extends Candidacy {
  /** In writing order. The last one gives the token (rule 10). */
  locks: LockState[];
  /** Why no list of locks can be held, for a person (rule 11). */
  lockError: string | null;
  pending: Pending | null;
  /** The counter of our next stamp. */
  counter: number;
  spell: Spell | null;
  /** Writes with a lower counter were sent before the gate last shut, and cannot open it (rule 1). */
  opensFrom: number;
  /** Nothing is released before this: the end of what earlier spells promised (rule 8). */
  promisedUntil: MonoMs;
  /** A round of writes is due unless the last began at this counter or later. */
  renewFrom: number;
  /** When the next note is due, and the earliest that one may be tried. */
  noteAt: MonoMs | null;
  noteRetryAt: MonoMs;

  holderPod: HolderPod | null;
  /** The end of what a predecessor promised, which our record must outlast (rule 17). */
  inheritedUntil: MonoMs;
  /** No offer of rule 15 before this, since a predecessor's promises were made without one. */
  offerFrom: MonoMs;
  downSince: MonoMs | null;

  move: Move | null;
  /** Since when we have been fit, and have outranked the holder whose record has this count (rule 20). */
  challenge: { readonly transitions: number; readonly since: MonoMs } | null;
  /** After a move that nobody acknowledged, the holder proposes no pre-emption before this. */
  preemptibleAt: MonoMs;
  /** The id of a mark that did not acknowledge a move, until it is cleared. */
  dismissed: string | null;
  seenTransfer: {
    readonly id: string;
    readonly expiresAt: MonoMs;
    readonly silentMark: string | null;
    readonly unanswered: boolean;
  } | null;
  /** A transfer that the app has asked for, until the request is on the lock. */
  askedTransfer: { readonly id: string; readonly to: string | null } | null;

  proxyAddress: string | null;
  /** The proxy has clients, so a stopping sidecar must release, and follow the next leader (rule 27). */
  hasClients: boolean;

  finished: boolean;
}

/** What the parts that both machines share need of a step. */
export interface SharedTurn {
  readonly me: Candidate;
  readonly now: Instant;
  readonly effects: { push(effect: Extract<Effect, { type: 'read' | 'watch' | 'notice' }>): void };
  wakeAt: MonoMs;
}

/** One step's working copy. Only `step` makes one, so changing it is invisible outside. */
export interface Turn {
  readonly me: Candidate;
  readonly now: Instant;
  readonly state: State;
  readonly effects: Effect[];
  /** The caller owes a `tick` by then. */
  wakeAt: MonoMs;
}
