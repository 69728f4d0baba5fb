// The permissions that holding a lock needs.
import type { Verb } from '../kube/client.ts';
import type { Permission } from '../kube/permissions.ts';
import { type Place, RESOURCES } from './kinds.ts';
import type { KubeLockName } from './lock.ts';

export const LOCK_VERBS = ['get', 'update', 'create', 'list', 'watch'] as const;

export function lockPermission(lock: KubeLockName, verb: Verb, { namespace, election }: Place): Permission {
  return {
    namespace,
    group: RESOURCES[lock].group,
    resource: lock,
    verb,
    name: verb === 'create' ? null : election,
  };
}
