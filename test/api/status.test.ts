import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { localLocks } from '../../src/inspect/locks.ts';
import { reportLines, reportOf } from '../../src/inspect/report.ts';
import { survey } from '../../src/inspect/survey.ts';
import { test } from '../harness/fixtures.ts';
import {
  bundle,
  cleanEnv,
  cli,
  LEADER_ANNOTATION,
  lockRules,
  LONG_TIMINGS,
  NODE,
  type Sandbox,
  tempDir,
  toArgs,
} from '../harness/index.ts';
import { FaultProxy, LOCK_READS, LOCK_WRITES } from '../harness/proxy.ts';
import { ACQUIRED, createObject, holdLock, leaveRecord, seedBoth } from './other-elector.ts';
import { NEVER_EXPIRES } from './pair.ts';

const HOUR_MS = 3_600_000;

const status = (sandbox: Sandbox, ...args: string[]) =>
  sandbox.cli(['status', '--election', sandbox.election, ...args]);

const statesOf = (report: any) =>
  Object.fromEntries(report.locks.map(({ kind, state }: any) => [kind, state]));

async function statusJson(sandbox: Sandbox, ...args: string[]) {
  const { code, stdout } = await status(sandbox, '--json', ...args);
  const report = JSON.parse(stdout);
  return { code, ...report, states: statesOf(report) };
}

function watchStatus({ scope, election }: Sandbox, kubeconfig: string) {
  const args = toArgs({ election, kubeconfig, watch: true, json: true });
  const proc = scope.spawn(NODE, [bundle(), 'status', ...args], { env: cleanEnv() });
  const lines = () => proc.stdout.split('\n').slice(0, -1);
  const until = (wanted: (report: any) => unknown) =>
    proc.until(() => wanted(JSON.parse(lines().at(-1)!)), `a report where ${String(wanted)}`);
  return { proc, lines, until };
}

test.concurrent('names the holder and its locks, without waiting out the lease', async ({ sandbox }) => {
  await seedBoth(sandbox);
  const flags = { lock: 'configmapsleases', 'advertise-address': '10.1.2.3:80' };
  await (await sandbox.sidecar('a', { flags, timings: NEVER_EXPIRES })).untilLeader();
  const proxy = await FaultProxy.open(sandbox);

  const [report, text] = await Promise.all([
    statusJson(sandbox, '--kubeconfig', proxy.kubeconfig),
    status(sandbox),
  ]);
  expect(report).toMatchObject({
    code: 0,
    election: sandbox.election,
    namespace: sandbox.namespace,
    holder: 'a',
    holderAddress: '10.1.2.3:80',
    since: new Date((await sandbox.record()).acquireTime).toISOString(),
    lock: 'configmapsleases',
    split: false,
    states: { configmaps: 'renewing', endpoints: 'absent', leases: 'renewing' },
  });
  expect(text.stdout).toContain(
    `a (10.1.2.3:80) holds ${sandbox.namespace}/orders-leader by configmapsleases.`,
  );
  expect(text.stdout).toMatch(/^Lease +renewing +a +\S+Z +600s +1 +leasehold$/m);
  expect(proxy.seen(LOCK_WRITES)).toEqual([]);
});

test.concurrent('exits 1 if nobody holds it, and tells why not', async ({ sandbox }) => {
  await Promise.all([
    sandbox.seedReleased(),
    createObject(sandbox, 'endpoints'),
    createObject(sandbox, 'configmaps', { metadata: { annotations: { [LEADER_ANNOTATION]: '{' } } }),
  ]);
  expect(await statusJson(sandbox)).toMatchObject({
    code: 1,
    holder: null,
    lock: null,
    states: { configmaps: 'damaged', endpoints: 'no-record', leases: 'released' },
  });
});

test.concurrent('goes by what changes, not by timestamps (rule 4)', async ({ sandbox }) => {
  await leaveRecord(sandbox, 'leases', { holder: 'dead', seconds: 1, skewMs: HOUR_MS });
  await holdLock(sandbox, 'configmaps', { holder: 'alive', skewMs: -HOUR_MS });
  const report = await statusJson(sandbox);
  expect(report).toMatchObject({ code: 0, holder: 'alive', since: `${ACQUIRED}.000Z`, split: false });
  expect(report.locks).toMatchObject([
    { state: 'renewing', elector: 'other', transitions: 7 },
    { state: 'absent' },
    { state: 'expired', holder: 'dead' },
  ]);
});

test.concurrent('says plainly that two kinds have different live holders', async ({ sandbox }) => {
  await holdLock(sandbox, 'endpoints', { holder: 'old' });
  await holdLock(sandbox, 'leases', { holder: 'new' });
  const [report, { stdout }] = await Promise.all([statusJson(sandbox), status(sandbox, '--lock', 'leases')]);
  expect(report).toMatchObject({ code: 0, split: true, holder: null });
  expect(stdout).toMatch(/^TWO LEADERS: old renews Endpoints \S+; new renews Lease /);
});

test.concurrent('works with get on one kind alone, and fails clearly with nothing', async ({ sandbox }) => {
  await holdLock(sandbox, 'endpoints');
  const [reader, stranger] = await Promise.all([
    sandbox.newAccount(lockRules(sandbox.election, ['endpoints'], ['get'])),
    sandbox.newAccount([]),
  ]);
  expect(await statusJson(sandbox, '--kubeconfig', reader.kubeconfig())).toMatchObject({
    code: 0,
    holder: 'old',
    states: { configmaps: 'forbidden', endpoints: 'renewing', leases: 'forbidden' },
  });
  const refused = await status(sandbox, '--kubeconfig', stranger.kubeconfig());
  expect(refused).toMatchObject({ code: 1, stdout: '' });
  expect(refused.stderr).toMatch(/^leasehold: cannot get Lease .*403.*leasehold doctor.*\n$/);
});

