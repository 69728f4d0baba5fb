// Rules 15 to 18, and the way back to an election without them.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect } from 'vitest';
import { freePort, LONG_TIMINGS, open, STEADY_TIMINGS, tempDir, type Sidecar } from '../harness/index.ts';
import { FaultProxy, LOCK_UPDATES } from '../harness/proxy.ts';
import { complaints, expectRenewals, expectTakeover } from './fault-fixtures.ts';
import { NEVER_EXPIRES } from './pair.ts';
import {
  exited,
  NOT_PULLED,
  PodObject,
  RUNNING,
  STOPPED,
  UNREADY,
  type Report,
} from '../harness/pod-object.ts';
import { test, type Replica, type ReplicaOptions, type Replicas } from './replicas.ts';

/** Returns once the follower in line has seen all that has happened to the holder's pod: its bid compares their revisions. */
async function untilSeen(replicas: Replicas, holder: PodObject) {
  const differs = !(await replicas.note('bid')).newerRevision;
  await holder.edit({ labels: { 'pod-template-hash': differs ? 'old' : null } });
  await replicas.untilNote('bid', (bid) => bid.newerRevision === differs);
}

/** Returns once this follower has had a turn in which it wrote a bid, and so no claim. */
async function untilBidsAgain(replicas: Replicas, follower: Replica) {
  const priority = (await replicas.note('bid')).priority - 1;
  await follower.pod.edit({ annotations: { 'leasehold.dev/priority': String(priority) } });
  await replicas.untilNote('bid', (bid) => bid.priority === priority);
}

describe.concurrent('rule 15', () => {
  const NOT_PROOF: Record<string, Report> = {
    'not Ready': { app: UNREADY, conditions: [{ type: 'Ready', status: 'False' }] },
    DisruptionTarget: { conditions: [{ type: 'DisruptionTarget', status: 'True' }] },
    'a sidecar that has exited': { sidecar: exited() },
    'a sidecar that was restarted': { sidecar: { ...RUNNING, restartCount: 1, lastState: exited().state } },
    'Failed alone': { phase: 'Failed' },
    'Succeeded alone': { phase: 'Succeeded' },
    'every container exited, in a pod that is Running': { ...STOPPED, phase: 'Running' },
    'an app that still runs': { ...STOPPED, app: RUNNING },
    'a native sidecar that still runs': { ...STOPPED, sidecar: RUNNING },
    'a container with no status': { ...STOPPED, sidecar: null },
    'a container that the kubelet lost': { ...STOPPED, app: exited({ reason: 'ContainerStatusUnknown' }) },
    'a container with no ID': { ...STOPPED, app: exited({ containerID: undefined }) },
  };

  test("only the kubelet's full report frees the lock", async ({ replicas, trial, sandbox }) => {
    const { a, b, token } = await replicas.pair();
    expect(await replicas.note('stamp')).toMatchObject({
      freeOnceStopped: true,
      pod: { namespace: sandbox.namespace, name: 'a', uid: a.pod.uid },
    });
    await a.kill();
    const expectNoProof = async (what: string) => {
      await untilSeen(replicas, a.pod).catch((cause) => {
        throw new Error(`B no longer bids after ${what}`, { cause });
      });
      expect((await sandbox.record()).holderIdentity, what).toBe('a');
    };
    for (const [what, report] of Object.entries(NOT_PROOF)) {
      await a.pod.report(report);
      await expectNoProof(what);
    }
    await a.pod.report();
    const taints = [{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }];
    await sandbox.cluster.post('/api/v1/nodes', { metadata: { name: sandbox.namespace }, spec: { taints } });
    await expectNoProof('a taint');
    await a.pod.delete();
    await expectNoProof('a deletionTimestamp');

    trial.witness.waive(a);
    await a.pod.report({ ...STOPPED, phase: 'Succeeded' });
    await expectTakeover(b, token);
    expect((await replicas.history()).at(-1)).toBe('b pod-stopped');
  });

  test('a 404 is no proof, nor is another pod of the same name', async ({ replicas, sandbox }) => {
    const { a, b } = await replicas.pair();
    await a.kill();
    await a.pod.delete({ force: true });
    await replicas.untilNote('bid', (bid) => bid.watches === null);
    await replicas.expectHolder('a');

    await new PodObject(sandbox, 'a').create(STOPPED);
    await untilBidsAgain(replicas, b);
    const c = await replicas.start('c');
    await replicas.untilNote('bid', (bid) => bid.identity === 'c');
    await untilBidsAgain(replicas, c);
    await replicas.expectHolder('a');
  });

  test('a DELETED event can carry the proof', async ({ replicas, trial, sandbox }) => {
    const proxy = await FaultProxy.open(sandbox);
    const held = proxy.holdRequest({ watch: true, path: /pods\?.*name%3Da&/ });
    const { a, b, token } = await replicas.pair({}, { proxy });
    const watch = await held.hit();
    await a.kill();
    trial.witness.waive(a);
    await a.pod.report(STOPPED);
    await a.pod.delete();

    // B gets the last event of its watch, and none before it.
    const { url, ca, adminToken } = sandbox.cluster;
    const input = await open(url + watch.path, {
      ca: ca.cert,
      headers: { authorization: `Bearer ${adminToken}` },
    });
    sandbox.scope.defer(() => input.destroy());
    for await (const line of createInterface({ input }).on('error', () => {})) {
      if (JSON.parse(line).type !== 'DELETED') continue;
      watch.answer(200, `${line}\n`, { 'content-type': 'application/json' });
      break;
    }
    await expectTakeover(b, token);
  });

  const hostNetwork = { spec: { hostNetwork: true } };
  test.for<[string, ReplicaOptions]>([
    ['--release-delay above zero', { flags: { 'release-delay': '1s' } }],
    ['a --listen that is not loopback', { flags: { listen: ':0' } }],
    ["TCP on the host's network", { pod: hostNetwork }],
  ])('there is no offer with %s', async ([, options], { replicas }) => {
    await replicas.sandbox.seedReleased();
    const a = await replicas.start('a', options);
    // The witness asks over loopback.
    a.listen = [`127.0.0.1:${a.listen[0].split(':').at(-1)}`];
    await a.untilLeader();
    await replicas.start('b');
    await replicas.untilNote('bid', (bid) => bid.watches === a.pod.uid);
    expect(await replicas.note('stamp')).not.toHaveProperty('freeOnceStopped');
    await a.kill();
    await a.pod.report(STOPPED);
    await untilSeen(replicas, a.pod);
    await replicas.expectHolder('a');
  });

  test("a socket on the host's network makes the offer, with a delay of 0s too", async ({ replicas }) => {
    const flags = { listen: `unix:${join(tempDir(), 'api')}`, 'release-delay': '0s' };
    await replicas.leader({ pod: hostNetwork, flags });
    expect(await replicas.note('stamp')).toMatchObject({ freeOnceStopped: true });
  });
});

