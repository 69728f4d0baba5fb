// `transfer`, `freeze`, `unfreeze` and the history, against running sidecars.
import { writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect } from 'vitest';
import {
  bundle,
  cleanEnv,
  cli,
  lockRules,
  NODE,
  removeAtOnce,
  tempDir,
  toArgs,
  until,
  type Sandbox,
} from '../harness/index.ts';
import { FaultProxy, LOCK_WRITES } from '../harness/proxy.ts';
import { expectRenewals, FOR_TRANSFER, NO_EXPIRY, test } from './fault-fixtures.ts';
import { holdLock, leaveRecord, seedBoth } from './other-elector.ts';
import { LONG_PROMISE, NEVER_EXPIRES } from './pair.ts';

const MOVING = { timings: { ...NO_EXPIRY, ...FOR_TRANSFER } };

const steer = (sandbox: Sandbox, command: string, ...args: string[]) =>
  sandbox.cli([command, '--election', sandbox.election, ...args]);
const report = async (sandbox: Sandbox) => JSON.parse((await steer(sandbox, 'status', '--json')).stdout);
const requestOn = async (sandbox: Sandbox) =>
  (await sandbox.lock()).metadata.annotations?.['leasehold.dev/transfer'];
const failure = (cause: RegExp) => ({ code: 1, stdout: '', stderr: expect.stringMatching(cause) });

describe.concurrent('transfer', () => {
  test('moves the lead to the named sidecar, past the one in line, and then to any', async ({
    trial,
    sandbox,
  }) => {
    const { a, b } = await trial.pair(MOVING);
    await until(async () => (await report(sandbox)).next === 'b', 'b to be next in line');
    const c = await trial.candidate('c', MOVING);
    await c.untilStatus({ holder: 'a' });

    expect(await steer(sandbox, 'transfer', '--to=c')).toMatchObject({
      code: 0,
      stdout: 'c leads now, in place of a.\n',
    });
    expect(await Promise.all([a, b, c].map((each) => each.leads()))).toEqual([false, false, true]);
    expect(await steer(sandbox, 'transfer', '--to=c')).toMatchObject({
      code: 0,
      stdout: 'c already leads.\n',
    });
    expect((await steer(sandbox, 'status')).stdout).toContain('c got the lead by a transfer, so no priority');

    const { code, stdout } = await steer(sandbox, 'transfer');
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/^[ab] leads now/) });
    expect(await (stdout.startsWith('a') ? a : b).leads()).toBe(true);
    expect((await report(sandbox)).history).toMatchObject([
      { to: 'a' },
      { from: 'a', to: 'c', reason: 'transfer' },
      { from: 'c', to: stdout[0], reason: 'transfer' },
    ]);
    expect(await requestOn(sandbox)).toBeUndefined();
  });

  test('works on a multi lock, with get and update alone', async ({ trial, sandbox }) => {
    await seedBoth(sandbox);
    const options = { ...MOVING, flags: { lock: 'configmapsleases' } };
    await (await trial.candidate('a', options)).untilLeader();
    const b = await trial.candidate('b', options);
    await b.untilStatus({ holder: 'a' });
    const operator = await sandbox.newAccount(lockRules(sandbox.election, ['leases'], ['get', 'update']));
    expect(await steer(sandbox, 'transfer', '--to=b', '--kubeconfig', operator.kubeconfig())).toMatchObject({
      code: 0,
      stderr: '',
    });
    expect(await b.leads()).toBe(true);
  });

  test('works on the local lock', async ({ scope }) => {
    const flags = { election: 'orders', lock: 'local', 'local-dir': tempDir() };
    const options = { ...MOVING, flags: { ...flags, 'new-lock-wait': '0s' } };
    await (await scope.sidecar('a', options)).untilLeader();
    const b = await scope.sidecar('b', options);
    await b.untilStatus({ holder: 'a' });
    expect(await cli(['transfer', ...toArgs(flags)])).toMatchObject({ code: 0 });
    expect(await b.leads()).toBe(true);
  });

  test('to a sidecar that is absent, paused or down fails, and the spell goes on', async ({
    trial,
    sandbox,
  }) => {
    const { a, b, token } = await trial.pair(MOVING);
    const expectRefused = async (cause: RegExp, ...args: string[]) => {
      expect(await steer(sandbox, 'transfer', ...args)).toMatchObject(failure(cause));
      expect(await requestOn(sandbox)).toBeUndefined();
    };
    await expectRefused(/"nobody" did not answer: it is absent.*"a" still holds/, '--to=nobody');
    await b.post('/v1/pause');
    await expectRefused(/"b" is paused/, '--to=b');
    await expectRefused(/no follower answered/);

    const c = await sandbox.sidecar('c', { ...MOVING, stateDir: true });
    await c.untilStatus({ holder: 'a' });
    // Permissions do not stop root, but nobody can make a folder inside a file.
    const parent = dirname(c.stateDir!);
    await until(() => (removeAtOnce(parent), writeFileSync(parent, ''), true), 'a broken folder');
    await c.post('/v1/pause');
    await c.post('/v1/resume');
    await c.untilStatus((status: any) => status.fitness === 'down');
    await expectRefused(/"c" is down/, '--to=c');

    await expectRenewals(a, token, 1);
    expect(a.logsMatching(/winding/)).toEqual([]);
  });

  test('is called off by a time-out, SIGINT or a freeze, and excludes another', async ({
    trial,
    sandbox,
  }) => {
    const { a, token } = await trial.pair({ timings: { ...LONG_PROMISE, retryMs: 1500 } });
    const { election, kubeconfig, scope } = sandbox;
    const underWay = async () => {
      const proc = scope.spawn(NODE, [bundle(), 'transfer', ...toArgs({ election, kubeconfig, to: 'b' })], {
        env: cleanEnv(),
      });
      await proc.until(() => requestOn(sandbox), 'writing its request');
      return proc;
    };
    expect(await steer(sandbox, 'transfer', '--timeout=1s')).toMatchObject(
      failure(/--timeout of 1s.*"a" still holds/),
    );

    const interrupted = await underWay();
    const [second, shown] = await Promise.all([steer(sandbox, 'transfer'), report(sandbox)]);
    expect(second).toMatchObject(failure(/another transfer is under way/));
    expect(shown.transfer).toEqual({ to: 'b' });
    expect(await interrupted.stop('SIGINT')).toMatchObject(failure(/SIGINT.*"a" still holds/));
    expect(await requestOn(sandbox)).toBeUndefined();

    const frozen = await underWay();
    await steer(sandbox, 'freeze');
    expect(await frozen.exited).toMatchObject(failure(/frozen meanwhile/));
    expect(await requestOn(sandbox)).toBeUndefined();
    await expectRenewals(a, token, 2);
  });

  test('writes nothing where it cannot work', async ({ sandbox }) => {
    const proxy = await FaultProxy.open(sandbox);
    const transfer = (...args: string[]) =>
      steer(sandbox, 'transfer', '--kubeconfig', proxy.kubeconfig, ...args);
    expect(await transfer()).toMatchObject(failure(/there is no election/));
    await sandbox.seedReleased('endpoints');
    expect(await transfer()).toMatchObject(failure(/nobody holds/));
    await leaveRecord(sandbox, 'configmaps', { holder: 'dead', seconds: 1, skewMs: -60_000 });
    expect(await transfer('--to=dead', '--lock=configmaps')).toMatchObject(failure(/does not renew/));
    await holdLock(sandbox, 'leases');
    expect(await transfer('--to=b')).toMatchObject(failure(/"old" is another elector/));
    for (const bad of ['--to=', '--timeout=0', '--timeout=5'])
      expect((await transfer(bad)).code, bad).toBe(2);
    expect(proxy.seen(LOCK_WRITES)).toEqual([]);
  });
});

