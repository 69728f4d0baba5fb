// Each limit, at its edge: up to it all is served, and past it comes a refusal that names it.
import { Agent } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import { limits } from '../../src/limits.ts';
import { lockPath, releasedLock, request, until, type Reply, type Sandbox } from '../harness/index.ts';
import { FaultProxy, LOCK_READS, LOCK_UPDATES, WATCHES } from '../harness/proxy.ts';
import { expectRenewals, test } from './fault-fixtures.ts';
import { openSockets, rawGet } from './raw-sockets.ts';

const OPTIONS = { timings: { leaseMs: 60_000, deadlineMs: 50_000, retryMs: 1000 } };
/** A watch that lags by half a retry period is replaced, which would cut a long line short on a loaded machine. */
const UNHURRIED = { ...OPTIONS.timings, retryMs: 40_000 };
const SIZE_REFUSAL = `larger than the limit of ${limits.replyBytes / 2 ** 20} MiB`;

function expectRefusal({ status, json }: Reply, code: number, limit: number) {
  expect({ status, json }).toEqual({
    status: code,
    json: { message: expect.stringContaining(String(limit)) },
  });
}

/** With no witness, whose own stream and connections would count. */
async function soleLeader(sandbox: Sandbox) {
  await sandbox.seedReleased();
  const a = await sandbox.sidecar('a', OPTIONS);
  return { a, token: (await a.untilLeader()).token };
}

test.concurrent.for([
  ['/v1/events', limits.eventStreams],
  ['/v1/hold', limits.holds],
] as const)('%s takes %i streams, and another once one closes', async ([path, limit], { sandbox }) => {
  const { a, token } = await soleLeader(sandbox);
  const streams = [];
  while (streams.length < limit) streams.push(await a.stream(path));
  expect(new Set(streams.map(({ status }) => status))).toEqual(new Set([200]));

  expectRefusal(await a.get(path), 429, limit);
  await expectRenewals(a, token, 1);
  expect(streams.every(({ isOpen, events }) => isOpen && events.length > 0)).toBe(true);
  streams[0].close();
  await until(async () => (await a.stream(path)).status === 200, 'room for a stream');
});

test.concurrent(
  'long polls: all that fit are answered, and a plain request needs no room',
  async ({ sandbox, scope }) => {
    const { a } = await soleLeader(sandbox);
    await a.post('/v1/step-down?delay=0s&cooldown=10m');
    await a.untilStatus({ state: 'paused' });
    const poll = rawGet('/v1/leader?wait=10m', 'connection: close');
    const [leaver, ...polls] = await openSockets(scope, a.listen[0], limits.longPolls, poll);
    const briefPoll = () => a.get('/v1/leader?wait=1ms');

    await until(async () => (await briefPoll()).status === 429, 'the polls to be read');
    expectRefusal(await briefPoll(), 429, limits.longPolls);
    expect((await a.get('/v1/leader')).status).toBe(503);
    leaver.destroy();
    await until(async () => (await briefPoll()).status === 503, 'room for a poll');

    await a.post('/v1/resume');
    const answers = await Promise.all(polls.map((socket) => text(socket)));
    expect(new Set(answers.map((answer) => answer.split('\r\n')[0]))).toEqual(new Set(['HTTP/1.1 200 OK']));
  },
);

test.concurrent.for([
  ['listen', '/v1/leader', 'metricsListen', '/healthz'],
  ['metricsListen', '/readyz', 'listen', '/v1/leader'],
] as const)(
  'connections to %s: only newcomers to that port are refused, and never the liveness probe',
  async ([port, path, otherPort, otherPath], { sandbox, scope }) => {
    const { a } = await soleLeader(sandbox);
    const url = `http://${a[port][0]}${path}`;
    const [first, last] = [new Agent({ keepAlive: true }), new Agent({ keepAlive: true })];
    await request(url, { agent: first });
    const crowd = await openSockets(scope, a[port][0], limits.connections - 2, rawGet(path));
    expect((await request(url, { agent: last })).status).toBe(200);

    expectRefusal(await request(url), 429, limits.connections);
    expect((await request(url, { agent: first })).status).toBe(200);
    expect((await request(`http://${a[otherPort][0]}${otherPath}`)).status).toBe(200);
    expect((await request(`${a.metricsUrl}/healthz`)).status).toBe(200);
    crowd[0].destroy();
    await until(async () => (await request(url)).status === 200, 'room for a connection');
  },
);

