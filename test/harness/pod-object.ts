import type { Cluster } from './cluster.ts';
import type { Rule } from './locks.ts';

export const READ_PODS: Rule = { apiGroups: [''], resources: ['pods'], verbs: ['get', 'list', 'watch'] };

const image = 'registry.example.com/app';
const containerID = 'containerd://1';

function containerStatus(name: string, running: boolean) {
  const state = running ? { running: {} } : { terminated: { exitCode: 137, reason: 'Error', containerID } };
  return { name, image, imageID: '', restartCount: 0, containerID, ready: running, state };
}

/** A Pod with an app and a native sidecar, for a script that runs both as processes and reports on them. */
export class PodObject {
  static async create(cluster: Cluster, namespace: string, name: string): Promise<PodObject> {
    const path = `/api/v1/namespaces/${namespace}/pods`;
    const spec = {
      // Only a pod that is bound to a node is deleted gracefully.
      nodeName: namespace,
      containers: [{ name: 'app', image }],
      initContainers: [{ name: 'leasehold', image, restartPolicy: 'Always' }],
    };
    // An earlier try may have landed.
    const { metadata } =
      (await cluster.find(`${path}/${name}`)) ?? (await cluster.post(path, { metadata: { name }, spec }));
    const pod = new PodObject(cluster, `${path}/${name}`, metadata.uid);
    await pod.report({ app: true, sidecar: true });
    return pod;
  }

  private constructor(
    private readonly cluster: Cluster,
    readonly path: string,
    readonly uid: string,
  ) {}

  /** Says which containers run. */
  report({ app, sidecar }: { app: boolean; sidecar: boolean }, phase = 'Running') {
    const status = {
      phase,
      containerStatuses: [containerStatus('app', app)],
      initContainerStatuses: [containerStatus('leasehold', sidecar)],
    };
    return this.cluster.patch(`${this.path}/status`, { status });
  }
}

/** Reports every container of a pod as running, where no kubelet does. Returns the pod. */
export async function reportRunning(cluster: Cluster, path: string) {
  const { containers, initContainers = [] } = (await cluster.get(path)).spec;
  const running = (list: { name: string }[]) => list.map(({ name }) => containerStatus(name, true));
  const status = {
    phase: 'Running',
    containerStatuses: running(containers),
    initContainerStatuses: running(initContainers),
  };
  return cluster.patch(`${path}/status`, { status });
}
