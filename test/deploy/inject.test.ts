// The chart's admission policies, on an API server that runs them.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sharedCluster } from '../harness/fixtures.ts';
import { Scope, until, writeYaml, type Cluster } from '../harness/index.ts';
import { CHART } from '../pods/tools.ts';
import { helm, image, render, WITH_POLICIES } from './helm.ts';

const WRAPPER = '/run/leasehold/while-leader';
const MOUNT = { name: 'leasehold', mountPath: '/run/leasehold', readOnly: true };
const TOKEN_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';
const labels = { app: 'orders' };
const INJECT = { inject: { enabled: true, selector: labels }, serviceAccount: { name: 'default' } };
const main = { name: 'main', image: 'orders:1', command: ['work'], args: ['--hard'] };

const scope = new Scope();
let cluster: Cluster;

function install(on: Cluster, namespace: string, values: object, release = 'orders') {
  const file = writeYaml({ image, ...INJECT, ...values });
  return helm(['install', release, CHART, '--namespace', namespace, '--values', file], on.toolEnv());
}

/** Installs the chart in a new namespace. Returns the way to ask what the API server makes of a pod there. */
async function injecting(values: object = {}, usual: object = { containers: [main] }) {
  const namespace = await cluster.createNamespace();
  const core = `/api/v1/namespaces/${namespace}`;
  await install(cluster, namespace, values);
  const admit = (spec: object = {}, metadata: object = { labels }) =>
    cluster.post(`${core}/pods?dryRun=All&fieldValidation=Strict`, {
      metadata: { name: 'orders-0', ...metadata },
      // The harness turns off the admission plugin that would fill in the account.
      spec: { serviceAccountName: 'default', ...usual, ...spec },
    });
  await until(async () => (await admit()).spec.initContainers, 'the mutating policy');
  const refused = () =>
    admit({ os: { name: 'windows' } }).then(
      () => false,
      (error) => /only on Linux/.test(error.message),
    );
  await until(refused, 'the validating policy');
  return Object.assign(admit, { namespace });
}

let plain: Awaited<ReturnType<typeof injecting>>;
let wrapping: typeof plain;

beforeAll(async () => {
  cluster = await scope.apiServer({
    flags: [
      '--feature-gates=MutatingAdmissionPolicy=true',
      '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
    ],
  });
  [plain, wrapping] = await Promise.all([
    injecting(),
    injecting({ inject: { ...INJECT.inject, wrap: 'main' } }),
  ]);
});
afterAll(() => scope.close());

