import { describe } from 'vitest';
import { until, writeYaml } from '../../harness/index.ts';
import { IMAGE } from '../cluster/index.ts';
import { test } from '../context.ts';
import { loggedSpells, loggedSuccessor } from '../logs.ts';
import { PATIENT } from '../namespace.ts';

const labels = { app: 'theirs' };
const selector = 'app=theirs';

/** A pod that knows nothing of leasehold, and gives its containers no token. */
function template(script: string, restartPolicy = 'Always') {
  const container = {
    image: `localhost/busybox:${IMAGE.tag}`,
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const spec = {
    restartPolicy,
    automountServiceAccountToken: false,
    securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: 'RuntimeDefault' } },
    initContainers: [{ ...container, name: 'migrate', command: ['true'] }],
    containers: [{ ...container, name: 'app', command: ['sh', '-c', script] }],
  };
  return { metadata: { labels }, spec };
}

function workload(kind: string, spec: object) {
  const apiVersion = kind === 'Job' ? 'batch/v1' : 'apps/v1';
  return { apiVersion, kind, metadata: { name: kind.toLowerCase() }, spec };
}

describe.concurrent('injection', () => {
  test('makes one writer of a Deployment, a StatefulSet and a DaemonSet, and lets a Job finish', async ({
    namespace,
    expect,
  }) => {
    const create = (object: object, ...flags: string[]) =>
      namespace.kubectl('create', '--filename', writeYaml(object), ...flags);
    await namespace.deploy('gate', {
      inject: { enabled: true, selector: labels, wrap: 'app' },
      serviceAccount: { name: 'default' },
      newLockWait: '0s',
    });
    namespace.scope.defer(() => namespace.helm('uninstall', 'gate'));
    const probe = { apiVersion: 'v1', kind: 'Pod', ...template('true'), metadata: { name: 'probe', labels } };
    const injected = async () =>
      (await create(probe, '--dry-run=server', '--output=yaml')).includes('while-leader');
    await until(injected, 'the policy to be in force', PATIENT);

    await create(workload('Job', { template: template('echo "led with $LEASEHOLD_TOKEN"', 'Never') }));
    await namespace.kubectl('wait', 'job/job', '--for=condition=Complete', '--timeout=120s');
    expect(await namespace.kubectl('logs', 'job/job', '--container=app')).toMatch(/^led with \d+$/m);
    await namespace.kubectl('delete', 'job/job', '--cascade=foreground');

    const writer = template('while true; do echo "token $LEASEHOLD_TOKEN"; sleep 0.5; done');
    for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet']) {
      const own = { ...labels, kind };
      await create(
        workload(kind, {
          selector: { matchLabels: own },
          template: { ...writer, metadata: { labels: own } },
        }),
      );
    }
    await until(async () => (await namespace.podNames(selector)).length === 3, 'three pods', PATIENT);
    await namespace.kubectl(
      'wait',
      'pods',
      '--selector',
      selector,
      '--for=condition=Ready',
      '--timeout=120s',
    );
    const spells = await loggedSpells(namespace, selector);
    const leader = spells.at(-1)!.pod;
    await expect(
      namespace.kubectl('exec', leader, '--container=app', '--', 'ls', '/var/run/secrets'),
    ).rejects.toThrow('No such file');

    await namespace.inSidecar(leader, 'leasehold', 'step-down');
    expect((await loggedSuccessor(namespace, selector, spells.length)).pod).not.toBe(leader);
  });
});
