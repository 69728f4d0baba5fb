// How to ask whether something is allowed, and the Role rules that would allow it.
import type { V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import { objectOf } from '../json.ts';
import type { KubeClient, Verb } from './client.ts';
import type { Failed } from '../failure.ts';

export interface Permission {
  readonly namespace: string;
  readonly group: string;
  readonly resource: string;
  readonly verb: Verb;
  /** Null where RBAC cannot scope the verb by name. */
  readonly name: string | null;
}

/** Asks the API server. The review is answered and not stored, and every authenticated user may ask. */
export async function isAllowed(client: KubeClient, permission: Permission): Promise<boolean | Failed> {
  const body: V1SelfSubjectAccessReview = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    spec: { resourceAttributes: { ...permission, name: permission.name ?? undefined } },
  };
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  const reply = await client.request({ verb: 'create', path, body });
  if (reply.kind === 'failed') return { kind: 'failed', failure: reply.failure };
  return objectOf(reply.body.status).allowed === true;
}

/** Entries for a Role's `rules`, each one line of YAML, with verbs gathered by resource and name. */
export function roleRules(permissions: readonly Permission[]): string[] {
  const verbsByTarget = new Map<string, Verb[]>();
  for (const { group, resource, name, verb } of permissions) {
    const names = name === null ? '' : `, resourceNames: ['${name}']`;
    const target = `apiGroups: ['${group}'], resources: [${resource}]${names}`;
    verbsByTarget.set(target, [...(verbsByTarget.get(target) ?? []), verb]);
  }
  return [...verbsByTarget].map(
    ([target, verbs]) => `{ ${target}, verbs: [${[...new Set(verbs)].join(', ')}] }`,
  );
}