describe('a selected pod', () => {
  test("gets the chart's own sidecar, with users' text as text", async () => {
    const values = {
      lockAnnotations: { note: `"it's" \\ <ü> \n {{ x }} // 😀` },
      leaderService: { enabled: true },
    };
    const [admit, chart] = await Promise.all([injecting(values), render(values)]);
    const { metadata, spec } = await admit();
    const token = { name: 'leasehold-token', mountPath: TOKEN_PATH, readOnly: true };
    expect(spec.initContainers).toMatchObject([
      { ...chart.sidecar, volumeMounts: [...chart.sidecar.volumeMounts, token] },
    ]);
    expect(spec.volumes).toContainEqual(chart.pod.spec.volumes[0]);
    expect(spec.containers[0]).toMatchObject(main);
    expect(metadata.labels).toEqual({ ...labels, ...chart.find('Deployment').spec.selector.matchLabels });
  });

  test('keeps its init containers and mounts, and has one command wrapped', async () => {
    const cache = { name: 'cache', mountPath: '/cache' };
    const { spec } = await wrapping({
      automountServiceAccountToken: false,
      initContainers: [{ ...main, name: 'migrate' }],
      containers: [
        { ...main, name: 'exporter' },
        { ...main, volumeMounts: [cache] },
      ],
      volumes: [{ name: 'cache', emptyDir: {} }],
    });
    expect(spec.initContainers).toMatchObject([
      { name: 'leasehold' },
      { name: 'migrate', command: ['work'] },
    ]);
    expect(spec.containers).toMatchObject([
      { command: ['work'], volumeMounts: [MOUNT] },
      { command: [WRAPPER, 'work'], args: ['--hard'], volumeMounts: [cache, MOUNT] },
    ]);
    expect(spec.volumes.map(({ name }) => name)).toEqual(['cache', 'leasehold', 'leasehold-token']);
    expect(spec.initContainers[0].volumeMounts.map(({ mountPath }) => mountPath)).toContain(TOKEN_PATH);
  });

  test('is the same after twice as after once', async () => {
    const once = await wrapping();
    const twice = await wrapping(once.spec, { labels: once.metadata.labels });
    expect([twice.spec, twice.metadata.labels]).toEqual([once.spec, once.metadata.labels]);
    for (const command of [
      [WRAPPER, 'work'],
      ['sh', WRAPPER, 'work'],
    ]) {
      expect((await wrapping({ containers: [{ ...main, command }] })).spec.containers[0].command).toEqual(
        command,
      );
    }
  });

  test('that runs as root has a sidecar that does not', async () => {
    const userOf = async (runAsUser: number) =>
      (await plain({ securityContext: { runAsUser } })).spec.initContainers[0].securityContext.runAsUser;
    expect([await userOf(0), await userOf(1000)]).toEqual([65532, undefined]);
  });

  test("gets a proxy to its app's first port, and a delayed stop unless it has a hook", async () => {
    const hook = { exec: { command: ['drain'] } };
    const ports = [{ containerPort: 6379 }, { containerPort: 9121 }];
    const admit = await injecting(
      { proxy: { enabled: true, protocol: 'tcp' } },
      { containers: [{ ...main, ports }] },
    );
    const containers = [
      { ...main, name: 'own', lifecycle: { preStop: hook } },
      { ...main, name: 'started', lifecycle: { postStart: hook } },
      { ...main, ports },
    ];
    const { spec } = await admit({ containers });
    expect(spec.initContainers[0].env).toContainEqual({
      name: 'LEASEHOLD_PROXY_TO',
      value: 'tcp://127.0.0.1:6379',
    });
    const preStop = { sleep: { seconds: 3 } };
    expect(spec.containers.map(({ lifecycle }) => lifecycle)).toEqual([
      { preStop: hook },
      { postStart: hook, preStop },
      { preStop },
    ]);
    expect((await admit({ terminationGracePeriodSeconds: 0 })).spec.containers[0].lifecycle).toBeUndefined();
    await expect(admit({ containers: [main] })).rejects.toThrow('so set proxy.to');
  });

  const only = (fields: object) => ({ containers: [{ ...main, ...fields }] });
  test.for<[string, object]>([
    ['a container named leasehold', { initContainers: [{ ...main, name: 'leasehold' }] }],
    ['a volume named leasehold', { volumes: [{ name: 'leasehold', emptyDir: {} }] }],
    [
      'another volume at /run/leasehold',
      { ...only({ volumeMounts: [{ ...MOUNT, name: 'own' }] }), volumes: [{ name: 'own', emptyDir: {} }] },
    ],
    ['port 4040, so change sidecar.listen', only({ ports: [{ containerPort: 4040 }] })],
    ['port 4041, so change sidecar.metricsPort', only({ ports: [{ containerPort: 4041 }] })],
    ['set sidecar.listen to unix:', { hostNetwork: true }],
    ['its service account is not default', { serviceAccountName: 'other' }],
    ['no container named main', only({ name: 'app' })],
    ['no command to wrap', only({ command: undefined })],
    ['would restart every follower', only({ livenessProbe: { tcpSocket: { port: 80 } } })],
  ])('is refused: %s', async ([reason, spec]) => {
    await expect(wrapping(spec)).rejects.toThrow(new RegExp(`cannot be injected into this pod: .*${reason}`));
  });

  test('is refused if it lacks one of sidecar.appContainers', async () => {
    const admit = await injecting({ sidecar: { appContainers: ['main'] } });
    await expect(admit(only({ name: 'app' }))).rejects.toThrow('which sidecar.appContainers names');
  });

  test('is refused if it has the sidecar and an unwrapped command', async () => {
    const { spec } = await wrapping();
    await expect(wrapping({ ...spec, containers: [main] })).rejects.toThrow(`does not start with ${WRAPPER}`);
  });

  test('is refused if two releases select it, or the mutating policy has gone', async () => {
    const admit = await injecting();
    const refusal = () => admit().then(() => '', String);
    await install(cluster, admit.namespace, {}, 'billing');
    await expect.poll(refusal, { timeout: 30_000 }).toContain('perhaps from another release');
    for (const release of ['orders', 'billing']) {
      await cluster.kubectl(['delete', 'mutatingadmissionpolicy', `leasehold.${admit.namespace}.${release}`]);
    }
    await expect.poll(refusal, { timeout: 30_000 }).toContain('its MutatingAdmissionPolicy is missing');
  });
});

test('pods with other labels, or in other namespaces, are left alone', async () => {
  expect(
    (await plain({ hostNetwork: true }, { labels: { app: 'other' } })).spec.initContainers,
  ).toBeUndefined();
  expect((await plain({}, {})).spec.initContainers).toBeUndefined();
  const core = `/api/v1/namespaces/${await cluster.createNamespace()}`;
  const pod = await cluster.post(`${core}/pods`, {
    metadata: { name: 'a', labels },
    spec: { containers: [main] },
  });
  expect(pod.spec.initContainers).toBeUndefined();
});

test('the chart renders no Deployment, binds the named account, and prefers v1', async () => {
  const beta = '--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy';
  const values = { ...INJECT, serviceAccount: { create: false, name: 'theirs' } };
  const { objects, kinds, find } = await render(values, { flags: [beta, ...WITH_POLICIES.flags] });
  expect(kinds.filter((kind) => !kind.includes('Admission'))).toEqual(['Role', 'RoleBinding']);
  expect(find('RoleBinding').subjects[0].name).toBe('theirs');
  const policies = objects.filter(({ kind }) => kind.includes('Admission'));
  expect(policies.map(({ apiVersion }) => apiVersion)).toEqual(
    Array(4).fill('admissionregistration.k8s.io/v1'),
  );
});

test('a cluster without the API gets a sentence', async () => {
  await expect(install(sharedCluster(), 'default', {})).rejects.toThrow('which this cluster does not serve');
});
