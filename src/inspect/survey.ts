// Follows every lock of one name, and writes nothing.
import type { LockState } from '../election/machine/types.ts';
import { observeLock } from '../election/observer.ts';
import type { Lock, LockName } from '../locks/lock.ts';
import { isSettled, type Sighting, unseen, withSnapshot } from './sighting.ts';

/** A record may claim to last for years. This covers a retry period of 26s, the longest in common use. */
export const PATIENCE_MS = 30_000;

export type Locks = ReadonlyMap<LockName, Lock>;

function updated(before: Sighting, { view, reads, freshness, changedAt }: Readonly<LockState>): Sighting {
  if (reads.failure !== null || view === null) return { ...before, failure: reads.failure };
  const readAt = freshness.kind === 'read' ? freshness.sentAt : before.readAt;
  return { ...withSnapshot(before, view, changedAt), readAt };
}

/** Reports whenever something may have changed, from the moment that every lock has been tried. */
export function follow(locks: Locks, report: (sightings: Sighting[]) => void): () => void {
  const sightings = new Map([...locks.keys()].map((name) => [name, unseen(name)]));
  const stops = [...locks].map(([name, lock]) =>
    observeLock(name, lock, (known) => {
      sightings.set(name, updated(sightings.get(name) ?? unseen(name), known));
      const all = [...sightings.values()];
      if (all.every(({ view, failure }) => view !== null || failure !== null)) report(all);
    }),
  );
  return () => stops.forEach((stop) => stop());
}

/** Looks until each holder has renewed or run out, or until patience has. */
export function survey(
  locks: Locks,
  patienceMs: number = PATIENCE_MS,
  onWait?: (sightings: Sighting[]) => void,
): Promise<Sighting[]> {
  return new Promise((resolve) => {
    let latest: Sighting[] = [];
    let timer: NodeJS.Timeout | undefined;
    const finish = (): void => {
      clearTimeout(timer);
      stop();
      resolve(latest);
    };
    const stop = follow(locks, (sightings) => {
      latest = sightings;
      timer ??= setTimeout(finish, patienceMs);
      if (isSettled(sightings)) finish();
      else onWait?.(sightings);
    });
  });
}