describe.concurrent('rule 16', () => {
  test('on SIGTERM it waits for holds, and leaves the lock to the end of its pod', async ({
    replicas,
    trial,
  }) => {
    const { a, b, token } = await replicas.pair();
    const hold = await a.stream('/v1/hold');
    await a.pod.delete();
    a.signal('SIGTERM');
    await a.untilStatus({ state: 'draining' });
    expect(a.logsMatching('to the next in line')).toEqual([]);
    hold.close();
    expect(await a.exited).toMatchObject({ code: 0 });
    expect(a.logsMatching('to the next in line')).toHaveLength(1);
    expect(a.file('leader')).toBeUndefined();
    await untilSeen(replicas, a.pod);
    await replicas.expectHolder('a');
    const stamp = await replicas.note('stamp');
    expect(stamp).toMatchObject({ freeOnceStopped: true });
    expect(stamp).not.toHaveProperty('token');

    trial.witness.waive(a);
    await a.pod.report(STOPPED);
    await expectTakeover(b, token);
  });

  test('with nobody watching its pod, it waits out its promise and releases', async ({ replicas, trial }) => {
    const { a, token } = await replicas.leader({ timings: NEVER_EXPIRES });
    const b = await trial.candidate('b', { timings: NEVER_EXPIRES });
    await replicas.untilNote('bid', (bid) => bid.identity === 'b');
    expect(await a.stop()).toMatchObject({ code: 0 });
    expect(a.logsMatching('released Lease')).toHaveLength(1);
    await expectTakeover(b, token);
  });

  test('a pod that is being deleted leaves the line and starts no spell', async ({ replicas, sandbox }) => {
    const { a, b } = await replicas.pair({ flags: { 'release-delay': '0s' } });
    await b.pod.delete();
    await b.untilStatus({ state: 'paused', reason: 'this pod is being deleted' });
    await b.until(async () => (await replicas.note('bid')) === null, 'leaving the line');
    await a.stop();
    await b.untilStatus({ holder: null });
    await (await replicas.start('c')).untilLeader();
    expect(await replicas.history()).toEqual([expect.stringMatching(/^a /), 'c stopped']);
    expect((await sandbox.record()).leaseTransitions).toBe(2);
  });

  test('deleted by force, a leader shuts its gate and keeps its promise', async ({ replicas }) => {
    const { a, b, token } = await replicas.pair({ timings: NEVER_EXPIRES });
    await a.pod.delete({ force: true });
    await a.untilLog(({ cause }) => cause === 'pod-deleted');
    expect(await a.leads()).toBe(false);
    await expectTakeover(b, token);
  });
});

