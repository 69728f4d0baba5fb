// Rules 19 and 20: who is next, who unseats a healthy leader, and how the lead moves.
import { describe, expect } from 'vitest';
import { test as plainTest } from '../harness/fixtures.ts';
import { toArgs, type Flags } from '../harness/index.ts';
import { FaultProxy, type Exchange } from '../harness/proxy.ts';
import { complaints, expectRenewals, expectTakeover, FOR_TRANSFER } from './fault-fixtures.ts';
import { exited } from '../harness/pod-object.ts';
import { test, type Replica, type ReplicaOptions } from './replicas.ts';

const PRIORITY = 'leasehold.dev/priority';
const COST = 'controller.kubernetes.io/pod-deletion-cost';

// A favourite that a loaded machine keeps from answering is asked again a lease duration later, so those are short.
/** A wind-down is over in seconds. */
const moving = (flags: Flags = {}): ReplicaOptions => ({
  timings: { leaseMs: 10_000, deadlineMs: 3500, retryMs: 1000 },
  flags: { 'preempt-after': '0s', ...flags },
});
/** A wind-down outlasts the test. */
const steady = (flags: Flags = {}): ReplicaOptions => ({
  ...moving(flags),
  timings: { leaseMs: 20_000, deadlineMs: 18_000, retryMs: 500 },
});

/** A transfer is asked for only once. */
const patient = (flags: Flags = {}): ReplicaOptions => ({
  ...moving(flags),
  timings: { leaseMs: 10_000, ...FOR_TRANSFER },
});

async function expectUndisturbed(leader: Replica, token: string | null) {
  await expectRenewals(leader, token, 2);
  expect(leader.logsMatching('winding down')).toEqual([]);
}

describe.concurrent('pre-emption', () => {
  test('a higher --priority takes the lead after --preempt-after, by a wind-down', async ({ replicas }) => {
    const { a, token } = await replicas.leader(moving());
    const b = await replicas.start('b', moving({ priority: 5, 'preempt-after': '1s' }));
    const { time } = await a.untilLog('winding down');
    expect(Date.parse(time) - Date.parse(b.logs[0].time)).toBeGreaterThanOrEqual(1000);
    await expectUndisturbed(b, (await expectTakeover(b, token)).token);
    expect((await b.metrics()).value('leasehold_priority')).toBe(5);
    expect((await a.metrics()).value('leasehold_spell_ends_total', { reason: 'preemption' })).toBe(1);
    expect((await replicas.history()).slice(1)).toEqual(['b preemption']);
    expect(await replicas.untilEvent('LeaderMoving')).toBe('a is moving the lead to b (preemption)');
  });

  test('equals stay put, and the annotation overrides the flag unless it is bad', async ({ replicas }) => {
    const { a, b, token } = await replicas.pair(steady({ priority: 3 }), steady({ priority: 3 }));
    await expectUndisturbed(a, token);

    await b.pod.edit({ annotations: { [PRIORITY]: '10' } });
    await a.untilLog('winding down');
    await b.pod.edit({ annotations: { [PRIORITY]: '1e3' } });
    expect(await replicas.untilEvent('LeaderMoveCalledOff')).toBe('a called off the move to b');
    await b.pod.edit({ labels: { any: 'change' } });
    await expectRenewals(a, token);
    expect((await b.metrics()).value('leasehold_priority')).toBe(3);
    expect(complaints(b).map(({ msg }) => msg)).toEqual([
      expect.stringMatching(/leasehold.dev\/priority .*"1e3", which is ignored: make it a whole number/),
    ]);
  });

  test('--prefer follows the label, and ranks below priority', async ({ replicas }) => {
    const options = steady({ prefer: 'zone=east' });
    const { a, b, token } = await replicas.pair(options, options);
    await a.pod.edit({ annotations: { [PRIORITY]: '1' } });
    await replicas.untilNote('stamp', (stamp) => stamp.priority === 1);
    await b.pod.edit({ labels: { zone: 'east' } });
    await replicas.untilNote('bid', (bid) => bid.preferred);
    await expectUndisturbed(a, token);
    await a.pod.edit({ annotations: { [PRIORITY]: null } });
    expect(await a.untilLog('winding down')).toMatchObject({ to: 'b', reason: 'preemption' });
  });

  test('with --preempt-after never, a favourite is only first in line', async ({ replicas }) => {
    const { a, token } = await replicas.pair(steady(), steady());
    const c = await replicas.start('c', steady({ priority: 1, 'preempt-after': 'never' }));
    await replicas.untilNote('bid', (bid) => bid.identity === 'c');
    await expectUndisturbed(a, token);
    expect((await c.metrics()).value('leasehold_next_in_line')).toBe(1);
  });

  test.for(['SIGSTOP', 'SIGKILL'] as const)(
    'a favourite that gets %s before it answers loses its place, and moves nothing',
    async (signal, { replicas, sandbox }) => {
      const { a, token } = await replicas.leader(steady());
      const proxy = await FaultProxy.open(sandbox);
      const accepts = ({ method, body }: Exchange) => method === 'PUT' && body.includes('"accepts\\":\\"');
      const answers = proxy.holdRequest(accepts, Infinity);
      const b = await replicas.start('b', { ...steady({ priority: 1 }), proxy });
      await answers.hit();
      b.signal(signal);
      await a.until(async () => (await replicas.note('bid')) === null, 'clearing the mark');
      await expectUndisturbed(a, token);
    },
  );

  test('a favourite that dies after it answers costs one spell', async ({ replicas }) => {
    const { a, token } = await replicas.leader(moving());
    const b = await replicas.start('b', moving({ priority: 1 }));
    await a.untilLog('winding down');
    await b.kill();
    const next = await a.untilStatus((status) => status.isLeader && status.token !== token);
    await a.until(async () => (await replicas.note('bid')) === null, 'clearing the mark');
    await expectRenewals(a, next.token, 2);
    expect((await replicas.note('history')).changes.slice(1)).toMatchObject([{ to: 'a', missed: 'b' }]);
  });

  test('a favourite that crashes when it leads must be fit for longer', async ({ replicas }) => {
    const { a: favourite, b, token } = await replicas.pair(moving({ priority: 1 }), moving());
    await favourite.pod.report({ app: exited() });
    await expectTakeover(b, token);
    const backAt = Date.now();
    await favourite.pod.report();
    const { time } = await b.untilLog('winding down');
    expect(Date.parse(time) - backAt).toBeGreaterThanOrEqual(2000);
  });
});

