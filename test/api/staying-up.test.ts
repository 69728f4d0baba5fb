// Outages, refusals and rotations: the sidecar stays up, stays quiet, and comes back by itself.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import {
  createAuthority,
  elected,
  lockRules,
  Sandbox,
  servingCertificate,
  sleep,
  tempDir,
  TIMINGS,
  type Sidecar,
} from '../harness/index.ts';
import { EVERYTHING, FaultProxy, LOCK_READS, LOCK_UPDATES, WATCHES } from '../harness/proxy.ts';
import { Trial, type Candidate } from '../harness/trial.ts';
import {
  AT_ONCE,
  complaints,
  expectRenewals,
  expectShutOnTime,
  expectTakeover,
  NO_EXPIRY,
  STEADY,
  test,
} from './fault-fixtures.ts';

const LONG = { timeout: 240_000 };
const SLOW = { leaseMs: 137_000, deadlineMs: 107_000, retryMs: 26_000 };

const untilWatching = (sidecar: Candidate) =>
  sidecar.until(() => sidecar.proxy.openWatches().length > 0, 'watching');

/** Returns a way to ask what they have printed since. */
function outputFromNow(...sidecars: Sidecar[]) {
  const marks = sidecars.map(({ stderr }) => stderr.length);
  return () =>
    sidecars.flatMap(({ stderr }, index) => stderr.slice(marks[index]).split('\n').filter(Boolean));
}

/** As a kubelet does it. */
function replaceFile(file: string, text: string) {
  writeFileSync(`${file}.new`, text);
  renameSync(`${file}.new`, file);
}

// test/unit/elector.test.ts has an outage of a whole minute, on a fake clock.
test.concurrent('An outage that is shorter than the renew deadline', LONG, async ({ scope }) => {
  const server = await scope.apiServer();
  const trial = new Trial(await Sandbox.open(scope, server));
  const { a, b, token } = await trial.pair({ timings: { ...SLOW, retryMs: 1000 }, flags: AT_ONCE });

  await server.stop();
  const stoppedAt = performance.now();
  const attempts = ({ proxy }: Candidate) => proxy.seen(({ at }) => at > stoppedAt).length;
  await a.until(() => attempts(a) >= 10 && attempts(b) >= 10, 'both to have tried again and again');
  const { validUntil } = await a.status();
  await server.start();
  expect(await a.untilStatus((now) => now.validUntil !== validUntil)).toMatchObject({
    isLeader: true,
    token,
  });
  await b.untilStatus({ state: 'follower', holder: 'a' });
  await untilWatching(b);

  // With its reads swallowed, B can only learn of the release from its watch.
  b.proxy.holdRequest(LOCK_READS, Infinity);
  await a.stop();
  await expectTakeover(b, token);
  await trial.witness.check();
});

test.concurrent('Idle for 30 renewals, which is longer than L', async ({ trial }) => {
  const { a, b, token } = await trial.pair({ timings: STEADY });
  await expectRenewals(a, token, 1);
  const printed = outputFromNow(a, b);
  const [since, connections] = [performance.now(), a.proxy.connections.length];

  await expectRenewals(a, token, 15);
  await expectRenewals(a, token, 15);
  expect(printed()).toEqual([]);
  expect(await a.status()).toMatchObject({ token });
  // It may take its place as next in line, and otherwise only watches.
  expect(b.proxy.seen(({ at }) => at > since).length).toBeLessThanOrEqual(3);
  expect(a.proxy.connections.length - connections).toBeLessThanOrEqual(5);
});

test.concurrent('Start with the API server down; stop it for longer than L', LONG, async ({ scope }) => {
  const server = await scope.apiServer();
  const trial = new Trial(await Sandbox.open(scope, server));
  await trial.sandbox.seedReleased();
  await server.stop();
  const flags = { kubeconfig: trial.sandbox.kubeconfig };
  const all = await Promise.all(['a', 'b'].map((identity) => trial.candidate(identity, { flags })));

  const sitOutOutage = async (readyz: number) => {
    const printed = outputFromNow(...all);
    await Promise.all(all.map((sidecar) => sidecar.untilStatus({ state: 'unknown' })));
    await sleep(TIMINGS.leaseMs + 1000);
    for (const sidecar of all) {
      expect(await sidecar.status()).toMatchObject({ state: 'unknown', holder: null });
      expect([await sidecar.probe('/healthz'), await sidecar.probe('/readyz')]).toEqual([200, readyz]);
    }
    expect(printed().length, printed().join('\n')).toBeLessThanOrEqual(5 * all.length);
    await server.start();
    return (await elected(all)).status;
  };
  const first = await sitOutOutage(503);
  for (const each of all) await each.untilReady();
  await server.stop();
  const second = await sitOutOutage(200);

  expect(BigInt(second.token!)).toBeGreaterThan(BigInt(first.token!));
  expect(all.map(({ running }) => running)).toEqual([true, true]);
  await trial.witness.check();
});