describe.concurrent('rule 17', () => {
  async function killedLeader(replicas: Replicas) {
    const listen = `127.0.0.1:${await freePort()}`;
    const { a, b, token } = await replicas.pair({ flags: { listen } });
    await a.kill();
    // The witness would take the same token from a second process for a fault.
    const restart = (flags = {}) =>
      replicas.sandbox.sidecar('a', {
        timings: LONG_TIMINGS,
        stateDir: a.stateDir,
        flags: { lock: 'leases', listen, 'pod-uid': a.pod.uid, ...flags },
      });
    return { a, b, token, restart };
  }

  test('a restarted sidecar goes on with its token and its leader file', async ({ replicas, sandbox }) => {
    const { a, b, token, restart } = await killedLeader(replicas);
    const fileId = () => statSync(join(a.stateDir!, 'leader')).ino;
    const before = fileId();
    const proxy = await FaultProxy.open(sandbox);
    const held = proxy.holdRequest(LOCK_UPDATES);
    const again = await restart({ kubeconfig: proxy.kubeconfig });
    const claim = await held.hit();
    expect(await again.leads()).toBe(false);
    expect(fileId()).toBe(before);

    await claim.pass();
    expect(await again.untilLeader()).toMatchObject({ token });
    await again.until(() => fileId() !== before, 'writing the leader file');
    expect(again.file('leader')).toMatch(new RegExp(` ${token}\n`));
    expect(b.logsMatching(({ state }) => state === 'leader')).toEqual([]);
    expect(complaints(again)).toEqual([]);
  });

  test.for(['port', 'UID'])('with another %s it waits like a stranger', async (what, { replicas }) => {
    const { a, restart } = await killedLeader(replicas);
    const { id } = await replicas.note('stamp');
    if (what === 'UID') await a.pod.delete({ force: true }).then(() => a.pod.create());
    const again = await restart(what === 'port' ? { listen: '127.0.0.1:0' } : {});
    await again.untilStatus({ fitness: 'ready', reason: 'waiting out a record that bears this identity' });
    await again.until(() => again.file('leader') === undefined, 'removing the leader file');
    expect(await replicas.note('stamp')).toMatchObject({ id });
  });

  test('after an orderly stop it starts a new spell at once', async ({ replicas, trial }) => {
    const listen = `127.0.0.1:${await freePort()}`;
    const { a, token } = await replicas.pair({ flags: { listen } });
    await a.stop();
    trial.witness.waive(a);
    const flags = { listen, 'pod-uid': a.pod.uid };
    await expectTakeover(await trial.candidate('a', { timings: LONG_TIMINGS, flags }), token);
  });
});

