import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import {
  cli,
  EventStream,
  freePort,
  request,
  Sidecar,
  sleep,
  tempDir,
  TIMINGS,
  until,
  type Sandbox,
} from '../harness/index.ts';
import { LONG_PROMISE, NEVER_EXPIRES, startLeader, startPair, untilRenewals } from './pair.ts';
import { atTerminal } from './terminal.ts';

const POSTS = ['/v1/step-down', '/v1/pause', '/v1/resume'];
const ERROR = { message: expect.any(String) };

/** The sidecar is still in this spell, some renewals later. */
async function expectSameSpell(sandbox: Sandbox, sidecar: Sidecar, token: string) {
  await untilRenewals(sandbox, 2);
  expect(await sidecar.status()).toMatchObject({ state: 'leader', token });
}

describe.concurrent('POST /v1/step-down', () => {
  test('shuts the gate at once, and keeps the promise even with --release-delay=0s', async ({ sandbox }) => {
    const { a, b } = await startPair(sandbox, { timings: NEVER_EXPIRES, flags: { 'release-delay': '0s' } });
    const events = await b.stream('/v1/events');
    const { validUntil } = await a.status();
    expect(await a.post('/v1/step-down')).toMatchObject({
      status: 202,
      headers: { 'cache-control': 'no-store' },
    });
    expect(await a.leads()).toBe(false);
    const won = await events.next(({ data }) => data.isLeader);
    expect(won.at).toBeGreaterThanOrEqual(Date.parse(validUntil!));
    await a.untilStatus({ state: 'paused', holder: 'b' });
  });

  test.for([
    { query: '&cooldown=2s', timings: LONG_PROMISE, outMs: 2000 },
    { query: '', timings: TIMINGS, outMs: TIMINGS.leaseMs },
  ])('stays out for $outMs ms after ?delay=0s$query', async ({ query, timings, outMs }, { sandbox }) => {
    const { a, token } = await startLeader(sandbox, { timings });
    const asked = Date.now();
    await a.post(`/v1/step-down?delay=0s${query}`);
    await a.untilStatus({ state: 'paused' });
    const again = await a.untilLeader();
    expect(Date.now() - asked).toBeGreaterThanOrEqual(outMs);
    expect(BigInt(again.token!)).toBeGreaterThan(BigInt(token));
  });

  test('leaves the leader alone when sent to a follower', async ({ sandbox }) => {
    const { a, b, token } = await startPair(sandbox, { timings: LONG_PROMISE });
    expect((await b.post('/v1/step-down?delay=0s')).status).toBe(202);
    await expectSameSpell(sandbox, a, token);
  });

  test('refuses a bad duration by name, and does not step down', async ({ sandbox }) => {
    const { a, token } = await startLeader(sandbox, { timings: LONG_PROMISE });
    for (const query of ['delay=5', 'delay=-1s', 'delay=soon', 'cooldown=5', 'cooldown=1s&cooldown=2s']) {
      const { status, json } = await a.post(`/v1/step-down?${query}`);
      expect({ status, json }, query).toMatchObject({
        status: 400,
        json: { message: expect.stringContaining(query.split('=')[0]) },
      });
    }
    expect([404, 405]).toContain((await a.get('/v1/step-down')).status);
    await expectSameSpell(sandbox, a, token);
  });
});

describe.concurrent('POST /v1/pause and /v1/resume', () => {
  test('a paused follower lets a free lock lie until it is resumed', async ({ sandbox }) => {
    const { a, b } = await startPair(sandbox, { timings: LONG_PROMISE, flags: { 'release-delay': '0s' } });
    expect((await b.post('/v1/pause')).status).toBe(202);
    expect(await b.status()).toMatchObject({ state: 'paused', holder: 'a' });
    await a.stop();
    await b.untilStatus({ state: 'paused', holder: null });
    await sleep(2 * LONG_PROMISE.retryMs);
    expect((await sandbox.record()).holderIdentity).toBeFalsy();
    expect(await b.probe('/readyz')).toBe(200);

    expect((await b.post('/v1/resume')).status).toBe(202);
    await b.untilLeader();
  });

  test('a paused leader finishes its spell, and starts no other', async ({ sandbox }) => {
    const { a, token } = await startLeader(sandbox, { timings: LONG_PROMISE });
    await a.post('/v1/pause');
    await expectSameSpell(sandbox, a, token);
    await a.post('/v1/step-down?delay=0s&cooldown=0s');
    await a.untilStatus({ state: 'paused' });
    await sleep(2 * LONG_PROMISE.retryMs);
    expect(await a.leads()).toBe(false);
    await a.post('/v1/resume');
    await a.untilLeader();
  });

  test('a POST takes any content type and any body', async ({ sandbox }) => {
    const { a } = await startLeader(sandbox);
    const types = ['application/json', 'application/x-www-form-urlencoded', 'text/plain', 'nonsense', ''];
    for (const type of types) {
      for (const body of [undefined, '{not json']) {
        const headers = type ? { 'content-type': type } : {};
        expect((await a.post('/v1/resume', { headers, body })).status, `${type} ${body}`).toBe(202);
      }
    }
  });
});

