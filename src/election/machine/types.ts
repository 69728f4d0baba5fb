import type { Failure } from '../../failure.ts';
import type {
  Change,
  LeaderRecord,
  LockName,
  ReadOutcome,
  Snapshot,
  Stamp,
  Stored,
  WriteOutcome,
} from '../../locks/lock.ts';
import type { Instant, MonoMs } from '../../clock.ts';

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
  /** An observer follows the lock for a person, and never writes. */
  readonly observer?: true;
}

/** An unbroken run of our records on one lock, from the moment that its claim is sent. */
export type Tenure = {
  /** Stamps of ours with a lower counter belong to an earlier tenure (rule 3). */
  readonly firstCounter: number;
  /** When to stop trying to release through an API server that does not answer (rule 8). */
  readonly giveUpAt: MonoMs;
} &
  /** The claim is sent, and not known to have landed. `waitMs` is the wait of rule 6 that would follow. */
  (
    | { readonly phase: 'claiming'; readonly onVersion: bigint; readonly waitMs: number }
    /** The record is ours, but somebody from the lock's past may lead until then (rule 6). */
    | { readonly phase: 'waiting'; readonly until: MonoMs; readonly waitMs: number }
    | { readonly phase: 'acquired' }
  );

export interface Write {
  readonly counter: number;
  readonly sent: Instant;
  readonly record: LeaderRecord;
  /** Only a write that was sent after the wait of rule 6 can keep a gate open. */
  readonly afterWait: boolean;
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

export interface LockState {
  readonly name: LockName;
  /** The newest state that we know of. Null until the first read. */
  view: Snapshot | null;
  /** The highest version seen, which outlasts a read that finds nothing. */
  version: bigint;
  /** When record or stamp last changed (rule 4). */
  changedAt: MonoMs;
  /** Until when the holder that we knew may restore its record undisturbed (rule 6). */
  graceUntil: MonoMs;
  /** `stale`: the view may be wrong, so nothing is written until a read has been answered. */
  freshness: { readonly kind: 'stale' } | { readonly kind: 'read'; readonly sentAt: MonoMs };
  tenure: Tenure | null;
  /** Our last acknowledged record, while no other holder can have led since. */
  lastWrite: (Write & { readonly version: bigint }) | null;
  reads: Trouble;
  writes: Trouble;
  retryAt: MonoMs;
  watch: Watch;
  /** What has been said once already. */
  noticed: readonly Notice['kind'][];
}

/** A handover under way: the gates are shut, and the lock is still renewed (rule 8). */
export interface Drain {
  readonly reason: HandoverReason;
  readonly releaseAt: MonoMs;
  readonly timeoutAt: MonoMs;
  readonly gates: 'shutting' | 'shut' | 'stuck';
}

/** Why a leader gives the lead up in good order (rule 8). */
export type HandoverReason = 'stopped' | 'step-down' | 'app-unhealthy';

/** Why a spell ended: a handover, renewals that failed, another's record, or a change in what `auto` holds. */
export type EndCause = HandoverReason | 'lapsed' | 'lost' | 'locks-changed';

/** An unbroken stretch of leadership, under one token. */
export interface Spell {
  readonly token: bigint;
  readonly deadline: Instant;
  /** How many holds the app has open. A handover waits for them. */
  readonly holds: number;
  readonly drain: Drain | null;
}

/** The one request in flight. */
export type Pending = { readonly lock: LockName } & (
  | { readonly purpose: 'read'; readonly sentAt: MonoMs; readonly view: Snapshot | null }
  | { readonly purpose: 'record'; readonly write: Write; readonly view: Snapshot }
  | { readonly purpose: 'create' | 'release' | 'line-up'; readonly view: Snapshot }
);

export interface State {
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
  /** Set until every lock has been let go; the cool-down starts then. */
  yielding: { readonly cooldownMs: number } | null;
  cooldownUntil: MonoMs;
  paused: boolean;
  appHealthy: boolean;
  /** When we next try to take or leave the place of next in line. */
  lineUpAt: MonoMs | null;
  stoppingSince: MonoMs | null;
  finished: boolean;
}

/** In `stop` and `step-down`, a null delay waits out the last `validUntil`. */
export type Event =
  | { readonly type: 'tick' }
  | { readonly type: 'locks'; readonly names: readonly LockName[]; readonly lockError: string | null }
  | { readonly type: 'reply'; readonly outcome: ReadOutcome | WriteOutcome }
  | { readonly type: 'watched'; readonly lock: LockName; readonly snapshot: Snapshot }
  | { readonly type: 'watch-ended'; readonly lock: LockName; readonly failure: Failure | null }
  | { readonly type: 'hold'; readonly token: bigint; readonly change: 1 | -1 }
  | { readonly type: 'gates-shut'; readonly token: bigint; readonly all: boolean }
  | { readonly type: 'step-down'; readonly delayMs: number | null; readonly cooldownMs: number }
  | { readonly type: 'pause' }
  | { readonly type: 'resume' }
  | { readonly type: 'app-health'; readonly healthy: boolean }
  | { readonly type: 'stop'; readonly delayMs: number | null };

/** Things worth telling an operator that the status does not show. */
export type Notice = { readonly lock: LockName } & (
  | { readonly kind: 'twin' | 'polling' | 'restoring' | 'released' }
  | { readonly kind: 'garbage' | 'bad-watch'; readonly text: string }
  | { readonly kind: 'long-duration'; readonly seconds: number }
  | { readonly kind: 'left-to-expire'; readonly cause: 'holds' | 'gate' | 'unreachable' | 'waiting' }
);

/** The caller owes one `reply` for each read, create and swap, and one `gates-shut` for each `shut-gates`. */
export type Effect =
  | { readonly type: 'read'; readonly lock: LockName }
  | { readonly type: 'create'; readonly lock: LockName; readonly stamp: Stamp }
  | { readonly type: 'swap'; readonly lock: LockName; readonly base: Stored; readonly change: Change }
  /** Starts a watch, in place of any earlier one on that lock. */
  | { readonly type: 'watch'; readonly lock: LockName }
  | { readonly type: 'shut-gates'; readonly token: bigint }
  | { readonly type: 'spell-ended'; readonly token: bigint; readonly cause: EndCause }
  | { readonly type: 'notice'; readonly notice: Notice };

/** One step's working copy. Only `step` makes one, so changing it is invisible outside. */
export interface Turn {
  readonly me: Candidate;
  readonly now: Instant;
  readonly state: State;
  readonly effects: Effect[];
  /** The caller owes a `tick` by then. */
  wakeAt: MonoMs;
}