describe.concurrent('rule 18', () => {
  async function expectFitness(sidecar: Sidecar, fitness: 'ready' | 'running' | 'down') {
    await sidecar.untilStatus({ fitness });
    const series = (await sidecar.metrics()).select('leasehold_fitness').filter(({ value }) => value === 1);
    expect(series.map(({ labels }) => labels.fitness)).toEqual([fitness]);
  }

  test('when all are down one leads, and fitness shows in the status and metrics', async ({ replicas }) => {
    const down = { pod: { app: NOT_PULLED }, timings: STEADY_TIMINGS };
    const { a, token } = await replicas.pair(down, down);
    await expectFitness(a, 'down');
    await expectRenewals(a, token, 2);
    await a.pod.report({ app: UNREADY });
    await expectFitness(a, 'running');
    await a.pod.report();
    await expectFitness(a, 'ready');
    expect(a.logsMatching('winding down')).toEqual([]);
  });

  test('a fit pod takes the place in line from one that is down, and wins', async ({ replicas }) => {
    const { a, b } = await replicas.pair({ flags: { 'release-delay': '0s' } }, { pod: { app: NOT_PULLED } });
    const c = await replicas.start('c');
    await replicas.untilNote('bid', (bid) => bid.identity === 'c');
    await a.stop();
    await c.untilLeader();
    await b.untilStatus({ holder: 'c' });
    expect((await replicas.history()).slice(1)).toEqual(['c stopped']);
  });

  test('a leader whose app is down hands over', async ({ replicas }) => {
    const { a, b, token } = await replicas.pair({ timings: NEVER_EXPIRES });
    await a.pod.report({ app: exited() });
    await expectTakeover(b, token);
    expect((await replicas.history()).at(-1)).toBe('b app-down');
  });

  test("unready moves nothing, and the app's return calls a move off", async ({ replicas }) => {
    const { a, token } = await replicas.pair({ timings: STEADY_TIMINGS });
    await a.pod.report({ app: UNREADY });
    await a.untilStatus({ fitness: 'running' });
    await expectRenewals(a, token);
    expect(a.logsMatching('winding down')).toEqual([]);

    await a.pod.report({ app: exited() });
    await a.untilLog('winding down');
    await a.pod.report({ app: { ...RUNNING, restartCount: 1 } });
    await a.untilLog('is called off');
    await expectRenewals(a, token, 2);
  });
});

describe.concurrent('without a view of its pod', () => {
  /** It leads, says why once, makes no offer, and releases when it stops. */
  async function expectFallback(replicas: Replicas, a: Replica, why: RegExp) {
    const { token } = await a.untilLeader();
    await a.untilLog(why);
    await expectRenewals(a, token, 2);
    expect(await a.status()).toMatchObject({ fitness: null });
    expect((await a.metrics()).sum('leasehold_fitness')).toBe(0);
    expect(await replicas.note('stamp')).not.toHaveProperty('freeOnceStopped');
    expect(complaints(a).map(({ msg }) => msg)).toEqual([expect.stringMatching(why)]);
  }
  const timings = STEADY_TIMINGS;

  test.for<[string, string[], ReplicaOptions, RegExp]>([
    ['no permission', [], {}, /cannot watch pod .*add the Role rule .*pods.*get, list, watch/],
    ['list but not watch', ['list'], {}, /cannot watch pod .*add the Role rule/],
    ['no such pod', ['list', 'watch'], { env: { POD_NAME: 'z' } }, /there is no pod \S+\/z.*set POD_NAME/],
    ['a wrong UID', ['list', 'watch'], { flags: { 'pod-uid': 'u-1' } }, /u-1.* is not the UID of pod \S+\/a/],
  ])('%s: it falls back, and says why once', async ([, verbs, options, why], { replicas, sandbox }) => {
    await Promise.all([replicas.allow(...verbs), sandbox.seedReleased()]);
    await expectFallback(replicas, await replicas.start('a', { ...options, timings }), why);
  });

  test('it falls back while the watch fails, and recovers', async ({ replicas, sandbox }) => {
    const [proxy] = await Promise.all([FaultProxy.open(sandbox), sandbox.seedReleased()]);
    const fault = proxy.refuse({ watch: true, path: '/pods' }, 500);
    const a = await replicas.start('a', { proxy, timings });
    await fault.hit(4);
    await expectFallback(replicas, a, /cannot watch pod .*it keeps trying/);
    fault.remove();
    await a.untilLog('this pod can be watched now');
    await replicas.untilNote('stamp', (stamp) => stamp.freeOnceStopped);
  });

  test('an unknown name in --app-containers is named once, and passed over', async ({ replicas }) => {
    const { a } = await replicas.leader({ flags: { 'app-containers': 'ap' } });
    await a.pod.report({ app: exited() });
    await a.untilStatus({ fitness: 'down' });
    expect(complaints(a).map(({ msg }) => msg)).toEqual([
      expect.stringMatching(/--app-containers names "ap".*name one of app, leasehold/),
    ]);
  });
});