test.concurrent(
  'frozen, the holder goes on, and nobody follows it until unfreeze',
  async ({ trial, sandbox }) => {
    const { a, b, token } = await trial.pair(MOVING);
    expect(await steer(sandbox, 'freeze')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(' is frozen.'),
    });
    const admin = sandbox.cluster.kubeconfig({ namespace: sandbox.namespace });
    const [again, transfer, status, list] = await Promise.all([
      steer(sandbox, 'freeze'),
      steer(sandbox, 'transfer', '--to=b'),
      steer(sandbox, 'status'),
      cli(['list', '--kubeconfig', admin]),
    ]);
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('already frozen') });
    expect(transfer).toMatchObject(failure(/frozen: run leasehold unfreeze/));
    expect(status.stdout).toMatch(/^FROZEN/m);
    expect(list.stdout).toMatch(/ a +held,frozen /);
    await expectRenewals(a, token, 1);

    await a.stop();
    await b.untilStatus({ holder: null });
    expect(await report(sandbox)).toMatchObject({ holder: null, frozen: true });
    expect(await b.leads()).toBe(false);
    expect(await steer(sandbox, 'unfreeze')).toMatchObject({ code: 0 });
    await b.untilLeader();
  },
);

test.concurrent('the history keeps the last ten changes, with names as text', async ({ sandbox }) => {
  const names = ['"},{"to":"x\\ <b>$(id -u)`', `\u202eü ${'x'.repeat(900)}`];
  const [first, second] = names.map((identity) => ({
    timings: { ...NEVER_EXPIRES, deadlineMs: 60_000 },
    flags: { identity },
  }));
  await sandbox.seedReleased();
  const sidecars = [await sandbox.sidecar('a', first)];
  await sidecars[0].untilLeader();
  sidecars.push(await sandbox.sidecar('b', second));
  for (let turn = 0; turn < 12; turn++) {
    const [leader, follower] = [sidecars[turn % 2], sidecars[1 - (turn % 2)]];
    await follower.post('/v1/resume');
    await leader.post('/v1/step-down?delay=0s');
    await follower.untilLeader();
  }

  const [{ history }, { stdout }] = await Promise.all([report(sandbox), steer(sandbox, 'status')]);
  const short = names.map((name) => name.slice(0, 253));
  expect(history).toEqual(
    Array.from({ length: 10 }, (_, index) => ({
      from: short[index % 2],
      to: short[1 - (index % 2)],
      at: expect.stringMatching(/^\d{4}-.*Z$/),
      reason: expect.stringMatching(/^step/),
    })),
  );
  const times = history.map(({ at }: any) => at);
  expect(times).toEqual(times.toSorted());
  expect(stdout).toMatch(/\nCHANGED +FROM +TO +REASON\n(\d{4}-.*\n){10}$/);
  expect(stdout).not.toContain('\u202e');
});
