// What `status` and `doctor` share: every lock of the election's name, and the wait for a renewal.
import { formatDuration } from '../duration.ts';
import type { Sighting } from './sighting.ts';
import { type Locks, PATIENCE_MS, survey } from './survey.ts';
import { KubeClient } from '../kube/client.ts';
import type { ClusterAccess } from '../kube/access.ts';
import { Credentials } from '../kube/credentials.ts';
import { LEGACY_LOCKS } from '../locks/auto.ts';
import type { Place } from '../locks/kinds.ts';
import { KubeLock } from '../locks/kube-lock.ts';
import { LocalLock } from '../locks/local-lock.ts';
import type { Watcher } from '../locks/lock.ts';

const TIMEOUT_MS = 10_000;
const EXPLAIN_AFTER_MS = 3000;

export function connect(access: ClusterAccess, warn?: (text: string) => void): KubeClient {
  return new KubeClient(new Credentials(access, warn), { timeoutMs: TIMEOUT_MS });
}

/** Legacy locks first, the order in which `--lock` names them. */
export function clusterLocks(client: KubeClient, place: Place): Locks {
  const names = [...LEGACY_LOCKS, 'leases'] as const;
  return new Map(names.map((name) => [name, new KubeLock(client, name, place)]));
}

/** A watch of the local lock would make its folder, so it is refused, and the observer polls. */
class PolledLocalLock extends LocalLock {
  override watch(watcher: Watcher): () => void {
    queueMicrotask(() => watcher.ended({ kind: 'forbidden', message: 'an observer polls the local lock' }));
    return () => {};
  }
}

export function localLocks(dir: string, place: Place): Locks {
  return new Map([['local', new PolledLocalLock(dir, place, TIMEOUT_MS)]]);
}

/** A survey that tells a person at a terminal why it takes a while. */
export async function patientSurvey(locks: Locks): Promise<Sighting[]> {
  const timer = setTimeout(() => {
    if (!process.stderr.isTTY) return;
    process.stderr.write(`Waiting up to ${formatDuration(PATIENCE_MS)} for a renewal or an expiry...\n`);
  }, EXPLAIN_AFTER_MS);
  const sightings = await survey(locks);
  clearTimeout(timer);
  return sightings;
}
