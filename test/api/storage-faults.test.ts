// Storage that is slow, goes back in time or edits what it is given, and a state folder that breaks.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test as plainTest } from '../harness/fixtures.ts';
import {
  removeAtOnce,
  Sandbox,
  STEADY_TIMINGS,
  tempDir,
  TIMINGS,
  toArgs,
  until,
  type ApiServer,
  type Scope,
} from '../harness/index.ts';
import { FaultProxy, LOCK_UPDATES } from '../harness/proxy.ts';
import { Trial } from '../harness/trial.ts';
import { admitWith, HANG_MS, patching } from '../harness/webhook.ts';
import { expectRenewals, expectTakeover, test } from './fault-fixtures.ts';
import { startLeader } from './pair.ts';

/** Snapshots of a server's etcd: copies of its data, taken while it stands still. */
function snapshotsOf(scope: Scope, server: ApiServer) {
  let { etcd } = server;
  const [program, ...args] = etcd.child.spawnargs;
  const data = args.find((arg) => arg.startsWith('--data-dir='))!.slice('--data-dir='.length);
  // A blocking copy would stall the proxies of the tests that run beside this one.
  return async () => {
    const copy = tempDir();
    etcd.signal('SIGSTOP');
    await cp(data, copy, { recursive: true });
    etcd.signal('SIGCONT');
    return async function restore() {
      await etcd.kill();
      await rm(data, { recursive: true });
      await cp(copy, data, { recursive: true });
      etcd = scope.spawn(program, args, { env: { ETCD_UNSUPPORTED_ARCH: process.arch } });
    };
  };
}

describe.concurrent('the lock', () => {
  plainTest('after a restore of etcd under a running API server, one leads again', async ({ scope }) => {
    const server = await scope.apiServer();
    const sandbox = await Sandbox.open(scope, server);
    const trial = new Trial(sandbox);
    const { a, b } = await trial.pair();
    const restore = await snapshotsOf(scope, server)();
    // The watch cache stays this far ahead for the rest of the test.
    for (let write = 0; write < 150; write++) {
      await server.patch(`/api/v1/namespaces/${sandbox.namespace}`, {
        metadata: { labels: { n: `${write}` } },
      });
    }
    await a.post('/v1/step-down');
    await b.untilLeader();
    const lost = BigInt((await sandbox.lock()).metadata.resourceVersion);

    await restore();
    await until(async () => BigInt((await sandbox.lock()).metadata.resourceVersion) < lost, 'the old data');
    await sandbox.untilRenewed(2);
    await until(async () => (await a.leads()) || (await b.leads()), 'a leader');
    await until(() => [a, b].some((each) => each.logsMatching('has gone back').length), 'the warning');

    // A fresh sidecar, which never saw the lost versions, is given them by its watch.
    const c = await trial.candidate('c');
    await c.untilStatus({ state: 'follower' });
    await Promise.all([a.kill(), b.kill()]);
    await expectRenewals(c, (await c.untilLeader()).token, 2);
    // Tokens do go back with the versions.
    expect(trial.witness.violations().filter((each) => !each.startsWith('token:'))).toEqual([]);
  });

  test('behind a webhook that hangs for over a third of the deadline, it leads steadily', async ({
    sandbox,
    trial,
  }) => {
    await sandbox.seedReleased();
    await admitWith(sandbox, 'hang');
    const timings = { leaseMs: 60_000, deadlineMs: 2.9 * HANG_MS, retryMs: 500 };
    const a = await trial.candidate('a', { timings });
    const { token } = await a.untilLeader();
    await expectRenewals(a, token, 3);
  });

  plainTest(
    'a webhook that strips annotations is named, and is not taken for a twin',
    async ({ sandbox }) => {
      const { a } = await startLeader(sandbox, { timings: STEADY_TIMINGS });
      await admitWith(sandbox, patching({ op: 'add', path: '/metadata/annotations', value: {} }));
      await a.untilLog(({ level, msg }) => level === 'warn' && msg.includes('admission webhook'));
      await a.untilStatus(({ isLeader }) => !isLeader);
      expect(a.logsMatching('same identity')).toEqual([]);
    },
  );

  plainTest.for(['throttled', 'timeout'])('%s: the log points to flowSchema', async (kind, { sandbox }) => {
    const [proxy] = await Promise.all([FaultProxy.open(sandbox), sandbox.seedReleased()]);
    if (kind === 'timeout') proxy.holdRequest(LOCK_UPDATES);
    else proxy.refuse(LOCK_UPDATES, 429, { times: 1 });
    const a = await sandbox.sidecar('a', { flags: { kubeconfig: proxy.kubeconfig } });
    expect((await a.untilLog(({ failure }) => failure === kind)).msg).toContain('flowSchema.enabled');
  });
});

