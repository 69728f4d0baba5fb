import { writeYaml } from '../../test/harness/index.ts';
import type { Namespace } from '../../test/pods/namespace.ts';
import { RELEASE, REPLICAS, Scene } from '../../test/pods/scene.ts';
import { PEER } from '../peer.ts';

/** The chart's pods, with the peer as their native sidecar. */
async function installPeer(namespace: Namespace): Promise<Scene> {
  const scene = await Scene.install(namespace, { deployment: { replicas: 0 } });
  // The binary is mounted from the machine, which the restricted level forbids.
  const level = 'pod-security.kubernetes.io/enforce=privileged';
  await namespace.kubectl('label', '--overwrite', 'namespace', namespace.name, level);
  const { metadata, ...deployment } = await namespace.get('deployment', RELEASE);
  const pod = deployment.spec.template.spec;
  const [{ name, image, env, resources, restartPolicy }] = pod.initContainers;
  const flags = [`-election=${RELEASE}-leader`, '-identity=$(POD_NAME)', '-listen=127.0.0.1:4040'];
  const volumeMounts = [{ name: 'peer', mountPath: '/peer', readOnly: true }];
  pod.initContainers = [
    { name, image, env, resources, restartPolicy, command: ['/peer', ...flags], volumeMounts },
  ];
  pod.volumes.push({ name: 'peer', hostPath: { path: PEER, type: 'File' } });
  deployment.spec.replicas = REPLICAS;
  const file = writeYaml({ ...deployment, metadata: { name: metadata.name } });
  await namespace.kubectl('replace', '--filename', file);
  return scene;
}

export const CONTENDERS = {
  leasehold: (namespace: Namespace) => Scene.install(namespace),
  'client-go': installPeer,
};
