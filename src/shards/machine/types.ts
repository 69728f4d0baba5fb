import type { Instant, MonoMs } from '../../clock.ts';
import type {
  Effect as ElectionEffect,
  EndCause,
  Event as ElectionEvent,
} from '../../election/machine/events.ts';
import type { Candidacy, Candidate, Drain, FollowedLock, HolderPod } from '../../election/machine/types.ts';
import type { Snapshot } from '../../locks/lock.ts';
import type { PodRef } from '../../locks/notes.ts';
import type { Patch } from '../../locks/patch.ts';
import type { Entry, Seat, Table } from '../table.ts';

export interface ShardCandidate extends Candidate {
  readonly shards: number;
  /** Infinite for no limit. */
  readonly maxShards: number;
}

/** An unbroken stretch of owning one shard. All of a member's spells share one deadline (rule 22). */
export interface ShardSpell {
  readonly token: bigint;
  readonly holds: number;
  readonly windDownAt: Instant | null;
  /** `batch` names the `shut-gates` effect that covers this shard. */
  readonly drain: (Drain & { readonly batch: number }) | null;
}

/** What the Lease is to this member. */
export type Found =
  | { readonly kind: 'unread' | 'missing' | 'released' | 'unknown-past' }
  /** By another elector, or by members with another number of shards (rule 25). */
  | { readonly kind: 'held'; readonly shards: number | null }
  | { readonly kind: 'table'; readonly table: Table };

export type Pending = { readonly sentAt: MonoMs; readonly view: Snapshot | null } & (
  | { readonly purpose: 'read' | 'create' }
  /** The entry is null for the patch by which we leave. */
  | { readonly purpose: 'patch'; readonly sent: Instant; readonly entry: Entry | null }
);

export interface State extends Candidacy {
  /** Null until a `locks` event names it. */
  lock: FollowedLock | null;
  found: Found;
  /** When each seat's entry last changed (rule 4). */
  heardAt: Readonly<Record<Seat, MonoMs>>;
  /** The last table's epoch, when we first saw it, and how far it had come (rule 24). */
  epoch: ({ readonly id: string; readonly seenAt: MonoMs } & Pick<Table, 'revision' | 'text'>) | null;
  /** A table that may have come back from a backup. Its later states are not believed either, for the wait of rule 6. */
  doubt: { readonly epoch: string; readonly until: MonoMs } | null;
  /** The epoch of the last table that had our entry. */
  joinedEpoch: string | null;
  pending: Pending | null;
  counter: number;
  /** Our last acknowledged entry, and when it was sent. */
  lastWrite: { readonly entry: Entry; readonly sent: Instant } | null;

  /** Replaced whole, never changed, so that a step that changes no spell copies none. */
  spells: ReadonlyMap<number, ShardSpell>;
  /** Writes with a lower counter were sent before a gate last shut, and open none (rule 1). */
  opensFrom: number;
  /** For each shard, the end of what earlier spells promised. It is not given up before (rule 8). */
  promisedUntil: ReadonlyMap<number, MonoMs>;
  batch: number;
  /** A renewal is due unless the last had this counter or a later one. */
  renewFrom: number;
  /** Since when the table has needed something that any member could do. */
  choresSince: MonoMs | null;

  /** The dead process in our pod whose entry this is, and what it promised (rule 17). */
  predecessorId: string | null;
  inheritedUntil: MonoMs;
  offerFrom: MonoMs;
  resumedTokens: ReadonlyMap<number, bigint>;
  /** The pods of members that are leaving (rule 15). */
  watchedPods: readonly HolderPod[];
  downSince: MonoMs | null;
  unfitUntil: MonoMs;
  finished: boolean;
}

export type Event =
  | Exclude<ElectionEvent, { type: 'hold' | 'gates-shut' }>
  | { readonly type: 'hold'; readonly shard: number; readonly token: bigint; readonly change: 1 | -1 }
  | { readonly type: 'gates-shut'; readonly batch: number; readonly all: boolean };

/** The caller owes one `reply` for each read, create and patch, and one `gates-shut` for each `shut-gates`. */
export type Effect =
  | Extract<ElectionEffect, { type: 'read' | 'create' | 'watch' | 'notice' }>
  | {
      readonly type: 'patch';
      readonly lock: FollowedLock['name'];
      readonly patch: Patch;
      readonly timeoutMs: number;
    }
  | { readonly type: 'watch-pods'; readonly pods: readonly PodRef[] }
  | { readonly type: 'shut-gates'; readonly batch: number }
  | { readonly type: 'spells-began'; readonly shards: readonly number[]; readonly token: bigint }
  | {
      readonly type: 'spells-ended';
      readonly shards: readonly number[];
      readonly token: bigint;
      readonly cause: EndCause;
    };

/** One step's working copy. */
export interface Turn {
  readonly me: ShardCandidate;
  readonly now: Instant;
  readonly state: State;
  readonly effects: Effect[];
  wakeAt: MonoMs;
}
