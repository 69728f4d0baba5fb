import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import {
  cli,
  freePort,
  LEADER_ANNOTATION,
  type LockKind,
  lockRules,
  tempDir,
  toArgs,
  until,
} from '../harness/index.ts';
import { EVERYTHING, FaultProxy } from '../harness/proxy.ts';
import { admitWith, denying, patching, WEBHOOK } from '../harness/webhook.ts';
import { doctor, withRole } from './doctor.ts';
import { createObject, holdLock, recordFields } from './other-elector.ts';
import { NEVER_EXPIRES, startLeader } from './pair.ts';

test.concurrent('passes beside a healthy leader, and writes nothing', async ({ sandbox }) => {
  await startLeader(sandbox, { timings: NEVER_EXPIRES });
  const proxy = await FaultProxy.open(sandbox);
  const { code, said } = await doctor(sandbox, { kubeconfig: proxy.kubeconfig, 'lease-duration': '600s' });
  expect(said).toContain(`ok connection reached ${proxy.url} as ${sandbox.account.user}`);
  expect(said).toContain('ok lock --lock auto would hold leases');
  expect(said).toContain('ok permissions may get, update, create, list, watch leases');
  expect(said).toContain('ok timings a has a lease duration of 600s, the same as ours');
  expect(said).toContain('ok admission');
  expect(said).toContain('ok migration');
  expect(said).toContain('ok gitops');
  expect(code).toBe(0);
  expect(
    proxy.seen(
      ({ method, path }) => method !== 'GET' && !/(\/selfsubject\w*reviews|&dryRun=All)$/.test(path),
    ),
  ).toEqual([]);
});

test.concurrent(
  'names each missing permission, and prints a Role that mends them all',
  async ({ sandbox }) => {
    const account = await sandbox.newAccount(lockRules(sandbox.election, ['leases'], ['get']));
    const flags = {
      kubeconfig: account.kubeconfig(),
      lock: 'configmapsleases',
      identity: 'a',
      'leader-label': 'x=y',
    };
    const { code, said, role } = await doctor(sandbox, flags);
    expect(said).toContain('FAIL permissions may not get, update, create configmaps');
    expect(said).toContain('ok permissions may get leases');
    expect(said).toContain('FAIL permissions may not update, create leases');
    expect(said).toContain('warn permissions may not list, watch leases');
    expect(said).toContain('warn permissions may not create events');
    expect(said).toContain('FAIL permissions may not list, patch pods');
    expect(code).toBe(1);

    const mended = await withRole(sandbox, role, () => doctor(sandbox, flags));
    expect(mended).toMatchObject({ code: 0, said: expect.stringContaining('0 failed, 0 warned') });
  },
);

