// Half-done rotations and odd clusters, none of which may stall a sidecar for good.
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { findClusterAccess } from '../../src/kube/config.ts';
import { Credentials } from '../../src/kube/credentials.ts';
import { KubeLock } from '../../src/locks/kube-lock.ts';
import { lockRules, tempDir, type Sandbox } from '../harness/index.ts';
import { FaultProxy, LOCK_READS } from '../harness/proxy.ts';
import { STEADY, test } from './fault-fixtures.ts';

/** Returns a read of the lock that first reads the credentials' files again, and the kind of its outcome. */
function reader(sandbox: Sandbox, kubeconfig: string) {
  const credentials = new Credentials(findClusterAccess({ kubeconfig }, {}));
  const client = new KubeClient(credentials, { timeoutMs: 30_000 });
  sandbox.scope.defer(() => client.close());
  return async () => {
    credentials.doubt('files');
    return (await new KubeLock(client, 'leases', sandbox).read()).kind;
  };
}

test.concurrent('a client certificate is replaced before its key', async ({ sandbox }) => {
  const [old, next] = [await sandbox.account.clientCertificate(), await sandbox.account.clientCertificate()];
  const user = { 'client-certificate': old.certFile, 'client-key': old.keyFile };
  const read = reader(sandbox, sandbox.account.kubeconfig({ user }));
  expect(await read()).toBe('missing');
  copyFileSync(next.certFile, old.certFile);
  expect(await read()).toBe('missing');
  copyFileSync(next.keyFile, old.keyFile);
  expect(await read()).toBe('missing');
});

test.concurrent('a token file is empty for a moment', async ({ sandbox }) => {
  const tokenFile = join(tempDir(), 'token');
  writeFileSync(tokenFile, sandbox.account.token);
  const read = reader(sandbox, sandbox.account.kubeconfig({ user: { tokenFile } }));
  expect(await read()).toBe('missing');
  writeFileSync(tokenFile, '');
  expect(await read()).toBe('missing');
});

test.concurrent('after a 5xx the next request takes a new connection', async ({ sandbox }) => {
  const proxy = await FaultProxy.open(sandbox);
  const read = reader(sandbox, proxy.kubeconfig);
  proxy.refuse(LOCK_READS, 503, { times: 1 });
  expect([await read(), await read(), await read()]).toEqual(['failed', 'missing', 'missing']);
  expect(proxy.connections).toHaveLength(2);
});

test.concurrent(
  'where access reviews are refused, a follower is ready once it may update',
  async ({ sandbox }) => {
    await sandbox.seedReleased();
    await (await sandbox.sidecar('a', { timings: STEADY })).untilLeader();
    const account = await sandbox.newAccount(lockRules(sandbox.election, ['leases'], ['get']));
    const proxy = await FaultProxy.open(sandbox);
    const reviews = proxy.refuse({ path: 'selfsubjectaccessreviews' }, 403);
    const b = await sandbox.sidecar('b', {
      flags: { kubeconfig: account.kubeconfig({ server: proxy.url }) },
    });
    await reviews.hit(4);
    expect(await b.probe('/readyz')).toBe(503);
    await account.setRules(lockRules(sandbox.election, ['leases'], ['get', 'update']));
    await b.untilReady();
    expect(await b.status()).toMatchObject({ state: 'follower', holder: 'a' });
  },
);

test.concurrent('a stray file in the local lock is named', async ({ scope }) => {
  const dir = tempDir();
  mkdirSync(join(dir, 'default/e/head'), { recursive: true });
  writeFileSync(join(dir, 'default/e/head/.DS_Store'), '');
  const a = await scope.sidecar('a', { flags: { election: 'e', lock: 'local', 'local-dir': dir } });
  expect((await a.untilLog(/stray file/)).level).toBe('warn');
});
