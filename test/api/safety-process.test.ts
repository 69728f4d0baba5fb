// Safety when the process is frozen, stopped or doubled, or its clock or disk goes wrong.
import { mkdirSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { TIMINGS, type Sidecar } from '../harness/index.ts';
import { LOCK_UPDATES, type Exchange } from '../harness/proxy.ts';
import { committedRenewal, freeze, stepClock } from '../harness/trial.ts';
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

const HOUR_MS = 3_600_000;

const writesHolder = (holder: string) => (exchange: Exchange) =>
  exchange.method === 'PUT' && exchange.json.spec.holderIdentity === holder;
const isRelease = writesHolder('');
const secondsOf = (leaderFile: string) => Number(leaderFile.split(' ')[0]);

test.concurrent('SIGSTOP A past the lease, queue a request, SIGCONT', async ({ trial }) => {
  const { a, b, token } = await trial.pair();
  await a.until(() => a.file('leader'), 'writing its leader file');
  const { answer } = await freeze(a);
  const second = await expectTakeover(b, token);
  expect(secondsOf(a.file('leader')!) * 1000).toBeLessThan(
    Date.parse(second.validUntil!) - TIMINGS.deadlineMs,
  );

  const queued = [answer, a.get('/v1/leader'), a.get('/v1/hold')];
  a.signal('SIGCONT');
  expect((await Promise.all(queued)).map(({ status }) => status)).toEqual([503, 503, 503]);
  await a.untilStatus({ state: 'follower', holder: 'b' });
  await a.until(() => !a.file('leader'), 'removing its leader file');
});

describe.concurrent('Step either wall clock by an hour, both ways', () => {
  test('nobody else takes the lock', async ({ trial, sandbox }) => {
    const { a, b } = await trial.pair({ timings: STEADY, ownClock: true });
    for (const sidecar of [b, a]) {
      // An hour ahead, right, an hour behind, right.
      for (const hours of [1, -1, -1, 1]) {
        await stepClock(sidecar, hours * HOUR_MS);
        await sandbox.untilRenewed(2);
        expect((await a.untilLeader()).validForMs).toBeLessThanOrEqual(STEADY.deadlineMs);
        expect(await b.status()).toMatchObject({ state: 'follower', holder: 'a' });
      }
    }
    expect(b.proxy.seen(writesHolder('b'))).toEqual([]);
  });

  test('a step back does not lengthen the promise of a leader that is cut off', async ({ trial }) => {
    const { a, b, token } = await trial.pair({ ownClock: true });
    a.proxy.swallow();
    await Promise.all([expectShutOnTime(trial, a), stepClock(a, -HOUR_MS), stepClock(b, -HOUR_MS)]);
    await expectTakeover(b, token);
  });

  test('a step ahead, as after a suspend, shuts the gate, and a step back does not reopen it', async ({
    trial,
  }) => {
    const { a, token } = await trial.leader({ timings: STEADY, ownClock: true });
    a.proxy.swallow();
    expect(await stepClock(a, HOUR_MS)).toMatchObject({ isLeader: false });
    expect(await stepClock(a, -HOUR_MS)).toMatchObject({ isLeader: false });
    a.proxy.heal();
    a.proxy.resetConnections();
    await expectTakeover(a, token);
  });
});

describe.concurrent("Start a second process with A's identity", () => {
  test('it never leads beside A, and warns', async ({ trial }) => {
    const { a, token } = await trial.leader({ timings: STEADY });
    const twin = await trial.candidate('a', { timings: STEADY });
    await twin.untilLog(({ level, msg }) => level === 'warn' && /identity/.test(msg));
    await expectRenewals(a, token, STEADY.leaseMs / STEADY.retryMs + 2);
    expect(await twin.status()).toMatchObject({ state: 'follower', holder: null });
    expect(complaints(twin)).toHaveLength(1);

    await a.post('/v1/step-down');
    await expectTakeover(twin, token);
  });

  test('after a SIGKILL it waits out its own old record, and does not warn', async ({ trial }) => {
    const { a, token } = await trial.leader();
    await a.kill();
    const again = await trial.candidate('a', { stateDir: a.stateDir });
    await expectTakeover(again, token);
    expect(again.logsMatching(({ level, msg }) => level === 'warn' && /identity/.test(msg))).toEqual([]);
  });
});

describe.concurrent('SIGTERM during a renewal', () => {
  const options = { timings: NO_EXPIRY, flags: AT_ONCE };

  test.for(['comes late', 'never comes'])(
    'the reply %s: the lock is still released',
    async (reply, { trial }) => {
      const { a, b, token } = await trial.pair(options);
      const renewal = await committedRenewal(a);
      a.signal('SIGTERM');
      await a.untilStatus({ isLeader: false });
      if (reply === 'comes late') renewal.deliver();

      expect((await a.exited).code).toBe(0);
      await expectTakeover(b, token);
    },
  );

  test('the renewal lands just ahead of the release: A reads again and releases', async ({ trial }) => {
    const { a, b, token } = await trial.pair(options);
    await expectRenewals(a, token);
    const renewal = await a.proxy.holdRequest(LOCK_UPDATES).hit();
    const overtaken = a.proxy.on(isRelease, (release) => renewal.land().then(() => release.pass()), 1);

    expect((await a.stop()).code).toBe(0);
    expect([renewal.status, overtaken.hits[0].status]).toEqual([200, 409]);
    await expectTakeover(b, token);
  });

  test("the renewal and the release land after B has taken over: B's record stays", async ({
    trial,
    sandbox,
  }) => {
    const { a, b, token } = await trial.pair({ flags: AT_ONCE });
    await expectRenewals(a, token);
    const held = a.proxy.holdRequest(LOCK_UPDATES, Infinity);
    await held.hit();
    expect((await a.stop()).code).toBe(0);
    await expectTakeover(b, token);

    expect(held.hits.some(isRelease)).toBe(true);
    for (const write of held.hits) expect(await write.land()).toBe(409);
    expect((await sandbox.record()).holderIdentity).toBe('b');
  });

  test("the release lands but its reply is lost: A leaves B's record alone", async ({ trial, sandbox }) => {
    const { a, b, token } = await trial.pair(options);
    a.proxy.silenceWatches();
    a.proxy.on(isRelease, async (release) => (await release.land()) === 200 || release.deliver());
    a.signal('SIGTERM');
    const second = await expectTakeover(b, token);

    expect((await a.exited).code).toBe(0);
    expect(a.proxy.seen(isRelease).filter(({ status }) => status === 200)).toHaveLength(1);
    await expectRenewals(b, second.token);
    expect((await sandbox.record()).holderIdentity).toBe('b');
  });
});

// File modes do not stop root, so these put a folder where a file has to go.
describe.concurrent('Make the state dir full or unwritable under A', () => {
  /** As on a full disk: the files stay and can be removed, but no new one can be written. Returns the way back. */
  async function fillUp(a: Sidecar) {
    await a.until(() => a.file('leader'), 'writing its leader file');
    const drafts = ['.leader.tmp', '.status.json.tmp'].map((name) => join(a.stateDir!, name));
    await a.until(() => drafts.map((draft) => mkdirSync(draft, { recursive: true })), 'losing its drafts');
    await a.untilLog(({ level }) => level === 'error');
    return () => drafts.forEach((draft) => rmdirSync(draft));
  }

  test("HTTP stays right, an error is logged, and no release comes before the file's time", async ({
    trial,
  }) => {
    const { a, b, token } = await trial.pair({ timings: NO_EXPIRY });
    // A counts as down, and would move the lead to a follower in line.
    await b.post('/v1/pause');
    await fillUp(a);
    const fileTime = secondsOf(a.file('leader')!) * 1000;
    await expectRenewals(a, token);
    expect(complaints(a)).toHaveLength(1);

    expect((await a.stop()).code).toBe(0);
    expect(Date.parse(a.proxy.seen(isRelease)[0].json.spec.renewTime)).toBeGreaterThanOrEqual(fileTime);
    expect([a.file('leader'), a.file('status.json')]).toEqual([undefined, undefined]);
    await b.post('/v1/resume');
    await expectTakeover(b, token);
  });

  test('a leader file that cannot be removed stops even an immediate release', async ({ trial, sandbox }) => {
    const { a, token } = await trial.leader({ timings: NO_EXPIRY, flags: AT_ONCE });
    const file = join(a.stateDir!, 'leader');
    await a.until(() => {
      rmSync(file);
      return mkdirSync(join(file, 'in-the-way'), { recursive: true });
    }, 'losing its leader file');
    await expectRenewals(a, token);

    expect((await a.stop()).code).toBe(0);
    expect(a.logsMatching(({ level }) => level === 'error')).not.toEqual([]);
    expect((await sandbox.record()).holderIdentity).toBe('a');
  });

  test('the files catch up once there is room', async ({ trial }) => {
    const { a, token } = await trial.leader({ timings: STEADY });
    const makeRoom = await fillUp(a);
    const stale = secondsOf(a.file('leader')!);

    makeRoom();
    await a.until(() => secondsOf(a.file('leader')!) > stale, 'renewing its leader file');
    expect(a.file('leader')).toContain(` ${token}`);
  });
});
