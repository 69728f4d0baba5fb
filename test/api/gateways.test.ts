// Only the API server's own answer, about the thing asked for, decides anything.
import { expect } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { Credentials } from '../../src/kube/credentials.ts';
import { loadKubeconfig } from '../../src/kube/kubeconfig.ts';
import { hasLeaseApi } from '../../src/locks/auto.ts';
import { KubeLock } from '../../src/locks/kube-lock.ts';
import type { Stored } from '../../src/locks/lock.ts';
import { type Sandbox, until } from '../harness/index.ts';
import { EVERYTHING, FaultProxy, LOCK_UPDATES, LOCK_WRITES } from '../harness/proxy.ts';
import { admitWith, denying, WEBHOOK } from '../harness/webhook.ts';
import { STEADY, test } from './fault-fixtures.ts';

const stamp = { id: 'a', transitions: 0, counter: 1, address: null };

function connect({ scope }: Sandbox, kubeconfig: string) {
  const client = new KubeClient(new Credentials(loadKubeconfig([kubeconfig], undefined)), {
    timeoutMs: 30_000,
  });
  scope.defer(() => client.close());
  return client;
}

const rejected = (text: string | RegExp) => ({
  kind: 'failed',
  failure: { kind: 'rejected', message: expect.stringMatching(text) },
});

const status = (code: number, reason: string, details = {}) => ({ kind: 'Status', code, reason, details });

test.concurrent('no reply that a gateway makes up is believed', async ({ sandbox }) => {
  const lease = await sandbox.seedReleased();
  const proxy = await FaultProxy.open(sandbox);
  const client = connect(sandbox, proxy.kubeconfig);
  const lock = new KubeLock(client, 'leases', sandbox);
  const base = (await lock.read()) as Stored;
  const other = (metadata: object) => ({ ...lease, metadata: { ...lease.metadata, ...metadata } });
  const replies: [number, string | object, object?][] = [
    [404, '404 page not found'],
    [404, { message: 'no Route matched with those values' }],
    [404, status(404, 'NotFound')],
    [404, status(404, 'NotFound', { kind: 'services', name: sandbox.election })],
    [409, 'Conflict'],
    [409, status(409, 'Conflict', { kind: 'resourcequotas', name: 'quota' })],
    [403, '<html>Request blocked</html>'],
    [302, '', { location: 'https://login.example.com/' }],
    [200, '<html>\nPlease sign in</html>'],
    [200, { status: 'ok' }],
    [200, other({ name: 'other' })],
    [200, other({ namespace: 'other' })],
    [200, { ...lease, kind: 'LeaseCandidate' }],
    [200, `${JSON.stringify({ type: 'DELETED', object: other({ name: 'other' }) })}\n`],
  ];
  for (const [code, body, headers] of replies) {
    proxy.heal();
    proxy.on(EVERYTHING, (exchange) => exchange.answer(code, body, { ...headers }));
    const seen: unknown[] = [];
    lock.watch({
      changed: (view) => seen.push(view),
      ended: (failure) => seen.push({ kind: 'failed', failure }),
    });
    const outcomes = [
      await lock.read(),
      await lock.create(stamp),
      await lock.swap(base, { stamp }),
      await hasLeaseApi(client),
      await until(() => seen[0], 'the watch'),
    ];
    expect(outcomes, JSON.stringify([code, body])).toEqual(
      outcomes.map(() => rejected(/is not (the API server's|an event of|about what)/)),
    );
    expect(await lock.mayWrite('update')).toBeNull();
  }

  proxy.heal();
  proxy.on(LOCK_UPDATES, (exchange) => exchange.answer(200, exchange.json));
  expect(await lock.swap(base, { stamp })).toEqual(rejected('echo'));
});

test.concurrent.for([
  { of: 'everything', match: EVERYTHING },
  { of: 'the Lease API', match: { path: 'coordination.k8s.io' } },
])('auto chooses nothing behind a 404 for $of', async ({ match }, { trial, sandbox }) => {
  await trial.leader({ timings: STEADY });
  const proxy = await FaultProxy.open(sandbox);
  const reloading = proxy.on(match, (exchange) => exchange.answer(404, '404 page not found'));
  const b = await trial.candidate('b', { proxy, flags: { 'new-lock-wait': '0s' } });
  await b.untilLog(/not the API server's answer/);
  await reloading.hit(3);
  expect(proxy.seen(LOCK_WRITES)).toEqual([]);
  proxy.heal();
  await b.untilStatus({ state: 'follower', holder: 'a', lock: 'leases' });
});

test.concurrent('a missing namespace is named', async ({ sandbox }) => {
  const client = connect(sandbox, sandbox.cluster.kubeconfig());
  const lock = new KubeLock(client, 'leases', { namespace: 'nowhere', election: 'e' });
  expect((await lock.read()).kind).toBe('missing');
  expect(await lock.create(stamp)).toEqual(rejected('the namespace nowhere does not exist'));
});

test.concurrent.for([
  [409, 'Conflict'],
  [404, 'NotFound'],
  [403, 'Forbidden'],
] as const)("a webhook's %i is a refusal that names the webhook", async ([code, reason], { sandbox }) => {
  await sandbox.seedReleased();
  await admitWith(sandbox, denying(code, { reason, details: { kind: 'leases', name: sandbox.election } }));
  const lock = new KubeLock(connect(sandbox, sandbox.kubeconfig), 'leases', sandbox);
  expect(await lock.swap((await lock.read()) as Stored, { stamp })).toEqual(rejected(WEBHOOK));
  expect(await lock.create(stamp)).toEqual(rejected(WEBHOOK));
});