test.concurrent('One 403 from a server that is starting does not end the watching', async ({ trial }) => {
  const { b } = await trial.pair({ timings: { ...SLOW, retryMs: 100 } });
  const outage = b.proxy.refuse(WATCHES, 503, { times: 15 });
  const starting = b.proxy.refuse(WATCHES, 403, { times: 1 });
  b.proxy.resetConnections();
  await Promise.all([outage.hit(15), starting.hit()]);

  await untilWatching(b);
  expect(b.logsMatching('may not watch')).toEqual([]);
});

describe.concurrent('Answer 410 to the watch; answer 429 with a long Retry-After', () => {
  test('410, as an event and as a status: a quiet relist', async ({ trial }) => {
    const { a, b, token } = await trial.pair({ timings: NO_EXPIRY, flags: AT_ONCE });
    await Promise.all([a, b].map(untilWatching));
    await expectRenewals(a, token);
    const printed = outputFromNow(a, b);

    for (const sidecar of [a, b]) {
      const refused = sidecar.proxy.refuse(WATCHES, 410, { times: 2 });
      sidecar.proxy.expireWatches();
      await refused.hit(2);
      await untilWatching(sidecar);
    }
    await expectRenewals(a, token);
    expect(printed()).toEqual([]);
    await a.stop();
    await expectTakeover(b, token);
  });

  test('429: the gate shuts on time all the same, and A is back within the hour', async ({ trial }) => {
    const { a, b, token } = await trial.pair();
    const throttle = a.proxy.refuse(EVERYTHING, 429, { headers: { 'retry-after': '3600' } });
    const since = performance.now();
    a.proxy.expireWatches();
    await expectShutOnTime(trial, a);
    await expectTakeover(b, token);
    expect(await a.probe('/healthz')).toBe(200);
    // No more than it would send anyway, and a few on the side.
    expect(throttle.hits.length).toBeLessThan((performance.now() - since) / TIMINGS.retryMs + 8);

    a.proxy.heal();
    await a.untilStatus({ state: 'follower', holder: 'b' });
  });
});

test.concurrent(
  'Rotate the token file and revoke the old token; rotate the CA',
  async ({ trial, sandbox }) => {
    const { account, cluster } = sandbox;
    const [tokenFile, caFile] = ['token', 'ca.crt'].map((name) => join(tempDir(), name));
    const [old, ca, proxy] = await Promise.all([
      account.revocableToken(),
      createAuthority('next-ca'),
      FaultProxy.open(sandbox),
    ]);
    writeFileSync(tokenFile, old.token);
    writeFileSync(caFile, cluster.ca.cert);
    const kubeconfig = account.kubeconfig({
      server: proxy.url,
      ca: undefined,
      cluster: { 'certificate-authority': caFile },
      user: { tokenFile },
    });
    const { a, token } = await trial.leader({ proxy, timings: STEADY, flags: { kubeconfig } });
    const credential = () => proxy.seen(LOCK_UPDATES).at(-1)!.request.headers.authorization;
    expect(credential()).toBe(`Bearer ${old.token}`);

    replaceFile(tokenFile, account.token);
    await old.revoke();
    await expectRenewals(a, token);
    expect(credential()).toBe(`Bearer ${account.token}`);

    proxy.useCertificate(await servingCertificate(ca));
    replaceFile(caFile, ca.cert);
    proxy.resetConnections();
    await expectRenewals(a, token);
    await untilWatching(a);
  },
);

test.concurrent('No permissions, then get, create and update only', async ({ trial, sandbox }) => {
  const verbs = ['get', 'create', 'update'];
  await sandbox.account.setRules([]);
  const all = await Promise.all(['a', 'b'].map((identity) => trial.candidate(identity, { flags: AT_ONCE })));
  for (const sidecar of all) {
    const named = () =>
      complaints(sidecar)
        .map((line) => JSON.stringify(line))
        .join();
    await sidecar.until(
      () => verbs.every((verb) => new RegExp(`\\b${verb}\\b`).test(named())),
      'naming every missing verb',
    );
    expect([await sidecar.probe('/healthz'), await sidecar.probe('/readyz')]).toEqual([200, 503]);
    expect(await sidecar.status()).toMatchObject({ state: 'unknown' });
  }

  await sandbox.account.setRules(lockRules(sandbox.election, ['leases'], verbs));
  await elected(all);
  for (const sidecar of all) {
    await sidecar.untilReady();
    await sidecar.untilLog(/may not watch .* polling/);
  }
  const { leader, followers, status } = await elected(all);
  await leader.stop();
  await expectTakeover(followers[0], status.token);
  for (const sidecar of all) expect(sidecar.logsMatching('may not watch')).toHaveLength(1);
});
