import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import {
  condaKubernetes,
  output,
  ROOT,
  tempDir,
  which,
  type Proc,
  type RunOptions,
  type Scope,
} from '../../harness/index.ts';
import { podTools } from '../tools.ts';
import { isolate } from './isolate.ts';

export const NODE_IP = '10.244.0.1';
export const IMAGE = { repository: 'localhost/leasehold', tag: 'test' };

const DEBIAN_PACKAGES =
  'buildah containerd runc containernetworking-plugins busybox-static nftables iproute2';

/** A one-node cluster with a real kubelet, in a network namespace that has no link to any other. */
export class PodCluster {
  /** Builds the Dockerfile in `context` and starts a cluster that has the image. Both go when the scope closes. */
  static async start(scope: Scope, context = ROOT): Promise<PodCluster> {
    checkMachine();
    const [kubernetes, tools] = [await condaKubernetes(), await podTools()];
    const state = tempDir();
    const env = {
      // Last, so that the Node and OpenSSL among the tools do not replace the machine's.
      PATH: [kubernetes, process.env.PATH, tools].join(delimiter),
      HOME: tempDir(),
      KUBECONFIG: join(state, 'kubeconfig'),
    };

    const registry = (await output('npm', ['config', 'get', 'registry'])).trim();
    const build = isolate(scope, 'images.sh', [context, dirname(tools), registry, join(state, 'images')], {
      state,
      network: 'shared',
      env: { ...process.env, HOME: env.HOME },
    });
    if ((await build.exited).code !== 0) throw new Error(`The image was not built\n${build.report()}`);

    const node = isolate(scope, 'node.sh', [state], { state, network: 'own', env });
    await node.until(() => node.stdout.includes('ready'), 'the cluster to be ready', { timeoutMs: 300_000 });
    return new PodCluster(state, node, env, join(tools, 'helm'));
  }

  private constructor(
    readonly state: string,
    private readonly node: Proc,
    private readonly env: NodeJS.ProcessEnv,
    private readonly helmPath: string,
  ) {}

  /** Runs a program on the cluster's network, and returns what it printed. */
  run(command: string[], options?: RunOptions): Promise<string> {
    return output('nsenter', this.#enter(command), { env: this.env, timeoutMs: 200_000, ...options });
  }

  spawn(scope: Scope, command: string[]): Proc {
    return scope.spawn('nsenter', this.#enter(command), { env: this.env, name: command[0] });
  }

  helm(args: string[], options?: RunOptions): Promise<string> {
    return this.run([this.helmPath, ...args], options);
  }

  /** SIGKILL, behind the kubelet's back. Takes the containerID of a pod's status. */
  async kill(containerId: string): Promise<void> {
    const socket = `/proc/${this.node.pid}/root/run/containerd/containerd.sock`;
    const ctr = ['ctr', '--address', socket, '--namespace', 'k8s.io'];
    await this.run([...ctr, 'task', 'kill', '--signal', 'SIGKILL', containerId.replace('containerd://', '')]);
  }

  /** Silently drops all traffic between a pod and the API server, and no other. Returns the way to heal that. */
  partition(podIp: string): Promise<() => Promise<unknown>> {
    // Both ways: a watch would go on delivering events for a while, even with no acknowledgements.
    return this.#filter(
      `partition_${podIp}`,
      `chain input { type filter hook input priority 0; ip saddr ${podIp} tcp dport 6443 drop; }
      chain output { type filter hook output priority 0; ip daddr ${podIp} tcp sport 6443 drop; }`,
    );
  }

  /** Drops the node's traffic to a port of a pod, such as the kubelet's probes. Returns the way to heal that. */
  block(podIp: string, port: number): Promise<() => Promise<unknown>> {
    return this.#filter(
      `block_${podIp}`,
      `chain output { type filter hook output priority 0; ip daddr ${podIp} tcp dport ${port} drop; }`,
    );
  }

  async #filter(name: string, chains: string): Promise<() => Promise<unknown>> {
    const table = name.replaceAll('.', '_');
    await this.run(['nft', `table ip ${table} {\n${chains}\n}`]);
    return () => this.run(['nft', `add table ip ${table}; delete table ip ${table}`]);
  }

  #enter(command: string[]): string[] {
    // The number of a dead process may come to name one on the machine's own network.
    if (!this.node.running) throw new Error(`The cluster has stopped\n${this.node.report()}`);
    return ['--target', String(this.node.pid), '--net', '--', ...command];
  }
}

function checkMachine(): void {
  if (process.getuid?.() !== 0 || !existsSync('/sys/fs/cgroup/memory')) {
    throw new Error('The pods tier needs root, on Linux with cgroup v1.');
  }
  const missing = [
    ...['buildah', 'containerd', 'runc', 'nft', 'ip', 'curl'].filter((program) => !which(program)),
    ...['/bin/busybox', '/usr/lib/cni/bridge'].filter((file) => !existsSync(file)),
  ];
  if (missing.length > 0) {
    throw new Error(`The pods tier lacks ${missing.join(', ')}: apt-get install ${DEBIAN_PACKAGES} curl`);
  }
}
