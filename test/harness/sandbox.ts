import { Account } from './account.ts';
import type { Cluster } from './cluster.ts';
import { cli } from './leasehold.ts';
import { lockPath, lockRules, recordOf, releasedLock, type LockKind, type Rule } from './locks.ts';
import type { Exit, RunOptions } from './process.ts';
import type { Scope } from './scope.ts';
import type { Sidecar, SidecarOptions } from './sidecar.ts';
import { until } from './until.ts';

const ELECTION = 'orders-leader';

/** One election in a namespace of its own, with an account that may use every kind of lock of that name. */
export class Sandbox {
  readonly election = ELECTION;
  readonly namespace: string;
  /** The path of the account's kubeconfig, whose context names the namespace. */
  readonly kubeconfig: string;

  static async open(scope: Scope, cluster: Cluster): Promise<Sandbox> {
    const namespace = await cluster.createNamespace();
    return new Sandbox(scope, cluster, await Account.create(cluster, namespace, lockRules(ELECTION)));
  }

  private constructor(
    readonly scope: Scope,
    readonly cluster: Cluster,
    readonly account: Account,
  ) {
    this.namespace = account.namespace;
    this.kubeconfig = account.kubeconfig();
  }

  newAccount(rules: Rule[], name?: string): Promise<Account> {
    return Account.create(this.cluster, this.namespace, rules, name);
  }

  sidecar(identity: string, options: SidecarOptions = {}): Promise<Sidecar> {
    const flags = { election: this.election, kubeconfig: this.kubeconfig, ...options.flags };
    return this.scope.sidecar(identity, { ...options, flags });
  }

  sidecars(identities: string[], options?: SidecarOptions): Promise<Sidecar[]> {
    return Promise.all(identities.map((identity) => this.sidecar(identity, options)));
  }

  /** Runs `leasehold ARGS` with the account's kubeconfig in KUBECONFIG. */
  cli(args: string[], options: RunOptions = {}): Promise<Exit> {
    return cli(args, { ...options, env: { KUBECONFIG: this.kubeconfig, ...options.env } });
  }

  kubectl(args: string[], options?: RunOptions): Promise<string> {
    return this.cluster.kubectl(['--namespace', this.namespace, ...args], options);
  }

  lockPath(kind: LockKind = 'leases'): string {
    return lockPath(kind, this.namespace, this.election);
  }

  /** The lock object, or undefined if there is none. */
  lock(kind?: LockKind) {
    return this.cluster.find(this.lockPath(kind));
  }

  async record(kind?: LockKind) {
    return recordOf(await this.lock(kind));
  }

  /** Waits until the lock has been seen to change this many times. */
  async untilRenewed(times: number, kind?: LockKind): Promise<void> {
    const versions = new Set<string>();
    const enough = async () => versions.add((await this.lock(kind)).metadata.resourceVersion).size > times;
    await until(enough, `${times} renewals`, { everyMs: 100 });
  }

  /** Waits for the one write by which a follower marks itself as next (rule 14), which could cross a later step. */
  async untilLinedUp(): Promise<void> {
    await until(
      async () => (await this.lock()).metadata.annotations['leasehold.dev/next'],
      'a follower in line',
    );
  }

  /** Creates the lock as released, which spares the first leader the wait for a new lock (rule 6). */
  seedReleased(kind: LockKind = 'leases') {
    return this.cluster.post(lockPath(kind, this.namespace), releasedLock(kind, this.election));
  }
}