describe.concurrent('who may call', () => {
  test("?identity= gets 409 on every /v1 route unless it is the sidecar's", async ({ sandbox }) => {
    const { a, token } = await startLeader(sandbox, { timings: LONG_PROMISE });
    for (const identity of ['b', 'A', 'a%20']) {
      for (const path of ['/v1/leader', '/v1/status', '/v1/events', '/v1/hold', ...POSTS]) {
        const method = POSTS.includes(path) ? 'POST' : 'GET';
        expect(await a.get(`${path}?identity=${identity}`, { method }), path).toMatchObject({
          status: 409,
          headers: { 'cache-control': 'no-store' },
          json: ERROR,
        });
      }
    }
    await expectSameSpell(sandbox, a, token);

    for (const path of ['/v1/leader', '/v1/status', '/v1/events', '/v1/hold']) {
      const stream = await a.stream(`${path}?identity=a`);
      expect(stream.status, path).toBe(200);
      stream.close();
    }
    for (const path of POSTS) expect((await a.post(`${path}?identity=a`)).status, path).toBe(202);
  });

  test("holds and POSTs from Istio's inbound address get 403, and reads do not", async ({
    sandbox,
    skip,
  }) => {
    skip(process.platform === 'darwin', 'macOS has no 127.0.0.6 unless root adds it');
    const { a, token } = await startLeader(sandbox, { timings: LONG_PROMISE });
    const istio = { localAddress: '127.0.0.6', headers: { 'x-forwarded-for': '127.0.0.1' } };
    for (const path of POSTS)
      expect(await a.post(path, istio), path).toMatchObject({ status: 403, json: ERROR });
    expect(await a.get('/v1/hold', istio)).toMatchObject({ status: 403, json: ERROR });
    for (const path of ['/', '/v1/leader', '/v1/status', '/v1/events']) {
      expect((await a.stream(path, istio)).status, path).toBe(200);
    }
    await expectSameSpell(sandbox, a, token);
  });

  test('`localhost` serves holds and POSTs on 127.0.0.1 and on ::1', async ({ sandbox }) => {
    const port = await freePort();
    await startLeader(sandbox, { flags: { listen: `localhost:${port}` } });
    for (const host of ['127.0.0.1', '[::1]']) {
      expect((await request(`http://${host}:${port}/v1/resume`, { method: 'POST' })).status).toBe(202);
      expect((await EventStream.open(`http://${host}:${port}/v1/hold`)).status).toBe(200);
    }
  });

  test('the metrics port serves none of these routes', async ({ sandbox }) => {
    const { a } = await startLeader(sandbox);
    for (const path of POSTS)
      expect((await request(a.metricsUrl + path, { method: 'POST' })).status).toBe(404);
    expect((await request(`${a.metricsUrl}/v1/hold`)).status).toBe(404);
  });
});

