// How to reach a cluster, and as whom.
import type { Cluster, User } from '@kubernetes/client-node';

export interface ExecPlugin {
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly installHint: string | null;
  readonly needsTerminal: boolean;
  readonly provideClusterInfo: boolean;
  /** What the plugin is told of the cluster, beyond how to reach it. */
  readonly clusterExtras: object;
}

export interface Proxy {
  readonly url: URL;
  /** The field or variable that names it. */
  readonly source: string;
  /** A variable is often set for a whole pod, with no thought of the API server. If its proxy fails, we go without. */
  readonly optional: boolean;
}

/** A string is empty where the kubeconfig gives none. */
export interface OidcProvider {
  readonly issuer: URL | null;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly idToken: string;
  readonly refreshToken: string;
  readonly caFile: string;
  readonly caData: string;
  readonly proxy: Proxy | null;
}

export interface ClusterAccess {
  readonly cluster: Cluster;
  readonly user: User;
  /** These stand apart because client-node ignores them, or lacks a time-out or a check for them. */
  readonly tokenFile: string | null;
  readonly exec: ExecPlugin | null;
  readonly oidc: OidcProvider | null;
  readonly impersonation: Readonly<Record<string, string[]>>;
  readonly proxy: Proxy | null;
  /** Settings that have no effect, each in a sentence. */
  readonly warnings: readonly string[];
  /** The context's, if it names one. */
  readonly namespace: string | null;
}
