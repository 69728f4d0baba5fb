// Each permission that a sidecar would use, and the Role that grants them.
import type { KubeClient } from '../kube/client.ts';
import { isAllowed, type Permission, roleRules } from '../kube/permissions.ts';
import { podWatchPermissions } from '../kube/watch-pod.ts';
import { lockPermission, lockVerbs } from '../locks/permissions.ts';
import type { Place } from '../locks/kinds.ts';
import type { KubeLockName } from '../locks/lock.ts';
import { protectionPermissions } from '../outputs/deletion-cost.ts';
import { labelPermissions } from '../outputs/pod-label.ts';
import { requestFailed } from './check-connection.ts';
import type { Finding } from './finding.ts';

export interface Need {
  readonly permission: Permission;
  /** How grave it is to go without, and what follows. */
  readonly grade: 'warn' | 'FAIL';
  readonly otherwise: string;
}

function without(verb: Permission['verb'], exists: boolean): Omit<Need, 'permission'> {
  if (verb === 'list' || verb === 'watch') {
    return { grade: 'warn', otherwise: 'followers poll, and a handover takes up to a retry period longer' };
  }
  return verb === 'create' && exists
    ? { grade: 'warn', otherwise: 'if the lock is deleted, nobody leads until it is back' }
    : { grade: 'FAIL', otherwise: 'this sidecar cannot lead' };
}

export function lockNeeds(lock: KubeLockName, place: Place, exists: boolean, sharded: boolean): Need[] {
  return lockVerbs(sharded).map((verb) => ({
    permission: lockPermission(lock, verb, place),
    ...without(verb, exists),
  }));
}

export function lookNeed(lock: KubeLockName, place: Place): Need {
  const otherwise = '--lock auto cannot notice a legacy lock there';
  return { permission: lockPermission(lock, 'get', place), grade: 'warn', otherwise };
}

export function eventNeed({ namespace }: Place): Need {
  const permission = { namespace, group: '', resource: 'events', verb: 'create', name: null } as const;
  return { permission, grade: 'warn', otherwise: 'changes of leader leave no Event' };
}

export function labelNeeds(namespace: string): Need[] {
  const otherwise = '--leader-label cannot work';
  return labelPermissions(namespace).map((permission) => ({ permission, grade: 'FAIL', otherwise }));
}

export function podNeeds(namespace: string): Need[] {
  const otherwise =
    '--pod-uid has no effect, so a stopping leader waits out its promise and fitness is unknown';
  return podWatchPermissions(namespace).map((permission) => ({ permission, grade: 'warn', otherwise }));
}

export function protectionNeeds(namespace: string): Need[] {
  const otherwise = '--protect-leader cannot work';
  return protectionPermissions(namespace).map((permission) => ({ permission, grade: 'FAIL', otherwise }));
}

function subjectOf(user: string): string {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  return name === undefined
    ? `{ apiGroup: rbac.authorization.k8s.io, kind: User, name: ${JSON.stringify(user)} }`
    : `{ kind: ServiceAccount, namespace: ${JSON.stringify(namespace)}, name: ${JSON.stringify(name)} }`;
}

/** Holds what is granted already too, so that applying it over an earlier one takes nothing away. */
function manifest(permissions: readonly Permission[], place: Place, user: string | null): string[] {
  const name = `leasehold-${place.election}`;
  return [...new Set(permissions.map(({ namespace }) => namespace))].flatMap((namespace) => {
    const head = (kind: string): string[] => [
      '---',
      'apiVersion: rbac.authorization.k8s.io/v1',
      `kind: ${kind}`,
      `metadata: { name: ${name}, namespace: '${namespace}' }`,
    ];
    const rules = roleRules(permissions.filter((each) => each.namespace === namespace));
    const role = [...head('Role'), 'rules:', ...rules.map((rule) => `  - ${rule}`)];
    if (user === null) return [...role, "# Bind it to the pods' service account."];
    return [
      ...role,
      ...head('RoleBinding'),
      `roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ${name} }`,
      'subjects:',
      `  - ${subjectOf(user)}`,
    ];
  });
}

/** `role` is YAML, and is empty if nothing is missing. */
export async function checkPermissions(
  client: KubeClient,
  needs: readonly Need[],
  place: Place,
  user: string | null,
): Promise<{ findings: Finding[]; role: string[] }> {
  // One finding for each set of verbs that share a resource and a fate.
  const groups = new Map<string, { need: Need; allowed: boolean; verbs: string[] }>();
  for (const need of needs) {
    const allowed = await isAllowed(client, need.permission);
    if (typeof allowed !== 'boolean')
      return { findings: [requestFailed('permissions', allowed.failure)], role: [] };
    const key = `${need.permission.resource} ${allowed || need.otherwise}`;
    groups.set(key, { need, allowed, verbs: [...(groups.get(key)?.verbs ?? []), need.permission.verb] });
  }
  const findings = [...groups.values()].map(({ need, allowed, verbs }): Finding => {
    const what = `${[...new Set(verbs)].join(', ')} ${need.permission.resource}`;
    if (allowed) return { check: 'permissions', grade: 'ok', text: `may ${what}` };
    const text = `may not ${what}: ${need.otherwise}`;
    return { check: 'permissions', grade: need.grade, text, fix: 'apply the Role below' };
  });
  const complete = findings.every(({ grade }) => grade === 'ok');
  const permissions = needs.map(({ permission }) => permission);
  return { findings, role: complete ? [] : manifest(permissions, place, user) };
}
