import { afterAll, beforeAll, describe, expect } from 'vitest';
import { sharedCluster, test } from '../harness/fixtures.ts';
import {
  elected,
  lockRules,
  LONG_TIMINGS,
  open,
  PACKAGE,
  request,
  Sandbox,
  Scope,
  STEADY_TIMINGS,
  until,
} from '../harness/index.ts';
import type { Sidecar } from '../harness/index.ts';
import { FaultProxy } from '../harness/proxy.ts';

// Most of these tests only read, so they share one election.
const shared = new Scope();
let leader: Sidecar;
let follower: Sidecar;

beforeAll(async () => {
  const sandbox = await Sandbox.open(shared, sharedCluster());
  await sandbox.seedReleased();
  const result = await elected(await sandbox.sidecars(['a', 'b'], { timings: STEADY_TIMINGS }));
  [leader, follower] = [result.leader, result.followers[0]];
});

afterAll(() => shared.close());

const jsonError = (status: number, mentions = '') => ({
  status,
  headers: { 'cache-control': 'no-store' },
  json: { message: expect.stringContaining(mentions) },
});

describe.concurrent('GET /v1/leader', () => {
  test('?for= gives 200 only with that much validity left', async ({ sandbox }) => {
    await sandbox.seedReleased();
    const a = await sandbox.sidecar('a', { timings: LONG_TIMINGS });
    await a.untilLeader();
    expect((await a.get('/v1/leader?for=5s')).status).toBe(200);
    expect((await follower.get('/v1/leader?for=5s')).status).toBe(503);
  });

  test('?for= turns to 503 while a leader that cannot renew still leads', async ({ sandbox }) => {
    await sandbox.seedReleased();
    const a = await sandbox.sidecar('a', { timings: { leaseMs: 61_000, deadlineMs: 60_000, retryMs: 500 } });
    await a.untilLeader();
    await sandbox.account.setRules([]);
    await a.untilStatus((status) => status.validForMs! < 58_000);
    expect((await a.get('/v1/leader?for=58s')).status).toBe(503);
    expect((await a.get('/v1/leader?for=1s')).status).toBe(200);

    const waiting = a.get('/v1/leader?for=58s&wait=50s');
    await sandbox.account.setRules(lockRules(sandbox.election));
    const reply = await waiting;
    expect(reply.status).toBe(200);
    expect(reply.json.validForMs).toBeGreaterThanOrEqual(58_000);
  });

  test('a question gets the same answer when it is asked again, among many others', async () => {
    const queries = ['', '?for=1s&for=1s', '?identity=nobody', '?fro=1s'];
    const others = Array.from({ length: 20 }, (_, index) => `?for=${index}ms`);
    for (const crowd of [[], [], others, others]) {
      for (const query of crowd) expect((await leader.get(`/v1/leader${query}`)).status).toBe(200);
      const replies = await Promise.all(queries.map((query) => leader.get(`/v1/leader${query}`)));
      expect(replies.map(({ status }) => status)).toEqual([200, 400, 409, 400]);
      expect((await leader.post('/v1/leader')).status).toBe(405);
    }
  });

  test('?wait= answers when leadership comes', async ({ sandbox }) => {
    await sandbox.seedReleased();
    const options = { timings: LONG_TIMINGS, flags: { 'release-delay': '500ms' } };
    const election = await elected(await sandbox.sidecars(['a', 'b'], options));
    const waiting = election.followers[0].get('/v1/leader?wait=10m');
    election.leader.signal('SIGTERM');
    expect(await waiting).toMatchObject({ status: 200, json: { isLeader: true } });
  });

  test('?wait= does not hold up a leader, and gives a follower 503 once it is over', async () => {
    expect((await leader.get('/v1/leader?wait=10m')).status).toBe(200);
    const start = performance.now();
    expect(await follower.get('/v1/leader?wait=400ms')).toMatchObject({
      status: 503,
      json: { state: 'follower' },
    });
    expect(performance.now() - start).toBeGreaterThan(390);
  });

  test('a wait too long for a timer does not end early', async () => {
    const reply = follower.get('/v1/leader?wait=1000h', { timeoutMs: 500 });
    const outcome = await reply.then(({ status }) => status).catch((error) => error.name);
    expect([400, 'AbortError']).toContain(outcome);
  });

  test('a long poll does not keep a stopping sidecar alive', async ({ sandbox }) => {
    const a = await sandbox.sidecar('a', { timings: LONG_TIMINGS });
    const waiting = a.get('/v1/leader?wait=10m').catch(() => undefined);
    await a.untilStatus({ state: 'waiting' });
    expect((await a.stop()).code).toBe(0);
    expect((await waiting)?.status).not.toBe(200);
  });

  test.for([
    ['for=5', '5s'],
    ['for=soon', 'for'],
    ['for=', 'for'],
    ['for=-1s', 'for'],
    ['for=41s', 'for'],
    ['for=1s&for=2s', 'for'],
    ['for=%zz', 'for'],
    ['wait=30', '30s'],
    ['wait=-1s', 'wait'],
    ['wait=1d', 'wait'],
    // Ignoring a misspelt `for` would answer yes to a question that was not asked.
    ['fro=5s', 'fro'],
  ])('?%s gets 400', async ([query, mentions]) => {
    for (const sidecar of [leader, follower]) {
      expect(await sidecar.get(`/v1/leader?${query}`)).toMatchObject(jsonError(400, mentions));
    }
  });

  test.for(['for=0', 'for=1.5s', 'for=0m1s500ms', 'wait=0s'])('?%s is understood', async (query) => {
    expect((await leader.get(`/v1/leader?${query}`)).status).toBe(200);
    expect((await follower.get(`/v1/leader?${query}`)).status).toBe(503);
  });
});

