import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, loadAll } from 'js-yaml';
import { sharedCluster } from '../harness/fixtures.ts';
import { ROOT, tempDir, uniqueName, until } from '../harness/index.ts';

export const DEPLOY = join(ROOT, 'deploy');
export const POD_UID = '6f1d2c3b-0a4e-4b5f-8c7d-9e0f1a2b3c4d';
const POD_IP = 'fd00::7';

/** Writes YAML files beside a copy of deploy/, since kustomize takes no absolute path. Returns the folder. */
export function workspace(folders: Record<string, Record<string, object>>): string {
  const root = tempDir();
  cpSync(DEPLOY, join(root, 'deploy'), { recursive: true });
  for (const [folder, files] of Object.entries(folders)) {
    mkdirSync(join(root, folder), { recursive: true });
    for (const [name, content] of Object.entries(files)) {
      writeFileSync(join(root, folder, `${name}.yaml`), dump(content));
    }
  }
  return root;
}

export async function build(folder: string): Promise<any[]> {
  return loadAll(await sharedCluster().kubectl(['kustomize', folder]));
}

/** deploy/example under an overlay with these settings. */
export function overlay(settings: object): string {
  return workspace({ '.': { kustomization: { resources: ['deploy/example'], ...settings } } });
}

export function podOf(objects: any[]) {
  const { spec } = objects.find(({ spec }) => spec?.template).spec.template;
  return { ...spec, sidecar: spec.initContainers.find(({ name }) => name === 'leasehold') };
}

/** The variables that a kubelet would give the container. */
export function environment(container: any, metadata: { name: string; namespace: string; uid?: string }) {
  const pod = { uid: POD_UID, 'status.podIP': POD_IP, ...metadata };
  const entries = container.env.map(({ name, value, valueFrom }) => [
    name,
    value?.replace('$(POD_IP)', POD_IP) ?? pod[valueFrom.fieldRef.fieldPath.replace('metadata.', '')],
  ]);
  return Object.fromEntries(entries);
}

export async function restrictedNamespace(): Promise<string> {
  const metadata = {
    name: uniqueName('restricted'),
    labels: { 'pod-security.kubernetes.io/enforce': 'restricted' },
  };
  await sharedCluster().post('/api/v1/namespaces', { metadata });
  return metadata.name;
}

/** Asks whether a service account may do something to a Lease, once it may renew its own. */
export async function leaseAccess(namespace: string, account: string, election: string) {
  const may = async (verb: string, name: string, where = namespace): Promise<boolean> => {
    const spec = {
      user: `system:serviceaccount:${namespace}:${account}`,
      resourceAttributes: { group: 'coordination.k8s.io', resource: 'leases', verb, name, namespace: where },
    };
    const review = await sharedCluster().post('/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
    return review.status.allowed;
  };
  await until(() => may('update', election), `${account}'s access to ${election}`);
  return may;
}
