// Safety when requests and replies are lost, refused or late.
import { describe, expect } from 'vitest';
import { sleep, TIMINGS } from '../harness/index.ts';
import {
  EVERYTHING,
  FaultProxy,
  LOCK_CREATES,
  LOCK_READS,
  LOCK_UPDATES,
  LOCK_WRITES,
} from '../harness/proxy.ts';
import { committedRenewal, freeze, stepClock } from '../harness/trial.ts';
import {
  expectRenewals,
  expectShutOnTime,
  expectTakeover,
  STEADY,
  test,
  spellSeenAt,
} from './fault-fixtures.ts';

test.concurrent("Swallow all of A's traffic in silence", async ({ trial }) => {
  const { a, b, token } = await trial.pair();
  const [events, hold] = await Promise.all([a.stream('/v1/events'), a.stream('/v1/hold')]);
  expect(hold.status).toBe(200);

  a.proxy.swallow();
  await expectShutOnTime(trial, a);
  await events.next(({ data }) => !data.isLeader);
  await hold.closed;
  const second = await expectTakeover(b, token);

  a.proxy.heal();
  await a.untilStatus({ state: 'follower', holder: 'b' });
  await b.stop();
  await expectTakeover(a, second.token);
});

test.concurrent.for([403, 503])("Refuse A's writes (%i) but allow its reads", async (code, { trial }) => {
  const { a, b, token } = await trial.pair();

  a.proxy.refuse(LOCK_WRITES, code);
  await expectShutOnTime(trial, a);
  // For a while yet, A reads a record with its own name on it.
  const named = new Set<string>();
  await a.until(async () => named.add((await a.get('/')).json.name).has('b'), 'naming B');
  expect(named).not.toContain('a');
  const second = await expectTakeover(b, token);

  a.proxy.heal();
  await b.stop();
  await expectTakeover(a, second.token);
});

describe.concurrent("Commit A's renewal but drop the reply", () => {
  test('A reads again on a new connection, and carries on with the same token', async ({ trial }) => {
    const { a, token } = await trial.pair({ timings: STEADY });
    a.proxy.silenceWatches();
    const renewal = await committedRenewal(a);

    await expectRenewals(a, token);
    const read = a.proxy
      .seen(LOCK_READS)
      .find(({ at, path }) => at > renewal.at && path.includes('/leases/'));
    expect(read).toBeDefined();
    expect(read!.connection).not.toBe(renewal.connection);
  });

  test('the same if the connection breaks, three times running', async ({ trial }) => {
    const { a, token } = await trial.pair({ timings: STEADY });
    await a.proxy.on(LOCK_UPDATES, (renewal) => renewal.land().then(() => renewal.reset()), 3).hit(3);
    await expectRenewals(a, token);
  });
});

describe.concurrent("Deliver A's reply after its deadline", () => {
  test('A thaws to find it waiting, and B leading', async ({ trial }) => {
    const { a, b, token } = await trial.pair();
    const renewal = await committedRenewal(a);
    a.proxy.silenceWatches();
    a.proxy.holdRequest(EVERYTHING, Infinity);
    await freeze(a);
    await expectTakeover(b, token);

    renewal.deliver();
    const asked = a.proxy.requests.length;
    a.signal('SIGCONT');
    await a.until(() => a.proxy.requests.length > asked, 'its next request');
    expect(await a.leads()).toBe(false);
  });

  // A request times out long before its deadline, so only a jump in time lets such a reply be read at all.
  test('the deadline passes while the request is still open', async ({ trial }) => {
    const { a } = await trial.leader({ timings: STEADY, ownClock: true });
    const renewal = await committedRenewal(a);
    const later = a.proxy.holdRequest(LOCK_WRITES, Infinity);
    await stepClock(a, STEADY.deadlineMs);

    renewal.deliver();
    await later.hit();
    expect(await a.leads()).toBe(false);
    expect(trial.witness.spellsOf(a)).toHaveLength(1);
  });

  test('a reply that is only slow promises no more than a quick one', async ({ trial }) => {
    const { a, token } = await trial.leader({ timings: STEADY });
    const renewal = await committedRenewal(a);
    const later = a.proxy.holdRequest(LOCK_WRITES, Infinity);
    await sleep(1000);

    renewal.deliver();
    await later.hit();
    const askedAt = performance.now();
    const status = await a.status();
    expect(status.token).toBe(token);
    expect(askedAt + status.validForMs!).toBeLessThanOrEqual(renewal.at + STEADY.deadlineMs);
  });
});

test.concurrent(
  "A's create lands late, after B has led and the lock was deleted",
  async ({ trial, sandbox }) => {
    const proxy = await FaultProxy.open(sandbox);
    const creates = proxy.holdRequest(LOCK_CREATES, Infinity);
    const a = await trial.candidate('a', { proxy });
    const create = await creates.hit();
    proxy.swallow();
    const b = await trial.candidate('b');
    const { token } = await b.untilLeader();

    b.proxy.swallow();
    await trial.delete();
    expect(await create.land()).toBe(201);
    expect(await sandbox.record()).toMatchObject({ holderIdentity: '', leaseDurationSeconds: 2 });
    proxy.heal();
    proxy.resetConnections();
    await expectTakeover(a, token);
  },
);

test.concurrent(
  "B's claim on a blanked lock lands late: its wait runs from then",
  async ({ trial, sandbox }) => {
    const { a, b, token } = await trial.pair();
    const claims = b.proxy.holdRequest(
      ({ method, body }) => method === 'PUT' && body.includes('"holderIdentity":"b"'),
      Infinity,
    );
    a.proxy.swallow();
    await trial.blank();
    const claim = await claims.hit();
    await sleep(TIMINGS.leaseMs);

    const landedAt = performance.now();
    expect(await claim.land()).toBe(200);
    claims.remove();
    await expectTakeover(b, token);
    expect(await spellSeenAt(trial, b)).toBeGreaterThan(landedAt + TIMINGS.leaseMs);
    expect((await sandbox.record()).holderIdentity).toBe('b');
  },
);

test.concurrent(
  "B's watch falls silent: it reads again, and leaves a renewed lock alone",
  async ({ trial }) => {
    const { a, b, token } = await trial.pair({ timings: STEADY });
    await b.until(() => b.proxy.openWatches().length > 0, 'watching');
    b.proxy.silenceWatches();

    await b.until(() => b.proxy.openWatches().length > 0, 'replacing its watch');
    await expectRenewals(a, token);
    expect(await b.status()).toMatchObject({ state: 'follower', holder: 'a' });
  },
);