describe.concurrent('the two ports', () => {
  test.for(['/v1/leader', '/v1/status', '/'])('%s is JSON that must not be cached', async (path) => {
    for (const sidecar of [leader, follower]) {
      expect((await sidecar.get(path)).headers).toMatchObject({
        'cache-control': 'no-store',
        'content-type': expect.stringMatching(/^application\/json/),
      });
    }
  });

  test('an unknown route or method gets an error in JSON', async () => {
    expect(await leader.get('/v1/leaders')).toMatchObject(jsonError(404));
    expect(await leader.get('/%')).toMatchObject(jsonError(400));
    const { status, json } = await leader.post('/v1/leader');
    expect([404, 405]).toContain(status);
    expect(json.message).toBeTypeOf('string');
  });

  test('the metrics port, which the whole cluster can reach, has none of the app routes', async () => {
    for (const path of ['/v1/leader', '/v1/status', '/v1/hold']) {
      expect((await request(leader.metricsUrl + path)).status).toBe(404);
    }
    expect((await request(`${leader.metricsUrl}/v1/step-down`, { method: 'POST' })).status).toBe(404);
  });

  test('localhost means both loopback addresses', async ({ sandbox }) => {
    const a = await sandbox.sidecar('a', { flags: { listen: 'localhost:0' } });
    const port = a.listen[0].split(':').at(-1);
    for (const host of ['127.0.0.1', '[::1]']) {
      expect((await request(`http://${host}:${port}/v1/status`)).json.identity).toBe('a');
    }
  });
});

describe.concurrent('probes', () => {
  test('a follower is as live and ready as the leader', async () => {
    for (const sidecar of [leader, follower]) {
      await sidecar.untilReady();
      expect(await sidecar.probe('/healthz')).toBe(200);
    }
  });

  test('a follower is ready once it may update the lock, and from then on', async ({ sandbox }) => {
    await sandbox.seedReleased();
    await (await sandbox.sidecar('a', { timings: LONG_TIMINGS })).untilLeader();
    const reader = await sandbox.newAccount(lockRules(sandbox.election, undefined, ['get', 'list', 'watch']));
    const proxy = await FaultProxy.open(sandbox);
    const b = await sandbox.sidecar('b', { flags: { kubeconfig: reader.kubeconfig({ server: proxy.url }) } });
    await b.untilStatus({ holder: 'a' });
    const complaint = JSON.stringify(await b.untilLog(/update/));
    for (const word of ['coordination.k8s.io', 'leases', sandbox.election]) expect(complaint).toContain(word);
    expect([await b.probe('/healthz'), await b.probe('/readyz')]).toEqual([200, 503]);

    await reader.setRules(lockRules(sandbox.election));
    await b.untilReady();
    await reader.setRules([]);
    // An open watch outlives the right to watch.
    proxy.resetConnections();
    await b.untilStatus({ state: 'unknown' });
    expect(await b.probe('/readyz')).toBe(200);
  });
});