describe.concurrent('POST /v1/transfer', () => {
  test('on a follower moves the lead, and priority leaves that spell alone', async ({ replicas }) => {
    const { b, token } = await replicas.pair(patient({ priority: 1 }), patient());
    expect((await b.post('/v1/transfer?to=b')).status).toBe(202);
    const next = await expectTakeover(b, token);
    await replicas.untilNote('bid', (bid) => bid.identity === 'a');
    await expectUndisturbed(b, next.token);
    expect((await replicas.history()).slice(1)).toEqual(['b transfer']);
  });

  test('on the leader keeps the gate open to its last promise, and a hold for longer', async ({
    replicas,
  }) => {
    const { a, b, token } = await replicas.pair(patient(), patient());
    const hold = await a.stream('/v1/hold');
    expect((await a.post('/v1/transfer')).status).toBe(202);
    const { validUntil } = await a.untilStatus({ isLeader: true, reason: 'winding down for a planned move' });
    await a.untilStatus({ state: 'draining' });
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(validUntil!) - 5);

    const outlasts = ({ data }: { data: any }) => data.draining && data.heldUntil > validUntil!;
    await a.until(() => hold.events.some(outlasts), 'extending the hold');
    await replicas.sandbox.untilRenewed(2);
    await replicas.expectHolder('a');
    hold.close();
    await expectTakeover(b, token);
  });

  test('disturbs nothing if the target is down or the election frozen', async ({ replicas, sandbox }) => {
    const { a, token } = await replicas.pair(patient(), { ...patient(), pod: { app: exited() } });
    expect((await a.post('/v1/transfer?to=')).status).toBe(400);
    expect((await a.post('/v1/transfer?to=a')).status).toBe(202);
    expect((await a.post('/v1/transfer?to=b')).status).toBe(202);
    await replicas.untilNote('transfer', ({ refused }) => refused === 'down');

    const freeze = (value: string | null) =>
      sandbox.cluster.patch(sandbox.lockPath(), {
        metadata: { annotations: { 'leasehold.dev/frozen': value } },
      });
    await freeze('now');
    expect(await replicas.untilEvent('ElectionFrozen')).toBe('a leads, and the election is frozen');
    expect(await a.post('/v1/transfer')).toMatchObject({
      status: 409,
      text: expect.stringMatching(/frozen/),
    });
    await freeze(null);
    await replicas.untilEvent('ElectionUnfrozen');
    await expectUndisturbed(a, token);
  });
});

describe.concurrent('--protect-leader', () => {
  const flags = { 'protect-leader': true, 'release-delay': '0s' } as const;
  const untilCost = (replica: Replica, cost: string) =>
    replica.until(async () => (await replica.pod.annotations())[COST] === cost, `the cost ${cost}`);

  test("raises the leader's deletion cost, and puts back the user's own", async ({ replicas }) => {
    await replicas.allow('get', 'list', 'watch', 'patch');
    const pod = { metadata: { annotations: { [COST]: '-7' } } };
    const { a, b } = await replicas.pair({ flags, pod }, { flags });
    await untilCost(a, '2147483647');
    expect(await b.pod.annotations()).toEqual({});

    await a.post('/v1/step-down?delay=0s');
    await Promise.all([untilCost(a, '-7'), untilCost(b, '2147483647')]);
    expect(await a.pod.annotations()).toEqual({ [COST]: '-7' });

    // One that the user sets during the spell is theirs too.
    await b.pod.edit({ annotations: { [COST]: '12' } });
    await b.stop();
    expect(await b.pod.annotations()).toEqual({ [COST]: '12' });
  });

  test('without the right to patch, it leads and names the rule once', async ({ replicas }) => {
    const { a, token } = await replicas.leader(steady(flags));
    await a.untilLog('deletion cost');
    await expectRenewals(a, token);
    expect(complaints(a).map(({ msg }) => msg)).toEqual([expect.stringMatching(/add the Role rule .*patch/)]);
  });
});

plainTest.concurrent.for<[Flags, RegExp]>([
  [{ priority: '1.5' }, /--priority "1.5" is not a priority/],
  [{ priority: 2 ** 31 }, /--priority .* to 2147483647/],
  [{ 'preempt-after': 'soon' }, /--preempt-after .*soon/],
  [{ prefer: 'east', 'pod-uid': 'u-1' }, /--prefer "east" is not a label/],
  [{ prefer: 'zone=east' }, /--prefer needs --pod-uid/],
  [{ 'protect-leader': true }, /--protect-leader needs --pod-uid/],
  [{ 'app-containers': ',', 'pod-uid': 'u-1' }, /--app-containers is empty/],
])('%j is refused', async ([flags, why], { sandbox }) => {
  const { code, stderr } = await sandbox.cli(toArgs({ election: sandbox.election, identity: 'a', ...flags }));
  expect(stderr).toMatch(why);
  expect(code).toBe(2);
});
