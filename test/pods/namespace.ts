import { uniqueName, until, writeYaml, type Proc, type Scope } from '../harness/index.ts';
import { IMAGE, type PodCluster } from './cluster/index.ts';
import { Journal } from './journal.ts';
import { CHART } from './tools.ts';

export const LEADER_LABEL = 'leasehold.dev/leader';
export const PATIENT = { timeoutMs: 90_000, everyMs: 500 };

/** One test's namespace. It enforces the restricted Pod Security level, so every pod that runs has passed it. */
export class Namespace {
  static async create(scope: Scope, cluster: PodCluster): Promise<Namespace> {
    const namespace = new Namespace(scope, cluster, uniqueName('test'));
    await cluster.run(['kubectl', 'create', 'namespace', namespace.name]);
    scope.defer(() => cluster.run(['kubectl', 'delete', 'namespace', namespace.name, '--wait=false']));
    await namespace.kubectl(
      'label',
      'namespace',
      namespace.name,
      'pod-security.kubernetes.io/enforce=restricted',
    );
    return namespace;
  }

  private constructor(
    readonly scope: Scope,
    readonly cluster: PodCluster,
    readonly name: string,
  ) {}

  kubectl(...args: string[]): Promise<string> {
    return this.cluster.run(['kubectl', '--namespace', this.name, ...args]);
  }

  helm(...args: string[]): Promise<string> {
    return this.cluster.helm(['--namespace', this.name, ...args]);
  }

  async get(...args: string[]) {
    return JSON.parse(await this.kubectl('get', '--output', 'json', ...args));
  }

  async podNames(selector = ''): Promise<string[]> {
    const { items } = await this.get('pods', '--selector', selector);
    return items.map((pod) => pod.metadata.name);
  }

  inSidecar(pod: string, ...command: string[]): Promise<string> {
    return this.kubectl('exec', pod, '--container', 'leasehold', '--', ...command);
  }

  /** The status document of a pod's sidecar. */
  async statusOf(pod: string) {
    return JSON.parse(await this.inSidecar(pod, 'cat', '/run/leasehold/status.json'));
  }

  /** A process that prints a line, by JSONPath, for each event of a watch. */
  async watch(selection: string[], line: string): Promise<Proc> {
    const options = ['--watch', '--output-watch-events', '--output', `jsonpath=${line}{"\\n"}`];
    const watch = this.cluster.spawn(this.scope, [
      'kubectl',
      '--namespace',
      this.name,
      'get',
      ...selection,
      ...options,
    ]);
    await watch.until(() => watch.stdout, 'the watch to start');
    return watch;
  }

  /** The kubelet's status of a pod's sidecar, native or not. */
  async sidecarOf(pod: string) {
    const { initContainerStatuses = [], containerStatuses } = (await this.get('pod', pod)).status;
    return [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === 'leasehold');
  }

  /** Installs or upgrades the chart, and waits for its pods. */
  deploy(release: string, values: object = {}): Promise<string> {
    const file = writeYaml({ image: IMAGE, ...values });
    return this.helm('upgrade', '--install', release, CHART, '--values', file, '--wait');
  }

  /** Installs the chart with a leader Service and apps that write to a new journal. */
  async deployWriters(release: string, values: object = {}, settings?: Record<string, string>) {
    const journal = await Journal.open(this.scope, this.cluster);
    const app = journal.writer(settings);
    // Nobody has used a lock in a new namespace, so there is nobody to wait for.
    await this.deploy(release, { app, newLockWait: '0s', leaderService: { enabled: true }, ...values });
    return journal;
  }

  /** Waits until twenty connections in a row to a Service are all answered by `pod`. */
  async untilServiceReachesOnly(service: string, pod: string): Promise<void> {
    const { clusterIP, ports } = (await this.get('service', service)).spec;
    const urls = Array<string>(20).fill(`http://${clusterIP}:${ports[0].port}/`);
    const curl = ['curl', '--silent', '--fail-early', '--max-time', '5', '--header', 'Connection: close'];
    await until(
      async () => {
        const answers = await this.cluster.run([...curl, '--write-out', '|', ...urls]);
        const fromPod = answers.split('|').filter((answer) => answer.includes(pod));
        if (fromPod.length !== urls.length) throw new Error(`The answers were ${answers}`);
        return true;
      },
      `the Service ${service} to reach only ${pod}`,
      PATIENT,
    );
  }

  /** What a failed test prints. */
  async report(): Promise<string> {
    const logs = (await this.podNames()).map((pod) => [
      'logs',
      pod,
      '--all-containers',
      '--prefix',
      '--tail=30',
    ]);
    const commands = [
      ['get', 'pods', '--show-labels'],
      ['get', 'leases', '--output=yaml'],
      ['events'],
      ...logs,
    ];
    return (await Promise.all(commands.map((args) => this.kubectl(...args).catch(String)))).join('\n');
  }
}