test.concurrent('HEAD gets the status and headers of GET, and keeps no stream open', async () => {
  const head = (url: string) => request(url, { method: 'HEAD' });
  const paths = ['/v1/leader', '/v1/leader?wait=50ms', '/v1/status', '/v1/events', '/v1/hold', '/'];
  for (const sidecar of [leader, follower]) {
    const probes = ['/healthz', '/readyz', '/metrics'].map((path) => sidecar.metricsUrl + path);
    for (const url of [...paths.map((path) => sidecar.url + path), ...probes]) {
      const got = (await open(url)).destroy();
      const headers = { 'content-type': got.headers['content-type'], 'cache-control': 'no-store' };
      expect(await head(url), url).toMatchObject({ status: got.statusCode, headers, text: '' });
    }
  }
  expect((await head(`${leader.url}/v1/step-down`)).status).toBe(405);
});

describe.concurrent('GET /metrics', () => {
  test('counts the lookups of --lock auto, apart from the reads of a held lock', async ({ sandbox }) => {
    await sandbox.seedReleased();
    await sandbox.account.setRules(lockRules(sandbox.election, ['leases']));
    const a = await sandbox.sidecar('a', { timings: STEADY_TIMINGS });
    await a.untilLeader();
    const metrics = await a.metrics();
    const count = (verb: string, code: string) => metrics.sum('leasehold_api_requests_total', { verb, code });
    expect(count('discover', '200')).toBeGreaterThanOrEqual(2);
    expect(count('discover', '403')).toBeGreaterThanOrEqual(2);
    expect(count('get', '403')).toBe(0);
  });

  test('does not count the time between two samples as lag', async () => {
    const lag = async () => (await follower.metrics()).value('nodejs_eventloop_lag_min_seconds');
    await until(async () => [await lag()].some((s) => s > 0 && s < 0.5), 'a small lag', { everyMs: 500 });
  });

  test('has every documented series', async () => {
    const { election } = await leader.status();
    const metrics = await leader.metrics();
    expect(metrics.value('leader_election_master_status', { name: election })).toBe(1);
    const states = metrics
      .select('leasehold_state', { election })
      .map(({ labels, value }) => [labels.state, value]);
    expect(Object.fromEntries(states)).toEqual({
      leader: 1,
      follower: 0,
      waiting: 0,
      draining: 0,
      paused: 0,
      unknown: 0,
    });
    expect(metrics.value('leasehold_valid_seconds', { election })).toSatisfy((s) => s > 1 && s <= 40);
    expect(metrics.value('leasehold_spells_total', { election })).toBe(1);
    const updates = { election, verb: 'update' };
    const written = metrics.value('leasehold_api_requests_total', { ...updates, code: '200' });
    expect(written).toBeGreaterThan(0);
    expect(metrics.value('leasehold_api_request_duration_seconds_count', updates)).toBeGreaterThanOrEqual(
      written,
    );
    const age = Date.now() / 1000 - metrics.value('leasehold_last_contact_timestamp_seconds', { election });
    expect(age).toSatisfy((s) => s > -1 && s < 40);
    expect(metrics.value('leasehold_build_info', { version: PACKAGE.version })).toBe(1);
    for (const name of ['resident_memory_bytes', 'cpu_seconds_total', 'start_time_seconds']) {
      expect(metrics.value(`process_${name}`)).toBeGreaterThan(0);
    }
    expect((await request(`${leader.metricsUrl}/metrics`)).headers['content-type']).toMatch(/^text\/plain/);
  });

  test("a follower's series are zero, not absent", async () => {
    const metrics = await follower.metrics();
    for (const name of [
      'leader_election_master_status',
      'leasehold_valid_seconds',
      'leasehold_spells_total',
    ]) {
      expect(metrics.value(name), name).toBe(0);
    }
  });

  test("a follower's last contact moves with the leader's renewals", async () => {
    const lastContact = async () =>
      (await follower.metrics()).value('leasehold_last_contact_timestamp_seconds');
    const first = await lastContact();
    expect(first).toBeGreaterThan(0);
    await until(async () => (await lastContact()) > first, 'a later contact');
  });
});
