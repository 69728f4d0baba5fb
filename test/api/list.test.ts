import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { bundle, cli, lockPath, PACKAGE, type Sandbox, tempDir, toArgs } from '../harness/index.ts';
import type { LockKind } from '../harness/index.ts';
import { type OtherRecord, recordFields, seedBoth } from './other-elector.ts';
import { NEVER_EXPIRES } from './pair.ts';

const LIVE = { seconds: 600 };

function leave(
  { cluster, namespace }: Sandbox,
  kind: LockKind,
  name: string,
  record?: OtherRecord,
  more = {},
) {
  const fields = recordFields(kind, { ...LIVE, ...record });
  return cluster.post(lockPath(kind, namespace), {
    ...fields,
    metadata: { ...fields.metadata, name, ...more },
  });
}

const asAdmin = ({ cluster, namespace }: Sandbox, ...args: string[]) =>
  cli([...args, '--kubeconfig', cluster.kubeconfig({ namespace })]);

test.concurrent('shows each election once, whatever its locks, and nothing else', async ({ sandbox }) => {
  const { cluster, namespace } = sandbox;
  await seedBoth(sandbox);
  const hostile = 'x\u001b[2J\nfake  row';
  await Promise.all([
    sandbox
      .sidecar('a', { flags: { lock: 'configmapsleases' }, timings: NEVER_EXPIRES })
      .then((a) => a.untilLeader()),
    leave(sandbox, 'endpoints', 'billing', { holder: hostile }),
    leave(sandbox, 'leases', 'dead', { skewMs: -3_600_000 }),
    leave(sandbox, 'leases', 'idle', { holder: '', seconds: 1 }),
    leave(sandbox, 'configmaps', 'moved', { skewMs: -3_600_000 }),
    leave(sandbox, 'leases', 'moved', { holder: 'new' }),
    leave(sandbox, 'configmaps', 'split'),
    leave(sandbox, 'leases', 'split', { holder: 'new' }),
    cluster.post(lockPath('configmaps', namespace), { metadata: { name: 'settings' }, data: { a: 'b' } }),
  ]);
  const [json, text] = await Promise.all([asAdmin(sandbox, 'list', '--json'), asAdmin(sandbox, 'list')]);
  expect(json).toMatchObject({ code: 0, stderr: '' });
  expect(JSON.parse(json.stdout)).toMatchObject([
    { election: 'billing', namespace, holder: hostile, lock: 'endpoints', state: 'held', elector: 'other' },
    { election: 'dead', holder: 'old', state: 'overdue' },
    { election: 'idle', holder: null, state: 'free' },
    { election: 'moved', holder: 'new', lock: 'leases', state: 'held' },
    { election: 'orders-leader', holder: 'a', lock: 'configmapsleases', elector: 'leasehold' },
    { election: 'split', state: 'disputed' },
  ]);
  expect(text.stdout).toMatch(/^ELECTION +HOLDER .*\n([ -~]+\n){6}$/);
  expect(text.stdout).toMatch(/^orders-leader +a +held +- +\d+s +\d+s +configmapsleases +leasehold$/m);
});

test.concurrent('-A pages through every namespace, and leaves out heartbeats', async ({ scope }) => {
  const cluster = await scope.apiServer();
  const post = (namespace: string, name: string) =>
    cluster.post(lockPath('leases', namespace), { ...recordFields('leases', LIVE), metadata: { name } });
  const names = Array.from({ length: 510 }, (_, index) => `e${String(index).padStart(3, '0')}`);
  await Promise.all(['shop', 'kube-node-lease'].map((name) => cluster.createNamespace(name).catch(() => {})));
  for (let at = 0; at < names.length; at += 30)
    await Promise.all(names.slice(at, at + 30).map((name) => post('shop', name)));
  await Promise.all([post('default', 'orders'), post('kube-node-lease', 'node-1')]);
  expect((await cluster.get(lockPath('leases', 'kube-system'))).items).not.toEqual([]);

  const run = (...args: string[]) => cli([...args, '--kubeconfig', cluster.kubeconfig()]);
  const [all, elsewhere] = await Promise.all([
    run('list', '-A', '--json'),
    run('status', '--election=e007', '-n', 'kube-public'),
  ]);
  expect(JSON.parse(all.stdout).map((each: any) => `${each.namespace}/${each.election}`)).toEqual([
    'default/orders',
    ...names.map((name) => `shop/${name}`),
  ]);
  expect(elsewhere.stderr).toBe('Did you mean --namespace shop?\n');
});

test.concurrent('says which kinds it may not list', async ({ sandbox }) => {
  await leave(sandbox, 'leases', 'orders');
  const rule = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['list'] };
  const kubeconfig = (await sandbox.newAccount([rule])).kubeconfig();
  const [some, leases, none] = await Promise.all([
    cli(['list', '--kubeconfig', kubeconfig]),
    cli(['list', '--kubeconfig', kubeconfig, '--lock', 'leases']),
    sandbox.cli(['list']),
  ]);
  expect(some).toMatchObject({ code: 0, stdout: expect.stringMatching(/^orders +old/m) });
  expect(some.stderr).toMatch(/^.*cannot list configmaps.*403.*\n.*cannot list endpoints.*403.*\n$/);
  expect(leases).toMatchObject({ code: 0, stderr: '' });
  expect(none).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('cannot list leases') });
});

test.concurrent('lists local locks, and makes nothing', async ({ scope }) => {
  const flags = { lock: 'local', 'local-dir': join(tempDir(), 'locks') };
  const list = (...args: string[]) => cli(['list', ...toArgs(flags), ...args]);
  expect(await list()).toMatchObject({
    code: 0,
    stdout: '',
    stderr: expect.stringContaining('No elections'),
  });
  expect(existsSync(flags['local-dir'])).toBe(false);
  const own = { ...flags, election: 'orders', namespace: 'shop' };
  await (await scope.sidecar('a', { flags: own, timings: NEVER_EXPIRES })).untilStatus({ state: 'waiting' });
  expect((await list('--json')).stdout).toBe('[]\n');
  expect((await list('-A')).stdout).toMatch(/^shop +orders +a +held .* local /m);
});

test.concurrent(
  'kubectl finds the plugin, which shows help and never runs a sidecar',
  async ({ sandbox }) => {
    expect(PACKAGE.bin['kubectl-leasehold']).toBe(PACKAGE.bin.leasehold);
    const bin = tempDir();
    symlinkSync(bundle(), join(bin, 'kubectl-leasehold'));
    await leave(sandbox, 'leases', 'orders');
    const { cluster, namespace } = sandbox;
    const env = { ...cluster.toolEnv(), PATH: `${bin}:${process.env.PATH}`, LEASEHOLD_ELECTION: 'orders' };
    const plugin = (...args: string[]) =>
      cluster.tryKubectl(['leasehold', ...args], { env, timeoutMs: 30_000 });
    const [bare, help, flagsOnly, list] = await Promise.all([
      plugin(),
      plugin('list', '--help'),
      plugin('--election', 'orders'),
      plugin('list', '-n', namespace),
    ]);
    expect(bare).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Usage: kubectl leasehold /) });
    expect(help.stdout).toMatch(/^Usage: kubectl leasehold list /);
    expect(flagsOnly.code).toBe(2);
    expect(list).toMatchObject({ code: 0, stdout: expect.stringMatching(/^orders +old/m) });
  },
);