test.concurrent(
  'pipelined requests: the connection is closed, and its streams are given back',
  async ({ sandbox, scope }) => {
    const { a } = await soleLeader(sandbox);
    const within =
      rawGet('/v1/leader').repeat(limits.pipelinedRequests) + rawGet('/v1/leader', 'connection: close');
    const [polite] = await openSockets(scope, a.listen[0], 1, within);
    expect((await text(polite)).match(/HTTP\/1.1 200/g)).toHaveLength(limits.pipelinedRequests + 1);

    // None of these ever ends, so all but the first wait their turn.
    const [greedy] = await openSockets(
      scope,
      a.listen[0],
      1,
      rawGet('/v1/hold').repeat(limits.pipelinedRequests + 2),
    );
    await until(() => greedy.resume().destroyed, 'the connection to close');
    await a.post('/v1/step-down?delay=0s');
    await a.untilLog(/released/);
  },
);

test.concurrent('the size of a request', async ({ sandbox }) => {
  const { a, token } = await soleLeader(sandbox);
  const { requestHeadBytes, requestBodyBytes } = limits;
  const padded = (bytes: number) => ({ headers: { 'x-padding': 'x'.repeat(bytes) } });
  expect((await a.get('/v1/leader', padded(requestHeadBytes - 200))).status).toBe(200);
  expectRefusal(await a.get('/v1/leader', padded(requestHeadBytes)), 431, requestHeadBytes);
  expectRefusal(await a.get(`/v1/leader?identity=${'x'.repeat(requestHeadBytes)}`), 431, requestHeadBytes);
  expectRefusal(await request(`${a.metricsUrl}/metrics`, padded(requestHeadBytes)), 431, requestHeadBytes);

  const body = 'x'.repeat(requestBodyBytes);
  expect((await a.post('/v1/resume', { body })).status).toBe(202);
  for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
    expectRefusal(await a.post('/v1/step-down', { headers, body: `${body}x` }), 413, requestBodyBytes);
  }
  expect(await a.status()).toMatchObject({ isLeader: true, token });
});

test.concurrent('the length of a duration', async ({ sandbox }) => {
  const { a } = await soleLeader(sandbox);
  expect((await a.get(`/v1/leader?wait=${limits.durationMs}ms`)).status).toBe(200);
  const { status, json } = await a.get(`/v1/leader?wait=${limits.durationMs + 1}ms`);
  expect([status, json.message]).toEqual([400, expect.stringContaining('24h')]);
});

describe.concurrent('what the API server sends', () => {
  // What is sent beyond the limit sits in socket buffers.
  const cutOffSoon = (bytes: number) => bytes > limits.replyBytes && bytes < 3 * limits.replyBytes;

  test.for([
    ['a read', LOCK_READS],
    ['a write', LOCK_UPDATES],
  ] as const)(
    'an endless reply to %s is cut off, and named in the log',
    async ([, match], { trial, sandbox }) => {
      const proxy = await FaultProxy.open(sandbox);
      const endless = proxy.oversize(match, 1);
      const { a } = await trial.leader({ ...OPTIONS, proxy, flags: { lock: 'leases' } });

      expect((await endless.hit()).bytesSent).toSatisfy(cutOffSoon);
      await a.untilLog(SIZE_REFUSAL);
    },
  );

  test('an endless watch line is cut off and named in the log, and the watch replaced', async ({ trial }) => {
    const { a, token } = await trial.leader({ timings: UNHURRIED });
    await a.until(() => a.proxy.openWatches().length > 0, 'watching');
    const endless = a.proxy.oversize(WATCHES, 1);
    a.proxy.expireWatches();

    expect((await endless.hit()).bytesSent).toSatisfy(cutOffSoon);
    await a.until(() => a.proxy.openWatches().length > 0, 'watching again');
    await a.untilLog(SIZE_REFUSAL);
    expect(await a.status()).toMatchObject({ isLeader: true, token });
  });

  test('the largest real lock fits: a full ConfigMap that JSON makes six times as long', async ({
    trial,
    sandbox,
  }) => {
    const data = { blob: '<'.repeat(1_000_000) };
    await sandbox.cluster.post(lockPath('configmaps', sandbox.namespace), {
      ...releasedLock('configmaps', sandbox.election),
      data,
    });
    const a = await trial.candidate('a', {
      timings: UNHURRIED,
      flags: { lock: 'configmaps' },
    });

    await a.untilLeader();
    await a.until(() => a.proxy.openWatches()[0].bytesSent > 6 * data.blob.length, 'watching');
    await a.until(() => a.proxy.seen(LOCK_UPDATES)[0].bytesSent > 6 * data.blob.length, "the claim's reply");
    expect(a.logsMatching(SIZE_REFUSAL)).toEqual([]);
  });
});
