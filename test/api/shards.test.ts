// What an app sees of shards, and how they move among members (rules 22, 23 and 26).
import { describe, expect, vi } from 'vitest';
import {
  balanced,
  cli,
  freePort,
  lockRules,
  LONG_TIMINGS,
  memberRules,
  shardsOf,
  STEADY_TIMINGS,
  until,
  type Sidecar,
} from '../harness/index.ts';
import { FaultProxy } from '../harness/proxy.ts';
import { complaints } from './fault-fixtures.ts';
import { EVICTS, moves, test, type Members } from './members.ts';
import { NOT_PULLED, PodObject, STOPPED } from '../harness/pod-object.ts';

const held = async (member: Sidecar) => (await shardsOf(member)).held.map(({ shard }) => shard);

// These tests spend their time waiting for promises to run out.
vi.setConfig({ maxConcurrency: 6 });

describe.concurrent.for(['leases', 'local'] as const)('on the %s lock', (lock) => {
  test('a join and a leave move only the shards that must move', async ({ members }) => {
    members.flags = { shards: 7 };
    const { a, b, owners: two } = await members.pair({}, lock);
    const c = await members.start('c');
    const three = await balanced([a, b, c]);
    expect(moves(two, three)).toEqual(['a>c', 'b>c']);

    expect(await a.stop()).toMatchObject({ code: 0 });
    expect(moves(three, await balanced([b, c]))).toEqual(['a>b', 'a>b', 'a>c']);
    expect(a.file('shards') ?? '').toBe('');
    expect((await shardsOf(b)).holders.map(({ identity }) => identity)).toEqual(['b', 'c']);
  });

  test("after a crash the dead member's shards move, and no other", async ({ members }) => {
    members.timings = EVICTS;
    const a = await members.first({}, lock);
    const [b, c] = await Promise.all(['b', 'c'].map((name) => members.start(name)));
    const before = await balanced([a, b, c]);
    await a.kill();
    expect(moves(before, await balanced([b, c]))).toEqual(['a>b', 'a>c']);
  });

  test('with --max-shards 1 the shards are slots, and a spare takes one over', async ({ members }) => {
    members.flags = { shards: 2, 'max-shards': 1 };
    const { a, b, owners } = await members.pair({}, lock);
    const spare = await members.start('spare');
    await spare.until(async () => (await shardsOf(spare)).holders.length === 3, 'joining');
    expect(await spare.get('/v1/leader')).toMatchObject({ status: 503, json: { shard: null, token: null } });
    expect(spare.file('leader')).toBeUndefined();
    const token = String(owners[1].token);
    expect(await b.get('/v1/leader')).toMatchObject({ status: 200, json: { shard: 1, token, holder: 'b' } });
    expect(await b.until(() => b.file('leader'), 'its file')).toMatch(new RegExp(`^\\d+ ${token} 1\n$`));
    expect(await b.get('/v1/leader?shard=0')).toMatchObject({ status: 503, json: { holder: 'a' } });

    const waiting = spare.get('/v1/leader?wait=40s');
    await b.stop();
    expect(await waiting).toMatchObject({ status: 200, json: { shard: 1 } });
    expect(moves(owners, await balanced([a, spare]))).toEqual(['b>spare']);
  });
});

