// The locks as the state machine sees them: versioned, swapped by comparison, watched.
// That a real API server behaves so is checked by the lock contract in test/api.
import type { Change, LeaderRecord, LockName, Snapshot, Stored, WriteOutcome } from '../../src/locks/lock.ts';
import { NO_NOTES, type Notes } from '../../src/locks/notes.ts';
import type { Timeline } from './timeline.ts';

const CONFLICT = { kind: 'conflict' } as const;
const MISSING = { kind: 'missing', version: null } as const;
const NO_OBJECT = {};
/** As a base's version: overwrite blindly, like a PUT with no resourceVersion. */
const BLIND = -1n;

export type Content = Notes & Pick<Stored, 'record'>;
export const EMPTY: Content = { record: null, ...NO_NOTES };

function describe({ record, stamp, next }: Content): string {
  const what = record === null ? 'no record' : `holder "${record.holder}", ${record.durationSeconds}s`;
  return `${what}${stamp ? `, stamp ${stamp.id}#${stamp.counter}` : ''}${next ? `, next ${next}` : ''}`;
}

export class Storage {
  /** Every state with a holder, for writing one back. */
  readonly history: { lock: LockName; stored: Stored }[] = [];
  readonly watchers = new Set<{ lock: LockName; send: (snapshot: Snapshot) => void }>();
  readonly #timeline: Timeline;
  readonly #objects = new Map<LockName, Stored>();
  #revision = 100n;

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
  }

  read(lock: LockName): Snapshot {
    return this.#objects.get(lock) ?? MISSING;
  }

  create(who: string, lock: LockName, content: Partial<Content>): WriteOutcome {
    return this.#objects.has(lock) ? CONFLICT : this.put(who, lock, { ...EMPTY, ...content });
  }

  swap(who: string, lock: LockName, base: Stored, change: Change): WriteOutcome {
    const present = this.#objects.get(lock);
    if (present === undefined || (present.version !== base.version && base.version !== BLIND))
      return CONFLICT;
    return this.put(who, lock, { ...base, ...change });
  }

  put(who: string, lock: LockName, content: Partial<Content>): Stored {
    const { record = null, stamp = null, next = null, bid = null, transfer = null } = content;
    const { handover = null, frozen = null, history = null } = content;
    const version = ++this.#revision;
    const uid = this.#objects.get(lock)?.uid ?? `uid-${version}`;
    // An annotation keeps whole seconds.
    const text = recordText(record, lock === 'leases' ? 1 : 1000);
    const fingerprint = `${uid} ${text} ${stamp?.id} ${stamp?.counter}`;
    const stored: Stored = {
      kind: 'stored',
      version,
      uid,
      record,
      garbage: null,
      stamp,
      next,
      bid,
      transfer,
      handover,
      frozen,
      history,
      fingerprint,
      object: NO_OBJECT,
    };
    this.#objects.set(lock, stored);
    if (record?.holder) this.history.push({ lock, stored });
    if (this.#timeline.lines) this.#timeline.say(who, `${lock} v${version}: ${describe(stored)}`);
    this.#announce(lock, stored);
    return stored;
  }

  delete(lock: LockName) {
    if (!this.#objects.delete(lock)) return;
    this.#timeline.say('somebody', `${lock} deleted`);
    this.#announce(lock, { kind: 'missing', version: ++this.#revision });
  }

  #announce(lock: LockName, snapshot: Snapshot) {
    for (const watcher of this.watchers) if (watcher.lock === lock) watcher.send(snapshot);
  }
}

export function recordText(record: LeaderRecord | null, grainMs: number): string {
  if (record === null) return '';
  return `${record.holder} ${record.durationSeconds} ${Math.floor((record.renewedAt ?? 0) / grainMs)} ${record.transitions}`;
}
