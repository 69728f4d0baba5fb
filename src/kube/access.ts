// How to reach a cluster, and as whom.
import type { Cluster, User } from '@kubernetes/client-node';

export interface ExecPlugin {
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly provideClusterInfo: boolean;
}

export interface ClusterAccess {
  readonly cluster: Cluster;
  readonly user: User;
  /** These two stand apart because client-node ignores the first, and runs the second with no time-out. */
  readonly tokenFile: string | null;
  readonly exec: ExecPlugin | null;
  /** The context's, if it names one. */
  readonly namespace: string | null;
}