describe.concurrent('a member', () => {
  test('tells of its shards by route, event, file, metric, log and Event', async ({ members, sandbox }) => {
    const a = await members.first({ flags: { 'advertise-address': 'a:80' } });
    const events = await a.stream('/v1/events');
    await events.next(({ event, data }) => event === 'shards' && data.held.length === 6);
    const b = await members.start('b');
    const token = String((await balanced([a, b]))[0].token);

    const open = (shard: number) => ({
      shard,
      token,
      validUntil: expect.any(String),
      validForMs: expect.any(Number),
    });
    const holders = [
      { identity: 'a', address: 'a:80', shards: [0, 1, 2] },
      { identity: 'b', address: null, shards: [3, 4, 5] },
    ];
    const document = {
      election: sandbox.election,
      identity: 'a',
      count: 6,
      held: [0, 1, 2].map(open),
      holders,
    };
    expect(await shardsOf(a)).toEqual(document);
    expect((await events.next(({ data }) => data.holders?.[1]?.shards.length === 3)).data).toEqual(document);
    expect(await a.get('/v1/leader?shard=2')).toMatchObject({
      status: 200,
      json: { ...open(2), holder: 'a' },
    });
    expect(await b.get('/v1/leader?shard=2')).toMatchObject({
      status: 503,
      json: { shard: 2, token: null, holder: 'a', holderAddress: 'a:80' },
    });
    expect(await a.status()).toMatchObject({ isLeader: false, token: null, reason: 'holding 3 of 6 shards' });

    expect(a.file('shards')).toMatch(new RegExp(`^\\d+ ${token} 0\n\\d+ ${token} 1\n\\d+ ${token} 2\n$`));
    expect(a.file('leader')).toBeUndefined();
    const metrics = await a.metrics();
    const names = ['shards', 'shards_held', 'shards_unowned', 'shard_members'];
    expect(names.map((name) => metrics.value(`leasehold_${name}`))).toEqual([6, 3, 0, 2]);
    expect(metrics.value('leader_election_master_status')).toBe(1);
    expect(metrics.value('leasehold_spell_ends_total', { reason: 'rebalance' })).toBe(3);
    expect(a.logsMatching('shards have shut')).toMatchObject([{ shards: '3-5', cause: 'rebalance' }]);
    const said = async () => (await sandbox.kubectl(['get', 'events'])).includes('b took the shards 3-5');
    await until(said, 'an Event', { everyMs: 500 });
    expect([...complaints(a), ...complaints(b)]).toEqual([]);
  });

  test('gives up every shard but the one under a hold, until that is closed', async ({ members }) => {
    const { a, b, owners } = await members.pair({ flags: { 'drain-timeout': '5m' } });
    expect((await b.get('/v1/hold?shard=1')).status).toBe(503);
    const hold = await a.stream('/v1/hold?shard=1');
    expect((await hold.next()).data).toMatchObject({ token: String(owners[1].token), draining: false });
    a.signal('SIGTERM');
    await hold.next(({ data }) => data.draining);
    expect(await held(a)).toEqual([]);
    await b.until(async () => (await held(b)).length === 5, 'taking two shards');
    await members.sandbox.untilRenewed(4);
    expect([await held(b), hold.isOpen]).toEqual([[0, 2, 3, 4, 5], true]);
    hold.close();
    await balanced([b]);
    expect(await a.exited).toMatchObject({ code: 0 });
  });

  test('keeps its shards when paused and takes no more; a step-down gives up all', async ({ members }) => {
    const { a, b } = await members.pair();
    await a.post('/v1/pause');
    await members.untilEntry('a', ({ takes }) => takes === 'no-more');
    expect((await b.post('/v1/step-down?cooldown=1h')).status).toBe(202);
    expect(await held(b)).toEqual([]);
    await a.until(
      async () => (await a.metrics()).value('leasehold_shards_unowned') === 3,
      'three free shards',
    );
    await members.sandbox.untilRenewed(4);
    expect(await held(a)).toEqual([0, 1, 2]);

    await b.post('/v1/resume');
    await balanced([a, b]);
  });

  test('takes nothing from a dead one while the election is frozen', async ({ members, sandbox }) => {
    members.timings = EVICTS;
    const { a, b } = await members.pair();
    await members.annotate({ 'leasehold.dev/frozen': 'maintenance' });
    await b.kill();
    await a.until(async () => (await shardsOf(a)).holders.length === 1, "B's entry to run out");
    await sandbox.untilRenewed(3);
    expect(await held(a)).toEqual([0, 1, 2]);
    await members.annotate({ 'leasehold.dev/frozen': null });
    await balanced([a]);
  });

  test('that is stopped for longer than its lease wakes with every gate shut', async ({ members }) => {
    members.timings = EVICTS;
    const { a, b } = await members.pair();
    a.signal('SIGSTOP');
    const alone = await balanced([b]);
    const answer = shardsOf(a);
    a.signal('SIGCONT');
    expect((await answer).held).toEqual([]);
    expect(moves(alone, await balanced([a, b]))).toHaveLength(3);
  });
});