test.concurrent("lets no control character of a holder's name reach the terminal", async ({ sandbox }) => {
  const holder = 'a\u001b[2J\u009b31m\u007f\r\nLease  renewing\u202e\u2028\u{e0001}';
  await holdLock(sandbox, 'leases', { holder });
  const doctor = sandbox.cli(['doctor', '--election', sandbox.election]);
  const outputs = await Promise.all([status(sandbox), status(sandbox, '--json'), doctor]);
  for (const { stdout } of outputs) {
    expect(stdout).toMatch(/^[ -~\n]+$/);
    expect(stdout).toContain(String.raw`a\u001b[2J\u009b31m\u007f\r\nLease`);
  }
  expect(JSON.parse(outputs[1].stdout).holder).toBe(holder);
});

test.concurrent(
  '--watch prints each change and no renewal, and never calls a handover a split',
  async ({ sandbox }) => {
    const watcher = watchStatus(sandbox, sandbox.kubeconfig);
    await watcher.until(({ holder }) => holder === null);
    const flags = { lock: 'endpointsleases', 'new-lock-wait': '0s', 'release-delay': '0s' };
    const a = await sandbox.sidecar('a', { flags, timings: NEVER_EXPIRES });
    await watcher.until(({ holder, lock }) => holder === 'a' && lock === 'endpointsleases');
    await sandbox.sidecar('b', { flags, timings: NEVER_EXPIRES });
    await watcher.until(({ next }) => next === 'b');
    const printed = watcher.lines().length;
    await sandbox.untilRenewed(2);
    expect(watcher.lines()).toHaveLength(printed);

    await a.stop();
    await watcher.until(({ holder, lock }) => holder === 'b' && lock === 'endpointsleases');
    expect((await watcher.proc.stop('SIGINT')).code).toBe(0);
    expect(watcher.lines().filter((line) => JSON.parse(line).split)).toEqual([]);
  },
);

test.concurrent('--watch sees an expiry and an outage, and trusts no silent watch', async ({ sandbox }) => {
  const holder = await holdLock(sandbox, 'leases', { seconds: 3 });
  const proxy = await FaultProxy.open(sandbox);
  const watcher = watchStatus(sandbox, proxy.kubeconfig);
  await watcher.until((report) => statesOf(report).leases === 'renewing');

  proxy.silenceWatches();
  const watches = () => proxy.seen({ path: '/leases', watch: true }).length;
  const before = watches();
  await watcher.proc.until(() => watches() > before, 'a new watch');
  expect(watcher.proc.stdout).not.toContain('expired');

  await holder.stop();
  await watcher.until((report) => statesOf(report).leases === 'expired' && report.holder === null);
  proxy.refuse(LOCK_READS, 503);
  proxy.resetConnections();
  await watcher.until((report) => statesOf(report).leases === 'unreadable');
});

test.concurrent('reads the local lock, and makes nothing', async ({ scope }) => {
  const flags = { election: 'orders', lock: 'local', 'local-dir': join(tempDir(), 'locks') };
  const local = () => cli(['status', ...toArgs(flags)]);
  expect(await local()).toMatchObject({ code: 1, stdout: expect.stringContaining('Nobody holds') });
  expect(existsSync(flags['local-dir'])).toBe(false);

  await (await scope.sidecar('a', { flags, timings: NEVER_EXPIRES })).untilStatus({ state: 'waiting' });
  const { code, stdout } = await local();
  expect(stdout).toMatch(/^a holds default\/orders by local\.\n\nLOCK .*\nlocal +renewing +a /);
  expect(code).toBe(0);
});

test.concurrent('stops waiting on a long lease, and says that it saw no renewal', async ({ scope }) => {
  const [dir, place] = [tempDir(), { namespace: 'default', election: 'orders' }];
  const flags = { election: place.election, lock: 'local', 'local-dir': dir, 'new-lock-wait': '0s' };
  await (await scope.sidecar('a', { flags, timings: LONG_TIMINGS })).untilLeader();
  const report = reportOf(place, await survey(localLocks(dir, place), 100));
  expect(report).toMatchObject({ holder: 'a', locks: [{ state: 'unconfirmed' }] });
  expect(reportLines(report)[0]).toContain('has not been seen to renew');
});

test.concurrent('says at once that a holder looks dead, while it waits to be sure', async ({ sandbox }) => {
  await leaveRecord(sandbox, 'leases', { holder: 'dead', seconds: 600, skewMs: -3 * HOUR_MS });
  const proc = sandbox.scope.spawn(NODE, [bundle(), 'status', '--election', sandbox.election], {
    env: cleanEnv({ KUBECONFIG: sandbox.kubeconfig }),
  });
  await proc.until(() => proc.stderr.endsWith('\n'), 'a sign of life');
  expect(proc.stderr).toMatch(/^dead is named on the lock, .* 3h ago\. Waiting up to 30s/);
  expect(proc.stdout).toBe('');
});

test.concurrent('hints at a name that is nearly right, and at no other', async ({ sandbox }) => {
  await sandbox.seedReleased();
  const kubeconfig = sandbox.cluster.kubeconfig({ namespace: sandbox.namespace });
  const hintFor = async (election: string) =>
    (await cli(['status', ...toArgs({ election, kubeconfig })])).stderr;
  const hint = expect.stringMatching(/^Did you mean --election orders-leader\b/);
  const names = ['odrers-leader', 'orders', 'unrelated', sandbox.election];
  expect(await Promise.all(names.map(hintFor))).toEqual([hint, hint, '', '']);
});