test.concurrent('fails on a server that is not there, and on a bad token', async ({ sandbox }) => {
  const { account } = sandbox;
  const server = `https://127.0.0.1:${await freePort()}`;
  const [gone, refused, usage] = await Promise.all([
    doctor(sandbox, { kubeconfig: account.kubeconfig({ server }) }),
    doctor(sandbox, { kubeconfig: account.kubeconfig({ user: { token: 'wrong' } }) }),
    doctor(sandbox, { 'renew-deadline': '20s' }),
  ]);
  expect(gone.said).toMatch(/^FAIL connection .*ECONNREFUSED.* \| fix: check the server's address/);
  expect(refused.said).toMatch(/^FAIL connection .*401.* \| fix: give a token/);
  expect([gone.code, refused.code, usage.code]).toEqual([1, 1, 2]);
});

test.concurrent("compares timings with another elector's", async ({ sandbox }) => {
  await holdLock(sandbox, 'leases', { seconds: 10 });
  const [unsafe, uneven] = await Promise.all([
    doctor(sandbox),
    doctor(sandbox, { 'renew-deadline': '9s', 'new-lock-wait': '0s' }),
  ]);
  expect(unsafe.said).toMatch(
    /^FAIL timings old .* 10s and is not leasehold.* fix: set --lease-duration 10s/m,
  );
  expect(uneven.said).toMatch(/^warn timings old .* 10s, and ours is 15s/m);
  expect(uneven.said).toMatch(/^warn timings .* fix: set --new-lock-wait to 9s or more/m);
  expect([unsafe.code, uneven.code]).toEqual([1, 0]);
});

test.concurrent.for([
  { held: 'configmaps', lock: 'leases', bridge: 'configmapsleases' },
  { held: 'endpoints', lock: 'configmapsleases', bridge: 'endpointsleases' },
  { held: 'leases', lock: 'endpoints', bridge: 'endpointsleases' },
] as const)(
  'fails where --lock $lock would miss a holder of $held',
  async ({ held, lock, bridge }, { sandbox }) => {
    await holdLock(sandbox, held);
    const [missed, bridged] = await Promise.all([
      doctor(sandbox, { lock }),
      doctor(sandbox, { lock: bridge }),
    ]);
    expect(missed.said).toMatch(
      new RegExp(`^FAIL migration old holds .* fix: roll out --lock ${bridge} first`, 'm'),
    );
    expect([missed.code, bridged.code]).toEqual([1, 0]);
  },
);

test.concurrent(
  'allows the last step under a holder of both locks, then has the old record removed',
  async ({ sandbox }) => {
    const flags = { lock: 'configmapsleases', 'new-lock-wait': '0s', 'release-delay': '0s' };
    const a = await sandbox.sidecar('a', { flags, timings: NEVER_EXPIRES });
    await a.untilLeader();
    const during = await doctor(sandbox, { lock: 'leases' });
    expect(during.said).toMatch(/^warn migration a holds ConfigMap \S+ as well as Lease/m);
    expect(during.code).toBe(0);

    await a.stop();
    const [, command] = /nobody renews.* run kubectl (.*)/.exec(
      (await doctor(sandbox, { lock: 'leases' })).said,
    )!;
    await sandbox.cluster.kubectl(command.split(' '));
    expect((await doctor(sandbox)).said).toContain('--lock auto would hold leases');
  },
);

test.concurrent('fails on two leaders, and where auto finds two legacy locks', async ({ sandbox }) => {
  await holdLock(sandbox, 'configmaps', { holder: 'one' });
  await holdLock(sandbox, 'endpoints', { holder: 'two' });
  const { code, said } = await doctor(sandbox);
  expect(said).toMatch(/^FAIL lock --lock auto would not lead \| fix: .*set --lock to/m);
  expect(said).toMatch(/^FAIL migration TWO LEADERS: one renews ConfigMap \S+; two renews Endpoints/m);
  expect(code).toBe(1);
});

const ARGO = { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:/ConfigMap:shop/orders-leader' } };
const FLUX = { labels: { 'kustomize.toolkit.fluxcd.io/name': 'shop' } };
const HELM = { annotations: { 'meta.helm.sh/release-name': 'shop' } };

test.concurrent.for<{ tool: string; lock: LockKind; object: object; grade: string }>([
  { tool: 'Argo CD', lock: 'configmaps', object: { metadata: ARGO }, grade: 'FAIL' },
  { tool: 'Flux', lock: 'leases', object: { metadata: FLUX }, grade: 'FAIL' },
  { tool: 'Helm', lock: 'configmaps', object: { metadata: HELM, data: { colour: 'red' } }, grade: 'warn' },
])('finds a lock that $tool manages', async ({ tool, lock, object, grade }, { sandbox }) => {
  await createObject(sandbox, lock, object);
  const { code, said } = await doctor(sandbox, { lock });
  expect(said).toMatch(new RegExp(`^${grade} gitops .*: ${tool} manages it .* fix: `, 'm'));
  expect(code).toBe(grade === 'FAIL' ? 1 : 0);
});

test.concurrent.for(['false', 'true'])(
  'fails on a record that a manifest sets (--server-side=%s)',
  async (serverSide, { sandbox }) => {
    const { metadata } = recordFields('configmaps', { holder: '', seconds: 1 });
    const manifest = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { ...metadata, name: sandbox.election },
    };
    await sandbox.kubectl(['apply', `--server-side=${serverSide}`, '-f', '-'], {
      input: JSON.stringify(manifest),
    });
    const { code, said } = await doctor(sandbox);
    expect(said).toMatch(/^FAIL gitops ConfigMap \S+ a manifest sets its leader record/m);
    expect(code).toBe(1);
  },
);

test.concurrent("checks the local lock's folder, and does not make it", async () => {
  const dir = tempDir();
  writeFileSync(join(dir, 'file'), '');
  const local = (name: string) =>
    cli(['doctor', ...toArgs({ election: 'orders', lock: 'local', 'local-dir': join(dir, name) })]);
  const [fresh, blocked] = await Promise.all([local('new'), local('file/locks')]);
  expect(fresh).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ok +connection/) });
  expect(existsSync(join(dir, 'new'))).toBe(false);
  expect(blocked).toMatchObject({ code: 1, stdout: expect.stringMatching(/^FAIL .*is not a folder/) });
});

