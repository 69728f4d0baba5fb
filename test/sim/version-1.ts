// Makes today's machine play a sidecar of format version 1: it neither reads nor writes what came later.
import type { Change, Stamp } from '../../src/locks/lock.ts';
import { NO_NOTES } from '../../src/locks/notes.ts';

function oldStamp({ id, holder, transitions, counter, address }: Stamp): Stamp {
  return { id, holder, transitions, counter, address };
}

export function asVersion1Writes({ record, stamp, next }: Change): Change {
  return {
    ...(record !== undefined && { record }),
    ...(stamp !== undefined && { stamp: stamp && oldStamp(stamp) }),
    ...(next !== undefined && { next }),
  };
}

export function asVersion1Reads<T extends { kind: string }>(outcome: T): T {
  if (outcome.kind !== 'stored') return outcome;
  const { stamp, next } = outcome as T & Pick<Change, 'stamp' | 'next'>;
  return { ...outcome, ...NO_NOTES, stamp: stamp && oldStamp(stamp), next };
}
