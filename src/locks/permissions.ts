// The permissions that holding a lock needs.
import type { Verb } from '../kube/client.ts';
import type { Permission } from '../kube/permissions.ts';
import { type Place, RESOURCES } from './kinds.ts';
import type { KubeLockName } from './lock.ts';

export type WriteVerb = 'update' | 'patch';

/** The members of a sharded election write by patch alone (rule 22). */
export function writeVerb(sharded: boolean): WriteVerb {
  return sharded ? 'patch' : 'update';
}

export function lockVerbs(sharded: boolean): Verb[] {
  return ['get', writeVerb(sharded), 'create', 'list', 'watch'];
}

export function lockPermission(lock: KubeLockName, verb: Verb, { namespace, election }: Place): Permission {
  return {
    namespace,
    group: RESOURCES[lock].group,
    resource: lock,
    verb,
    name: verb === 'create' ? null : election,
  };
}
