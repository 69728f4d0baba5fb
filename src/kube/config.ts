// Finds the cluster and the user: from a kubeconfig, or from the pod's service account.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { UsageError } from '../errors.ts';
import type { ClusterAccess, Proxy } from './access.ts';
import { loadKubeconfig } from './kubeconfig.ts';
import { proxyFromEnvironment } from './proxy-choice.ts';

export const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface AccessSource {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
  /** Ignore `KUBECONFIG`, and use the service account. */
  readonly inCluster?: boolean | undefined;
}

export function inPod(env: NodeJS.ProcessEnv): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST);
}

export function serviceAccountNamespace(dir: string = SERVICE_ACCOUNT_DIR): string | null {
  try {
    return readFileSync(join(dir, 'namespace'), 'utf8').trim() || null;
  } catch {
    return null;
  }
}

function inCluster(env: NodeJS.ProcessEnv, dir: string): ClusterAccess {
  const host = env.KUBERNETES_SERVICE_HOST ?? '';
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT || '443'}`;
  if (!URL.canParse(server)) {
    throw new UsageError(
      'KUBERNETES_SERVICE_HOST and _PORT do not make an address: correct them, or give --kubeconfig',
    );
  }
  return {
    cluster: { name: 'in-cluster', server, caFile: join(dir, 'ca.crt'), skipTLSVerify: false },
    user: { name: 'service-account' },
    tokenFile: join(dir, 'token'),
    exec: null,
    oidc: null,
    impersonation: {},
    proxy: null,
    warnings: [],
    namespace: serviceAccountNamespace(dir),
  };
}

function locate(source: AccessSource, env: NodeJS.ProcessEnv, serviceAccountDir: string): ClusterAccess {
  if (source.kubeconfig !== undefined) return loadKubeconfig([source.kubeconfig], source.context);

  const listed = (env.KUBECONFIG ?? '').trim().split(delimiter).filter(Boolean);
  if (listed.length > 0 && !source.inCluster) {
    // Like kubectl, pass over listed files that do not exist, unless none does.
    const present = listed.filter((file) => existsSync(file));
    return loadKubeconfig(present.length > 0 ? present : listed, source.context);
  }

  const token = join(serviceAccountDir, 'token');
  if (inPod(env) && existsSync(token) && source.context === undefined)
    return inCluster(env, serviceAccountDir);

  const home = join(env.HOME || homedir(), '.kube', 'config');
  if (!source.inCluster && existsSync(home)) return loadKubeconfig([home], source.context);

  if (source.context !== undefined) {
    throw new UsageError(
      '--context needs a kubeconfig, and none was found: give --kubeconfig, or leave --context out',
    );
  }
  throw new UsageError(
    inPod(env)
      ? `the service account token ${token} is missing: set automountServiceAccountToken to true, or give --kubeconfig`
      : 'found no kubeconfig and no pod around this process: give --kubeconfig, or use --lock local to run without a cluster',
  );
}

export function findClusterAccess(
  source: AccessSource,
  env: NodeJS.ProcessEnv,
  serviceAccountDir: string = SERVICE_ACCOUNT_DIR,
): ClusterAccess {
  const access = locate(source, env, serviceAccountDir);
  const warnings = new Set(access.warnings);
  const proxyFor = (server: URL): Proxy | null => {
    const found = proxyFromEnvironment(server, env);
    if (typeof found !== 'string') return found;
    warnings.add(found);
    return null;
  };
  const proxy = access.proxy ?? proxyFor(new URL(access.cluster.server));
  const oidc = access.oidc?.issuer ? { ...access.oidc, proxy: proxyFor(access.oidc.issuer) } : access.oidc;
  return { ...access, proxy, oidc, warnings: [...warnings] };
}
