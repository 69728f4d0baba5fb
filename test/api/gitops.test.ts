// A lock on a ConfigMap that is also in somebody's manifests (rule 12).
import { expect } from 'vitest';
import { LEADER_ANNOTATION, lockPath, type Sandbox, STAMP_ANNOTATION } from '../harness/index.ts';
import { LOCK_UPDATES } from '../harness/proxy.ts';
import { expectRenewals, expectTakeover, STEADY, test } from './fault-fixtures.ts';

const FIRST = { timings: STEADY, flags: { lock: 'configmaps', 'new-lock-wait': '0s' } };

async function appManifest({ cluster, namespace, election }: Sandbox) {
  const owner = await cluster.post(lockPath('configmaps', namespace), { metadata: { name: 'owner' } });
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {
      name: election,
      labels: { 'app.kubernetes.io/name': 'orders' },
      annotations: { note: 'ours' },
      finalizers: ['example.com/keep'],
      ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }],
    },
    data: { 'app.yaml': 'colour: red\n' },
    binaryData: { key: 'AP8=' },
  };
}

const kubectl = (sandbox: Sandbox, args: string[], manifest: object) =>
  sandbox.kubectl([...args, '-f', '-'], { input: JSON.stringify(manifest) });

/** kubectl reads the version and then writes, and gives up if a sidecar writes in between. */
async function replace(sandbox: Sandbox, manifest: object): Promise<void> {
  await kubectl(sandbox, ['replace'], manifest).catch((error: Error) => {
    if (!error.message.includes('(Conflict)')) throw error;
    return replace(sandbox, manifest);
  });
}

test.concurrent(
  "Lock a ConfigMap that also holds an app's data, labels and owner",
  async ({ trial, sandbox }) => {
    const manifest = await appManifest(sandbox);
    await kubectl(sandbox, ['apply', '--server-side'], manifest);
    const a = await trial.candidate('a', { ...FIRST, flags: { ...FIRST.flags, 'release-delay': '0s' } });
    await expectRenewals(a, (await a.untilLeader()).token, 1);

    const lock = await sandbox.lock('configmaps');
    expect(lock).toMatchObject(manifest);
    const ours = lock.metadata.managedFields.filter(({ manager }: any) => manager === 'leasehold');
    expect(ours.map(({ fieldsV1 }: any) => fieldsV1)).toEqual([
      {
        'f:metadata': {
          'f:annotations': {
            'f:leasehold.dev/history': {},
            [`f:${LEADER_ANNOTATION}`]: {},
            [`f:${STAMP_ANNOTATION}`]: {},
          },
        },
      },
    ]);
    await a.stop();
    expect(await sandbox.record('configmaps')).toMatchObject({ holderIdentity: '' });
    expect(await sandbox.lock('configmaps')).toMatchObject(manifest);
  },
);

test.concurrent.for(['false', 'true'])(
  'Re-apply that ConfigMap (--server-side=%s)',
  async (serverSide, { trial, sandbox }) => {
    const mode = `--server-side=${serverSide}`;
    const manifest = await appManifest(sandbox);
    await kubectl(sandbox, ['apply', mode], manifest);
    const a = await trial.candidate('a', {
      ...FIRST,
      timings: { leaseMs: 600_000, deadlineMs: 500_000, retryMs: 500 },
    });
    const { token } = await a.untilLeader();
    const changed = { ...manifest, data: { 'app.yaml': 'colour: blue\n' } };
    await kubectl(sandbox, ['apply', mode], manifest);
    await kubectl(sandbox, ['apply', mode], changed);
    await expectRenewals(a, token, 2);
    expect(await sandbox.lock('configmaps')).toMatchObject(changed);
    expect(a.logsMatching('restor')).toEqual([]);

    // A server-side diff reads the object twice, and would show a renewal that came in between.
    await a.proxy.holdRequest(LOCK_UPDATES, Infinity).hit();
    expect(await kubectl(sandbox, ['diff', mode], changed)).toBe('');
  },
);

test.concurrent('kubectl replace it under a healthy A', async ({ trial, sandbox }) => {
  const manifest = await appManifest(sandbox);
  await kubectl(sandbox, ['create'], manifest);
  const a = await trial.candidate('a', { ...FIRST, timings: { ...STEADY, retryMs: 1500 } });
  const { token } = await a.untilLeader();
  await replace(sandbox, manifest);
  await a.untilLog('restor');
  await expectRenewals(a, token, 1);
  expect(await sandbox.record('configmaps')).toMatchObject({ holderIdentity: 'a' });
});

test.concurrent('kubectl replace it while A is cut off', async ({ trial, sandbox }) => {
  // A's promise has to outlast the start of kubectl.
  const timings = { leaseMs: 6000, deadlineMs: 5000, retryMs: 500 };
  const manifest = await appManifest(sandbox);
  await kubectl(sandbox, ['create'], manifest);
  const a = await trial.candidate('a', { ...FIRST, timings });
  const { token } = await a.untilLeader();
  const b = await trial.candidate('b', { timings, flags: { lock: 'configmaps' } });
  await b.untilStatus({ holder: 'a' });

  a.proxy.swallow();
  await replace(sandbox, manifest);
  await expectTakeover(b, token);
  expect(await sandbox.lock('configmaps')).toMatchObject(manifest);
});