test.concurrent('names a webhook that refuses the lock', async ({ sandbox }) => {
  await admitWith(sandbox, denying(409));
  const { code, said } = await doctor(sandbox);
  expect(said).toMatch(new RegExp(`^FAIL admission .*"${WEBHOOK}" denied .* fix: exempt the lock`, 'm'));
  expect(code).toBe(1);
});

test.concurrent('names a webhook that strips annotations', async ({ sandbox }) => {
  const before = await sandbox.seedReleased();
  await admitWith(sandbox, patching({ op: 'add', path: '/metadata/annotations', value: {} }));
  const { namespace, cluster } = sandbox;
  const [own, admin] = await Promise.all([
    doctor(sandbox),
    doctor(sandbox, { kubeconfig: cluster.kubeconfig({ namespace }) }),
  ]);
  expect(own.said).toMatch(/^FAIL admission admission changes the leasehold.dev annotations in/m);
  expect(admin.said).toContain(`fix: exempt the lock from the webhook ${WEBHOOK}`);
  expect(await sandbox.lock()).toEqual(before);
});

const POD = { apiVersion: 'v1', kind: 'Pod', name: 'operator-0', uid: 'u' };

test.concurrent.for<[string, LockKind, object]>([
  ['Patroni', 'endpoints', { metadata: { annotations: { leader: 'db-0', ttl: '30' } } }],
  ['Spring', 'configmaps', { data: { 'leader.id.orders': 'app-0' } }],
  ['operator-sdk', 'configmaps', { metadata: { ownerReferences: [POD] } }],
])('warns of a lock of %s', async ([tool, kind, object], { sandbox }) => {
  await createObject(sandbox, kind, object);
  const { said } = await doctor(sandbox);
  expect(said).toMatch(new RegExp(`^warn migration .* lock of ${tool}.* both would lead`, 'm'));
  expect(said).not.toContain('no other lock');
});

test.concurrent.for([
  ['PT1M', /^warn timings jvm-0 has a lease duration of 60s, and ours is 15s/m],
  ['a while', /^warn timings jvm-0 has a lease duration that cannot be read, .*a while.* waits 1h/m],
] as const)("shows a holder's duration of %s", async ([leaseDuration, finding], { sandbox }) => {
  const renewed = () => {
    const record = { holderIdentity: 'jvm-0', leaseDuration, renewTime: new Date() };
    return { metadata: { annotations: { [LEADER_ANNOTATION]: JSON.stringify(record) } } };
  };
  await createObject(sandbox, 'configmaps', renewed());
  let said = '';
  const done = doctor(sandbox).then((result) => (said = result.said));
  const renew = () => sandbox.cluster.patch(sandbox.lockPath('configmaps'), renewed());
  await Promise.all([done, until(async () => (await renew()) && said, 'doctor to end', { everyMs: 250 })]);
  expect(said).toMatch(finding);
});

test.concurrent('points to API Priority and Fairness when it is throttled', async ({ sandbox }) => {
  const proxy = await FaultProxy.open(sandbox);
  proxy.on(EVERYTHING, (exchange) => exchange.answer(429, 'Too many requests, please try again later.'));
  const { said } = await doctor(sandbox, { kubeconfig: proxy.kubeconfig });
  expect(said).toMatch(/^FAIL connection .*429.* fix: .*flowSchema.enabled/);
});

test.concurrent('names a kubeconfig field that has no effect', async ({ sandbox }) => {
  const kubeconfig = sandbox.account.kubeconfig({ cluster: { proxy_url: 'x' } });
  expect((await doctor(sandbox, { kubeconfig })).said).toMatch(/^warn connection .*field "proxy_url"/m);
});
