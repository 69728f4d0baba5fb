// Rule 11: which locks `--lock auto` holds.
import type { KubeClient } from '../kube/client.ts';
import { lacksApi } from '../kube/discovery.ts';
import type { Failed } from '../failure.ts';
import { type Place, RESOURCES } from './kinds.ts';
import { KubeLock } from './kube-lock.ts';
import type { KubeLockName } from './lock.ts';

export const LEGACY_LOCKS = ['configmaps', 'endpoints'] as const;

export interface Choice {
  readonly kind: 'chosen';
  readonly names: readonly KubeLockName[];
  /** Set if no kind covers every lock in use. */
  readonly lockError: string | null;
  /** The legacy kinds that we may not read. */
  readonly hidden: readonly KubeLockName[];
}

export async function hasLeaseApi(client: KubeClient): Promise<boolean | Failed> {
  const { apiVersion } = RESOURCES.leases;
  const reply = await client.request({ verb: 'get', path: `/apis/${apiVersion}` });
  if (reply.kind === 'ok' || reply.status === 403) return true;
  if (reply.unknownPath && (await lacksApi(client, apiVersion))) return false;
  const message = `cannot discover the Lease API: ${reply.failure.message}`;
  return { kind: 'failed', failure: { ...reply.failure, message } };
}

/** Adds to `held`, and never drops from it. A failure chooses nothing. */
export async function chooseLocks(
  client: KubeClient,
  place: Place,
  held: readonly KubeLockName[],
): Promise<Choice | Failed> {
  let main = held.at(-1);
  if (main === undefined) {
    const leases = await hasLeaseApi(client);
    if (typeof leases !== 'boolean') return leases;
    main = leases ? 'leases' : 'configmaps';
    // With no permissions yet, a 403 on a legacy kind would say nothing about the Role to come.
    const outcome = await new KubeLock(client, main, place).read();
    if (outcome.kind === 'failed') return outcome;
  }

  const inUse: KubeLockName[] = [];
  const hidden: KubeLockName[] = [];
  for (const name of LEGACY_LOCKS) {
    if (name === main || held.includes(name)) {
      inUse.push(name);
      continue;
    }
    const outcome = await new KubeLock(client, name, place).read();
    if (outcome.kind === 'failed') {
      if (outcome.failure.kind !== 'forbidden') return outcome;
      hidden.push(name);
    } else if (outcome.kind === 'stored' && (outcome.record !== null || outcome.garbage !== null)) {
      inUse.push(name);
    }
  }
  if (inUse.length < 2)
    return { kind: 'chosen', names: [...new Set([...inUse, main])], lockError: null, hidden };

  const kinds = main === 'leases' ? 'configmapsleases, endpointsleases or leases' : 'configmaps or endpoints';
  const lockError = `both a ConfigMap and an Endpoints object named ${place.election} serve as locks: set --lock to ${kinds}`;
  return { kind: 'chosen', names: held, lockError, hidden };
}