describe.concurrent('the state folder', () => {
  test('is made anew when it is deleted', async ({ trial }) => {
    const { a, token } = await trial.leader({ timings: STEADY_TIMINGS });
    removeAtOnce(a.stateDir!);
    await a.untilLog('is made anew');
    await a.until(() => a.file('leader')?.endsWith(` ${token}\n`), 'writing the leader file');
    expect(existsSync(join(a.stateDir!, 'while-leader'))).toBe(true);
  });

  const FAULTS = {
    // As on a full disk, no file can be written and any can be removed. Permissions would not stop root.
    'takes no new file': (dir: string) => {
      for (const name of ['holder', 'leader', 'status.json'])
        mkdirSync(join(dir, `.${name}.tmp`), { recursive: true });
    },
    'has a file in its place': (dir: string) => {
      removeAtOnce(dir);
      writeFileSync(dir, '');
    },
  };
  test.for(Object.entries(FAULTS))('counts as down when it %s', async ([, spoil], { trial }) => {
    // A short lease: if B's write to get in line times out, it tries again only a lease duration later.
    const { a, b, token } = await trial.pair({ timings: { ...TIMINGS, leaseMs: 10_000 } });
    // A write of the sidecar's may get in the way.
    await until(() => (spoil(a.stateDir!), true), 'the folder to be spoilt');
    await a.untilStatus({ fitness: 'down' });
    await a.untilLog('released Lease');
    await expectTakeover(b, token);
    expect(a.logsMatching('cannot update the files')).toHaveLength(1);

    removeAtOnce(a.stateDir!);
    await a.untilStatus({ fitness: null });
  });
});

describe.concurrent('--lock-labels and --lock-annotations', () => {
  plainTest("are on a new lock and put back, beside other people's", async ({ sandbox }) => {
    const flags = { 'lock-labels': 'team=shop, example.com/tier=,', 'lock-annotations': 'note=a=b é "c"' };
    await sandbox.sidecar('a', { flags, timings: STEADY_TIMINGS });
    const { metadata } = await until(() => sandbox.lock(), 'the lock');
    const labels = { team: 'shop', 'example.com/tier': '' };
    expect(metadata).toMatchObject({ labels, annotations: { note: 'a=b é "c"' } });

    await sandbox.cluster.patch(sandbox.lockPath(), { metadata: { labels: { team: null, theirs: 'x' } } });
    await until(async () => (await sandbox.lock()).metadata.labels.team, 'the label to be back');
    expect((await sandbox.lock()).metadata.labels).toEqual({ ...labels, theirs: 'x' });
  });

  plainTest.for([
    ['lock-labels', 'team', 'is not a label'],
    ['lock-labels', 'a=1,a=2', 'repeats a key'],
    ['lock-annotations', 'note=a,b', 'is not an annotation'],
    ['lock-annotations', 'leasehold.dev/frozen=x', "is leasehold's own"],
  ])('--%s %s is refused', async ([flag, value, why], { sandbox }) => {
    const { code, stderr } = await sandbox.cli(toArgs({ election: sandbox.election, [flag]: value }));
    expect(stderr).toMatch(new RegExp(`--${flag} .*${why}`));
    expect(code).toBe(2);
  });
});
