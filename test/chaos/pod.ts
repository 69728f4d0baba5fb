import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Flags, freePort, tempDir, until, type Proc, type Sidecar } from '../harness/index.ts';
import { exited, PodObject, RUNNING } from '../harness/pod-object.ts';
import { FaultProxy } from '../harness/proxy.ts';
import type { Arena } from './arena.ts';

const APP = fileURLToPath(new URL('app.mjs', import.meta.url));

const freeAddress = async () => `127.0.0.1:${await freePort()}`;

/** The API server may be down, so a report comes late, as a kubelet's would. It is never untrue when it is made. */
const insist = <T>(act: () => Promise<T>) =>
  until(act, 'the API server to take a change of a pod', { everyMs: 250 });

/** An app and its sidecar, which keeps its name, ports and state dir through restarts. A replacement keeps the ports. */
export class Pod {
  name = '';
  app!: Proc;
  sidecar!: Sidecar;
  object?: PodObject;
  /** A fault is at work on it. */
  busy = false;
  /** When its sidecar last ran again after SIGSTOP, or Infinity while it is stopped. */
  thawedAt = -Infinity;
  #stateDir = '';
  #generation = 0;

  static async start(arena: Arena, index: number): Promise<Pod> {
    const flags: Flags = { ...arena.plan.flags(index), listen: await freeAddress() };
    const pod = new Pod(arena, index, flags, await FaultProxy.open(arena.sandbox));
    if (arena.plan.proxied) {
      flags['proxy-listen'] = await freeAddress();
      flags['proxy-peer'] = await freeAddress();
      flags['proxy-to'] = await arena.traffic.serve(pod);
    }
    await pod.create();
    return pod;
  }

  private constructor(
    private readonly arena: Arena,
    private readonly index: number,
    readonly flags: Flags,
    readonly proxy: FaultProxy,
  ) {}

  /** Whether its sidecar may be ended. A leak shows only in one that lives through the whole run. */
  get mortal(): boolean {
    return this.index >= 2;
  }

  async create(): Promise<void> {
    const { plan, sandbox } = this.arena;
    this.name = plan.pods[this.index] + (this.#generation++ || '');
    this.#stateDir = join(tempDir(), 'state');
    this.startApp();
    if (plan.knowsPods) this.object = await insist(() => new PodObject(sandbox, this.name).create());
    await this.startSidecar();
  }

  /** As a kubelet does it: the app first, then the sidecar, and only then the report. */
  async delete(signal: NodeJS.Signals): Promise<void> {
    const { cluster } = this.arena.sandbox;
    const object = this.object!;
    await insist(() => object.delete());
    await this.app.kill();
    await this.stopSidecar(signal);
    this.arena.stoppedAt.set(this.name, performance.now());
    await this.report('Failed');
    await insist(() => cluster.request('DELETE', `${object.path}?gracePeriodSeconds=0`));
  }

  startApp(): void {
    const { sandbox, store } = this.arena;
    const gate = `http://${this.flags.listen}/v1/${this.flags.shards ? 'shards' : 'leader'}`;
    this.app = sandbox.scope.spawn(process.execPath, [APP, this.name, gate, store.url], {
      name: `app ${this.name}`,
    });
  }

  async startSidecar(): Promise<void> {
    const flags = { ...this.flags, kubeconfig: this.proxy.kubeconfig, 'pod-uid': this.object?.uid };
    this.sidecar = await this.arena.sandbox.sidecar(this.name, { stateDir: this.#stateDir, flags });
    this.arena.witness.watch(this.sidecar);
    await this.report();
  }

  async stopSidecar(signal: NodeJS.Signals): Promise<void> {
    const { code } = await this.sidecar.stop(signal);
    if (signal === 'SIGTERM' && code !== 0) throw new Error(`A clean stop failed:\n${this.sidecar.report()}`);
  }

  /** Writes into the Pod's status which of its processes run. */
  async report(phase?: string): Promise<void> {
    const { object } = this;
    const statusOf = ({ running }: Proc) => (running ? RUNNING : exited());
    if (object)
      await insist(() => object.report({ phase, app: statusOf(this.app), sidecar: statusOf(this.sidecar) }));
  }
}
