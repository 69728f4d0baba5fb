// What a section works with: a namespace on the one API server, and the programs under test.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import {
  Account,
  type ApiServer,
  bundle,
  cleanEnv,
  type Flags,
  freePort,
  type LockKind,
  lockPath,
  NODE,
  type Proc,
  releasedLock,
  request,
  type Rule,
  Scope,
  toArgs,
  uniqueName,
} from '../test/harness/index.ts';
import { PEER } from './peer.ts';

/** The default timings, of leasehold and of the peer. No sidecar is given a timing flag. */
export const LEASE_MS = 15_000;
export const DEADLINE_MS = 10_000;
export const RETRY_MS = 2000;
/** client-go's followers poll every 1 to 2.2 retry periods. */
export const PEER_MEAN_POLL_MS = 1.6 * RETRY_MS;
export const PEER_LONGEST_POLL_MS = 2.2 * RETRY_MS;

export const SIDECARS = ['leasehold', 'client-go'] as const;
export const PROGRAMS = [...SIDECARS, 'bare Node'] as const;
/** With a state dir in memory and a readiness probe, as the chart and the kustomize component run it. */
export const DEPLOYED = 'leasehold as deployed';
export type Program = (typeof PROGRAMS)[number] | typeof DEPLOYED;
const PROBE_MS = 2000;
/** Flags for a sidecar that keeps every promise: unless told otherwise, they run with `--release-delay=0s`. */
export const DEFAULT_DELAY: Flags = { 'release-delay': undefined };

export interface Server {
  proc: Proc;
  /** The URL of `/v1/leader`. */
  gate: string;
  /** From exec to the first answer. */
  startMs: number;
  /** Those that it was started with, `identity` among them. */
  flags: Flags;
}

const LOCK_VERBS = ['get', 'update', 'patch', 'create', 'list', 'watch'];
const RULES: Rule[] = [
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: LOCK_VERBS },
  { apiGroups: [''], resources: ['configmaps', 'endpoints'], verbs: LOCK_VERBS },
  { apiGroups: [''], resources: ['events'], verbs: ['create'] },
];

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export const randomMs = (upToMs: number) => Math.random() * upToMs;

export function inParallel<T>(count: number, job: (index: number) => Promise<T>): Promise<T[]> {
  return Promise.all(range(count).map(job));
}

/** One queue for each core: a hundred processes that start at once would starve the leaders among them. */
const queues = range(availableParallelism()).map((): Promise<unknown> => Promise.resolve());

export function queued<T>(job: () => Promise<T>): Promise<T> {
  const result = Promise.resolve(queues.shift()).then(job);
  queues.push(result.catch(() => {}));
  return result;
}

export class Stage {
  readonly scope = new Scope();
  readonly #env = cleanEnv();
  #closed = false;

  static async open(api: ApiServer, namespace: string, trials: number): Promise<Stage> {
    await api.createNamespace(namespace);
    const account = await Account.create(api, namespace, RULES);
    return new Stage(api, namespace, trials, account, account.kubeconfig());
  }

  private constructor(
    readonly api: ApiServer,
    readonly namespace: string,
    readonly trials: number,
    readonly account: Account,
    readonly kubeconfig: string,
  ) {}

  newAccount(moreRules: Rule[] = []): Promise<Account> {
    return Account.create(this.api, this.namespace, [...RULES, ...moreRules]);
  }

  /** Creates a released lock, which spares its first leader the wait for a new one. Returns its name. */
  async election(name = uniqueName('election'), kind: LockKind = 'leases'): Promise<string> {
    await this.api.post(lockPath(kind, this.namespace), releasedLock(kind, name));
    return name;
  }

  /** When one trial fails, those beside it must not go on starting processes under the next section. */
  assertOpen(): void {
    if (this.#closed) throw new Error(`The section ${this.namespace} is over`);
  }

  spawn(command: string, args: string[], name?: string): Proc {
    this.assertOpen();
    return this.scope.spawn(command, args, { env: this.#env, name });
  }

  /** Starts a program, and waits for its first answer. */
  launch(program: Program, election: string, moreFlags: Flags = {}): Promise<Server> {
    return queued(async () => {
      const port = await freePort();
      const deployment = program === DEPLOYED ? await this.#deployment() : undefined;
      const flags = {
        identity: uniqueName('pod'),
        election,
        kubeconfig: this.kubeconfig,
        ...deployment,
        ...moreFlags,
      };
      const [command, ...args] = commandLine(program, port, flags);
      const proc = this.spawn(command, args, program);
      // Spawning returns after exec, so the cost of forking this large process is left out.
      const since = performance.now();
      const gate = `http://127.0.0.1:${port}/v1/leader`;
      await proc.until(() => request(gate), 'its first answer', { everyMs: 1 });
      const startMs = performance.now() - since;
      if (deployment) probeWhileRunning(proc, deployment['metrics-listen']);
      return { proc, gate, startMs, flags };
    });
  }

  async #deployment() {
    const folder = mkdtempSync('/dev/shm/leasehold-bench-');
    const address = `127.0.0.1:${await freePort()}`;
    this.scope.defer(() => rmSync(folder, { recursive: true, force: true }));
    return { 'state-dir': folder, 'metrics-listen': address };
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.scope.close();
  }
}

/** As a kubelet does. It ends with the process, since a freed port may become somebody else's. */
function probeWhileRunning(proc: Proc, address: string): void {
  const probe = setInterval(() => void request(`http://${address}/readyz`).catch(() => {}), PROBE_MS);
  void proc.exited.then(() => clearInterval(probe));
}

function commandLine(program: Program, port: number, flags: Flags): string[] {
  const listen = `127.0.0.1:${port}`;
  switch (program) {
    case 'leasehold':
    case DEPLOYED:
      return [
        NODE,
        bundle(),
        ...toArgs({ listen, 'metrics-listen': '127.0.0.1:0', 'release-delay': '0s', ...flags }),
      ];
    case 'client-go':
      return [PEER, ...toArgs({ listen, ...flags })];
    case 'bare Node':
      return [NODE, join(import.meta.dirname, 'bare.cjs'), String(port)];
  }
}
