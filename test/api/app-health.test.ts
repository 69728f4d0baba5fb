import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { cli, freePort, LOOPBACK_LISTENERS, toArgs, until, type Scope } from '../harness/index.ts';
import { LONG_PROMISE, NEVER_EXPIRES, startLeader, startPair } from './pair.ts';

type Answer = number | 'hang' | 'reset';

/** An app whose health route gives the answers in `queue`, and then `answer`. */
async function startApp(scope: Scope, answer: Answer) {
  const app = { answer, queue: [] as Answer[], paths: [] as string[], url: '' };
  const server = createServer((request, response) => {
    app.paths.push(request.url!);
    const next = app.queue.shift() ?? app.answer;
    if (next === 'reset') request.socket.destroy();
    else if (next !== 'hang') response.writeHead(next).end('body');
  });
  app.url = `http://127.0.0.1:${await scope.serve(server)}/healthz?deep=1`;
  return app;
}

// A check may get no longer than a retry period, and on a loaded machine a pass must not time out.
const retryMs = 1000;

describe.concurrent('--app-health', () => {
  test('campaigns only after a pass, and is live and ready meanwhile', async ({ sandbox, scope }) => {
    const app = await startApp(scope, 503);
    await sandbox.seedReleased();
    const a = await sandbox.sidecar('a', { flags: { 'app-health': app.url } });
    await until(() => app.paths.length >= 3, 'three checks');
    await a.untilReady();
    expect(await a.probe('/healthz')).toBe(200);
    expect(await a.status()).toMatchObject({ state: 'paused', reason: expect.stringMatching(/app|health/) });

    // Resume lifts a pause by request, not this one.
    await a.post('/v1/resume');
    expect(await a.status()).toMatchObject({ state: 'paused' });
    expect((await sandbox.record()).holderIdentity).toBeFalsy();

    app.answer = 204;
    await a.untilLeader();
    expect(new Set(app.paths)).toEqual(new Set(['/healthz?deep=1']));
  });

  test('bears two failures in a row, again and again', async ({ sandbox, scope }) => {
    const app = await startApp(scope, 200);
    const options = { flags: { 'app-health': app.url }, timings: { ...LONG_PROMISE, retryMs } };
    const { a, token } = await startLeader(sandbox, options);
    const checks = app.paths.length + app.queue.push(500, 500, 200, 500, 500, 200);
    await until(() => app.paths.length >= checks, 'the checks');
    expect(await a.status()).toMatchObject({ state: 'leader', token });
  });

  test('hands over at the third failure, and keeps its promise', async ({ sandbox, scope }) => {
    const app = await startApp(scope, 200);
    const flags = { 'app-health': app.url, 'release-delay': '0s' };
    const timings = { ...NEVER_EXPIRES, retryMs };
    const { a, b } = await startPair(sandbox, { flags, timings }, { timings });
    const [old, next] = await Promise.all([a.stream('/v1/events'), b.stream('/v1/events')]);

    app.queue.push(500, 404, 500);
    const won = await next.next(({ data }) => data.isLeader);
    const promise = old.events.findLast(({ data }) => data.isLeader)?.data.validUntil;
    expect(won.at).toBeGreaterThanOrEqual(Date.parse(promise));

    // The app has recovered, so the pod is a candidate again.
    await a.untilStatus({ state: 'follower', holder: 'b' });
    await b.post('/v1/step-down?delay=0s');
    await a.untilLeader();
  });

  test.for(['hang', 'reset'] as const)('counts a %s as a failure', async (answer, { sandbox, scope }) => {
    const app = await startApp(scope, 200);
    const { a } = await startLeader(sandbox, { flags: { 'app-health': app.url }, timings: LONG_PROMISE });
    app.answer = answer;
    await a.untilStatus({ state: 'draining' });
  });

  test('tcp:// passes while the port accepts connections', async ({ sandbox, scope }) => {
    const port = await freePort();
    await sandbox.seedReleased();
    const flags = { 'app-health': `tcp://127.0.0.1:${port}` };
    const a = await sandbox.sidecar('a', { flags, timings: LONG_PROMISE });
    await a.untilStatus({ state: 'paused' });

    const server = createTcpServer((socket) => socket.on('error', () => {}));
    await scope.serve(server, port);
    await a.untilLeader();
    server.close();
    await a.untilStatus({ state: 'draining' });
  });

  test.for(['127.0.0.1:8080', 'ftp://127.0.0.1/', 'tcp://127.0.0.1'])('refuses %s', async (value) => {
    const flags = { election: 'x', lock: 'local', 'app-health': value, ...LOOPBACK_LISTENERS };
    expect(await cli(toArgs(flags))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--app-health'),
    });
  });
});
