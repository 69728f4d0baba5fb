// What goes into a step of the machine, and what comes out.
import type { MonoMs } from '../../clock.ts';
import type { Failure } from '../../failure.ts';
import type {
  Change,
  LockName,
  ReadOutcome,
  Snapshot,
  Stamp,
  Stored,
  WriteOutcome,
} from '../../locks/lock.ts';
import type { PodRef } from '../../locks/notes.ts';
import type { PodNews, PodReport, PodSettings } from './pod.ts';

export type MoveReason = 'transfer' | 'preemption' | 'app-down';

/** Why a leader gives the lead up in good order (rule 8). */
export type HandoverReason = 'stopped' | 'step-down' | 'app-unhealthy' | 'rebalance' | MoveReason;

/** Why a spell ended: a handover, renewals that failed, another's record, a change in what `auto` holds, or `--force`. */
export const END_CAUSES = [
  'stopped',
  'step-down',
  'app-unhealthy',
  'app-down',
  'transfer',
  'preemption',
  'rebalance',
  'lapsed',
  'lost',
  'locks-changed',
  'pod-deleted',
] as const;
export type EndCause = (typeof END_CAUSES)[number];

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
  | { readonly type: 'state-dir'; readonly writable: boolean }
  | { readonly type: 'in-pod'; readonly settings: PodSettings }
  | { readonly type: 'own-pod'; readonly news: PodNews }
  /** About the pod with this UID. Null: it cannot be watched, or is not there. */
  | { readonly type: 'holder-pod'; readonly uid: string; readonly report: PodReport | null }
  | { readonly type: 'transfer'; readonly id: string; readonly to: string | null }
  | { readonly type: 'proxy'; readonly address: string }
  | { readonly type: 'clients'; readonly present: boolean }
  | { readonly type: 'stop'; readonly delayMs: number | null };

/** Things worth telling an operator that the status does not show. */
export type Notice = { readonly lock: LockName } & (
  | { readonly kind: 'twin' | 'polling' | 'restoring' | 'released' | 'rolled-back' | 'left-to-pod' }
  | {
      readonly kind: 'garbage' | 'bad-duration' | 'bad-watch' | 'no-transfer' | 'bad-table' | 'kept-out';
      readonly text: string;
    }
  | { readonly kind: 'winding-down'; readonly to: string; readonly reason: MoveReason }
  | { readonly kind: 'move-called-off' | 'move-unanswered'; readonly to: string }
  | { readonly kind: 'slow-writes'; readonly ms: number }
  | { readonly kind: 'long-duration'; readonly seconds: number }
  | { readonly kind: 'left-to-expire'; readonly cause: 'holds' | 'gate' | 'unreachable' | 'waiting' }
);

/** The caller owes one `reply` for each read, create and swap, and one `gates-shut` for each `shut-gates`. */
export type Effect =
  | { readonly type: 'read'; readonly lock: LockName; readonly timeoutMs: number }
  | { readonly type: 'create'; readonly lock: LockName; readonly stamp: Stamp; readonly timeoutMs: number }
  | {
      readonly type: 'swap';
      readonly lock: LockName;
      readonly base: Stored;
      readonly change: Change;
      readonly timeoutMs: number;
    }
  /** Starts a watch, in place of any earlier one on that lock. */
  | { readonly type: 'watch'; readonly lock: LockName }
  /** Starts a watch of the holder's pod, in place of any earlier one. */
  | { readonly type: 'watch-pod'; readonly pod: PodRef | null }
  | { readonly type: 'shut-gates'; readonly token: bigint }
  | { readonly type: 'spell-ended'; readonly token: bigint; readonly cause: EndCause }
  | { readonly type: 'notice'; readonly notice: Notice };

/** What a step of either machine returns. */
export interface Stepped<State, SomeEffect> {
  readonly state: State;
  readonly effects: readonly SomeEffect[];
  /** The caller owes a `tick` by then, unless another event comes first. May be infinite. */
  readonly wakeAt: MonoMs;
}