describe.concurrent('in a pod, a member', () => {
  /** B has the three shards that A may not take, so no timer has a part in it. */
  async function twoPods(members: Members, timings = LONG_TIMINGS) {
    const [podA, podB] = await Promise.all(
      ['a', 'b'].map((name) => new PodObject(members.sandbox, name).create()),
    );
    const flags = { 'pod-uid': podA.uid, listen: `127.0.0.1:${await freePort()}`, 'max-shards': 3 };
    const a = await members.first({ timings, flags });
    const b = await members.start('b', { timings, flags: { 'pod-uid': podB.uid } });
    const owners = await balanced([a, b]);
    await members.untilEntry('a', ({ freeOnceStopped, tokens }) => freeOnceStopped && tokens);
    return { a, b, podA, podB, owners, flags };
  }

  test('leaves its shards to the end of that pod (rules 15 and 16)', async ({ members }) => {
    const { a, b, podA, owners } = await twoPods(members);
    await podA.delete();
    await members.untilEntry('b', ({ watches }) => watches?.length);
    expect(await a.stop()).toMatchObject({ code: 0 });
    await podA.report({ phase: 'Failed' });
    // B's next write shows that it has had a turn since.
    await b.post('/v1/pause');
    await members.untilEntry('b', ({ takes }) => takes === 'no-more');
    await b.post('/v1/resume');
    await members.untilEntry('b', ({ takes }) => takes === 'share');
    expect([await held(b), (await members.table()).seats]).toEqual([[3, 4, 5], '01']);

    members.witness.waive(a);
    await podA.report(STOPPED);
    expect(moves(owners, await balanced([b]))).toHaveLength(3);
  });

  test('that is restarted goes on with its tokens (rule 17)', async ({ members }) => {
    const { a, b, owners, flags } = await twoPods(members);
    await a.kill();
    const again = await members.start('a', {
      timings: LONG_TIMINGS,
      stateDir: a.stateDir,
      flags,
      resumes: a,
    });
    expect(await balanced([again, b])).toEqual(owners);
    expect(complaints(again)).toEqual([]);
  });

  test('whose app is down gives its shards to one that is fit (rule 18)', async ({ members }) => {
    const { b, podA, owners } = await twoPods(members, members.timings);
    await podA.report({ app: NOT_PULLED });
    expect(moves(owners, await balanced([b]))).toHaveLength(3);
  });
});

describe.concurrent('the Role', () => {
  test.for(['with', 'without'])(
    'needs patch and not update, %s access reviews',
    async (reviews, { members, sandbox }) => {
      const a = await members.first({ timings: STEADY_TIMINGS, flags: { shards: 1 } });
      const account = await sandbox.newAccount(lockRules(sandbox.election, ['leases']));
      const proxy = await FaultProxy.open(sandbox);
      if (reviews === 'without') proxy.refuse({ path: 'selfsubjectaccessreviews' }, 403);
      const spare = await members.start('spare', {
        flags: { shards: 1, kubeconfig: account.kubeconfig({ server: proxy.url }) },
      });
      await spare.untilLog(/patch/);
      expect(await spare.probe('/readyz')).toBe(503);

      await account.setRules(memberRules(sandbox.election));
      await spare.untilReady();
      await members.untilEntry('spare', () => true);
      expect([await held(a), await held(spare)]).toEqual([[0], []]);
    },
  );
});

describe.concurrent('refuses', () => {
  test.for([
    ['--shards=0', 'from 1 to 1024'],
    ['--shards=1025', 'from 1 to 1024'],
    ['--shards=2.5', 'give a whole number'],
    ['--shards=4 --max-shards=0', '--max-shards'],
    ['--max-shards=1', '--max-shards needs --shards'],
    ['--shards=4 --lock=configmaps', 'cannot be kept on --lock configmaps'],
    ['--shards=4 --lock=endpointsleases', 'cannot be kept on --lock endpointsleases'],
    ['--shards=4 --leader-label=role=leader', '--leader-label is for one leader'],
    ['--shards=4 --priority=1', '--priority is for one leader'],
    ['--shards=4 --pod-uid=UID --prefer=zone=a', '--prefer is for one leader'],
    ['--shards=4 --pod-uid=UID --protect-leader', '--protect-leader is for one leader'],
  ])('%s', async ([flags, message], { sandbox }) => {
    const args = ['--election=orders', ...flags.replace('UID', crypto.randomUUID()).split(' ')];
    const exit = await cli([...args, `--kubeconfig=${sandbox.kubeconfig}`]);
    expect(exit).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test('a shard that is left out or out of range, and a transfer', async ({ members }) => {
    const a = await members.first({ flags: { shards: 1024 } });
    await balanced([a]);
    for (const route of ['/v1/leader', '/v1/hold']) {
      for (const query of ['', '?shard=1024', '?shard=-1', '?shard=1.0', '?shard=', '?shard=one']) {
        const message = expect.stringContaining('from 0 to 1023');
        expect(await a.get(route + query), query).toMatchObject({ status: 400, json: { message } });
      }
      expect((await a.get(`${route}?shard=1&shard=2`)).status).toBe(400);
    }
    expect((await a.get('/v1/leader?shard=1023')).status).toBe(200);
    expect(await a.post('/v1/transfer')).toMatchObject({
      status: 409,
      text: expect.stringContaining('shards'),
    });
  });

  test('a question about shards in a plain election', async ({ sandbox }) => {
    const plain = await sandbox.sidecar('plain');
    const text = expect.stringContaining('this election has no shards');
    expect(await plain.get('/v1/shards')).toMatchObject({ status: 404, text });
    expect(await plain.get('/v1/leader?shard=0')).toMatchObject({ status: 400, text });
    expect(await plain.get('/v1/hold?shard=0')).toMatchObject({ status: 400, text });
  });
});