describe.concurrent('leasehold step-down, pause and resume', () => {
  test('reach the sidecar at --listen or LEASEHOLD_LISTEN', async ({ sandbox }) => {
    const { a, b } = await startPair(sandbox, { timings: NEVER_EXPIRES });
    expect(await cli(['pause', '--listen', b.listen[0]])).toMatchObject({ code: 0 });
    expect(await b.status()).toMatchObject({ state: 'paused' });
    expect(await cli(['resume'], { env: { LEASEHOLD_LISTEN: b.listen[0] } })).toMatchObject({ code: 0 });
    expect(await b.status()).toMatchObject({ state: 'follower' });

    // `kubectl exec` brings the sidecar's whole environment along.
    const env = { LEASEHOLD_LISTEN: a.listen[0], LEASEHOLD_ELECTION: sandbox.election, POD_NAME: 'a' };
    expect(await cli(['step-down'], { env })).toMatchObject({ code: 0 });
    expect(await a.leads()).toBe(false);
    await b.untilLeader();
  });

  test('print JSON into a pipe, and a sentence at a terminal', async ({ sandbox, scope }) => {
    const { a, b } = await startPair(sandbox, { timings: LONG_PROMISE });
    const piped = await cli(['step-down', '--listen', b.listen[0]]);
    expect([piped.code, JSON.parse(piped.stdout).holder]).toEqual([0, 'a']);
    for (const [sidecar, command, sentence] of [
      [b, 'step-down', 'b is not the leader (a is), so the lead has not moved.'],
      [b, 'resume', 'b is campaigning.'],
      [a, 'pause', 'a is paused, but leads until its spell ends'],
      [a, 'step-down', 'a has stopped leading'],
    ] as const) {
      const exit = await atTerminal(scope, [command, '--listen', sidecar.listen[0]]).exited;
      expect(exit).toMatchObject({ code: 0, stdout: expect.stringContaining(sentence) });
    }
  });

  test('step-down passes on --identity, --delay and --cooldown', async ({ sandbox }) => {
    const { a, token } = await startLeader(sandbox, { timings: LONG_PROMISE });
    const stepDown = ['step-down', '--listen', a.listen[0], '--delay=0s', '--cooldown=0s'];
    expect(await cli([...stepDown, '--identity=b'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('409'),
    });
    expect(await a.status()).toMatchObject({ token });
    expect(await cli([...stepDown, '--identity=a'])).toMatchObject({ code: 0 });
    expect(BigInt((await a.untilLeader()).token!)).toBeGreaterThan(BigInt(token));
  });

  test('exit 1 and name the address when no sidecar answers there', async ({ scope }) => {
    const stranger = createServer((_, response) => response.writeHead(404).end('not here'));
    const addresses = [await freePort(), await scope.serve(stranger)].map((port) => `127.0.0.1:${port}`);
    for (const address of [...addresses, `unix:${join(tempDir(), 'none.sock')}`]) {
      const { code, stderr } = await cli(['pause', '--listen', address]);
      expect({ code, stderr }).toEqual({
        code: 1,
        stderr: expect.stringContaining(address.replace('unix:', '')),
      });
      expect(stderr).not.toMatch(/^\s+at /m);
    }
  });

  test('exit 2 on a malformed --listen', async () => {
    expect(await cli(['step-down', '--listen', 'no:such:port'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--listen'),
    });
  });
});

describe.concurrent('--listen unix:PATH', () => {
  const socket = () => {
    const path = join(tempDir(), 'api.sock');
    return { path, flags: { listen: `unix:${path}` } };
  };

  test('serves reads, holds and the commands, and survives its own leftover', async ({ sandbox }) => {
    const { path, flags } = socket();
    const { a } = await startLeader(sandbox, { flags, timings: LONG_PROMISE });
    // The app's container may run as any user.
    expect(statSync(path).mode & 0o666).toBe(0o666);
    const hold = await a.stream('/v1/hold');
    expect((await hold.next()).event).toBe('held');
    expect(await cli(['step-down', '--listen', flags.listen])).toMatchObject({ code: 0 });
    await hold.next(({ data }) => data.draining);

    await a.kill();
    expect(existsSync(path)).toBe(true);
    expect(await (await sandbox.sidecar('b', { flags })).status()).toMatchObject({ identity: 'b' });
  });

  test('takes neither a socket in use nor a file of somebody else', async ({ sandbox }) => {
    const [inUse, file] = [socket(), socket()];
    const { a } = await startLeader(sandbox, { flags: inUse.flags });
    writeFileSync(file.path, 'mine');
    for (const { path, flags } of [inUse, file]) {
      const { election, kubeconfig } = sandbox;
      const b = sandbox.scope.adopt(new Sidecar('b', { flags: { election, kubeconfig, ...flags } }));
      await until(() => !b.running, 'a refusal to start');
      expect((await b.exited).code).not.toBe(0);
      expect(b.stderr).toContain(path);
    }
    expect(readFileSync(file.path, 'utf8')).toBe('mine');
    expect(await a.status()).toMatchObject({ identity: 'a' });
  });
});
