import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { dump } from 'js-yaml';
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { cli, freePort, kubeconfigDocument, LOOPBACK_LISTENERS, PACKAGE, Sidecar } from '../harness/index.ts';
import { tempDir, toArgs, writeYaml, type Exit, type Flags } from '../harness/index.ts';

const server = `https://127.0.0.1:${await freePort()}`;
const valid = kubeconfigDocument({ server, user: { token: 'secret-token' } });
const defaults = { election: 'orders', kubeconfig: writeYaml(valid), ...LOOPBACK_LISTENERS };

/** Input that is wrongly accepted leaves a sidecar running, which the time-out turns into a failure. */
const attempt = (args: string[], env?: NodeJS.ProcessEnv) =>
  cli(args, { env, cwd: tempDir(), timeoutMs: 30_000 });

function expectRefusal({ code, stdout, stderr }: Exit, mentions: readonly string[], expectedCode = 2) {
  expect({ code, stdout, stderr }).toEqual({
    code: expectedCode,
    stdout: '',
    stderr: expect.stringMatching(/^.+\n$/),
  });
  expect(stderr).not.toMatch(/undefined|\[object|TypeError|\.cjs:\d|secret-token/);
  for (const text of mentions) expect(stderr).toContain(text);
}

function file(text: string) {
  const path = join(tempDir(), 'config');
  writeFileSync(path, text);
  return path;
}

describe.concurrent('wrong usage exits 2, with one line that names the cause', () => {
  const cases: [Flags, ...string[]][] = [
    [{ election: undefined }, '--election'],
    [{ election: 'Orders_Leader' }, '--election', 'Orders_Leader'],
    [{ election: '../orders' }, '--election'],
    [{ election: 'x'.repeat(254) }, '--election', '253'],
    [{ election: '$(APP)-leader' }, '$(APP)'],
    [{ namespace: 'my.shop' }, '--namespace', 'my.shop'],
    [{ identity: '' }, '--identity'],
    [{ identity: '$(POD_NAME)' }, '$(POD_NAME)'],
    [{ electoin: 'orders' }, '--electoin', '--election'],
    [{ lock: 'lease' }, '--lock', 'leases'],
    [{ 'lease-duration': 15 }, '--lease-duration', '15s'],
    [{ 'lease-duration': 'long\ntime' }, '--lease-duration'],
    [{ 'lease-duration': '15500ms' }, '--lease-duration', 'whole'],
    [{ 'lease-duration': '10s' }, '--lease-duration', '--renew-deadline'],
    [{ 'lease-duration': '11s', 'renew-deadline': '10.5s' }, '--lease-duration', '--renew-deadline'],
    [{ 'lease-duration': '9999999999s' }, '--lease-duration'],
    [{ 'renew-deadline': '2.4s' }, '--renew-deadline', '--retry-period'],
    [{ 'renew-deadline': '3s', 'state-dir': 'state' }, '--renew-deadline', '--state-dir'],
    [{ 'retry-period': 0 }, '--retry-period'],
    [{ 'release-delay': '-1s' }, '--release-delay'],
    [{ 'new-lock-wait': '1d' }, '--new-lock-wait'],
    [{ 'drain-timeout': 20 }, '--drain-timeout', '20s'],
    [{ listen: '127.0.0.1' }, '--listen'],
    [{ 'metrics-listen': '127.0.0.1:70000' }, '--metrics-listen'],
    [{ 'app-health': 'ftp://127.0.0.1' }, '--app-health'],
    [{ 'app-health': 'http://u:100%@127.0.0.1/' }, '%25'],
    [{ 'leader-label': 'leader' }, '--leader-label', '='],
    [{ 'log-level': 'loud' }, '--log-level', 'info'],
    [{ 'log-format': 'xml' }, '--log-format', 'text'],
    [{ context: 'staging' }, 'staging', 'test'],
    [{ kubeconfig: undefined }, '--lock local'],
  ];
  for (const [flags, ...mentions] of cases) {
    test(inspect(flags, { maxStringLength: 20 }), async () => {
      expectRefusal(await attempt(toArgs({ ...defaults, ...flags })), mentions);
    });
  }

  test('an unknown command', async () => {
    expectRefusal(await attempt(['stepdown', ...toArgs(defaults)]), ['stepdown']);
  });

  test.for([
    ['--election', [...toArgs(defaults), '--election', 'b']],
    ['--namespace', ['status', '-n', 'a', '--namespace=b']],
    ['--use-cluster-credentials', ['--use-cluster-credentials=false', '--use-cluster-credentials']],
    ['--delay', ['step-down', '--listen=unix:none', '--delay=1s', '--delay=0s']],
  ] as const)('%s twice, with different values', async ([flag, args]) => {
    expectRefusal(await attempt([...args]), [`${flag} is given twice`]);
  });

  test('a flag without its value', async () => {
    expectRefusal(await attempt([...toArgs(defaults), '--identity']), ['--identity']);
  });

  test('a bad variable, under its own name', async () => {
    const exit = await attempt(toArgs(defaults), { LEASEHOLD_RETRY_PERIOD: '2' });
    expectRefusal(exit, ['LEASEHOLD_RETRY_PERIOD', '2s']);
  });

  test('an unexpanded POD_NAME', async () => {
    expectRefusal(await attempt(toArgs(defaults), { POD_NAME: '$(NAME)' }), ['POD_NAME', '$(NAME)']);
  });

  test('--lock local in a pod, where every replica would have a folder of its own', async () => {
    const inPod = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(server).port };
    expectRefusal(await attempt(toArgs({ ...defaults, lock: 'local' }), inPod), ['--local-dir']);
  });
});

describe.concurrent('a bad kubeconfig exits 2, without quoting its secrets', () => {
  const withUser = (user: object) => writeYaml(kubeconfigDocument({ server, user }));
  const withCluster = (cluster: object) => writeYaml(kubeconfigDocument({ server, user: {}, cluster }));
  const missing = join(tempDir(), 'missing');
  const folder = tempDir();
  test.for([
    ['that is missing', missing, missing],
    ['that is a folder', folder, folder],
    ['that is empty', file(''), 'kubeconfig'],
    ['that is not YAML', file('users:\n- user: {token: secret-token\n  x: ]'), 'kubeconfig'],
    ['that is some other YAML', file('- just\n- a list\n'), 'kubeconfig'],
    ['with no current context', writeYaml({ ...valid, 'current-context': '' }), '--context'],
    ['whose context has no cluster', writeYaml({ ...valid, clusters: [] }), 'cluster'],
    ['whose context has no user', writeYaml({ ...valid, users: [] }), 'user'],
    [
      'whose namespace is a number',
      file(dump(valid).replace('user: test', '$&\n      namespace: 007')),
      'namespace',
    ],
    ['whose server is no URL', withCluster({ server: 'not a url' }), 'not a url'],
    ['whose CA file is missing', withCluster({ 'certificate-authority': missing }), missing],
    ['whose token file is missing', withUser({ tokenFile: missing }), missing],
    [
      'whose client key is missing',
      withUser({ 'client-certificate': missing, 'client-key': missing }),
      missing,
    ],
  ])('one %s', async ([, kubeconfig, mention]) => {
    expectRefusal(await attempt(toArgs({ ...defaults, kubeconfig })), [mention]);
  });
});

describe.concurrent('a sidecar that cannot start exits 1, and leaves the lock alone', () => {
  test.for(['listen', 'metrics-listen'])(
    'when the port of --%s is in use',
    async (flag, { sandbox, scope }) => {
      const address = `127.0.0.1:${await scope.serve(createServer())}`;
      const flags = { election: sandbox.election, ...LOOPBACK_LISTENERS, [flag]: address };
      expectRefusal(await sandbox.cli(toArgs(flags)), [`--${flag}`, address], 1);
      expect(await sandbox.lock()).toBeUndefined();
    },
  );

  test('when the state dir cannot be written', async ({ sandbox }) => {
    // Permissions do not stop root, but nobody can make a folder inside a file.
    const stateDir = join(file(''), 'state');
    const flags = { election: sandbox.election, ...LOOPBACK_LISTENERS, 'state-dir': stateDir };
    expectRefusal(await sandbox.cli(toArgs(flags)), ['--state-dir', stateDir], 1);
    expect(await sandbox.lock()).toBeUndefined();
  });

  test('when the local dir cannot be written', async () => {
    const flags = { ...defaults, lock: 'local', 'local-dir': join(file(''), 'locks') };
    expectRefusal(await attempt(toArgs(flags)), ['--local-dir'], 1);
  });
});

describe.concurrent('settings', () => {
  test('come from variables, which are trimmed, and lose to flags', async ({ sandbox }) => {
    const env = {
      LEASEHOLD_ELECTION: ` ${sandbox.election}\n`,
      LEASEHOLD_LOCK: 'Leases',
      LEASEHOLD_LEASE_DURATION: '1m30s',
      LEASEHOLD_NEW_LOCK_WAIT: '0',
      LEASEHOLD_IDENTITY: 'from-the-environment',
      LEASEHOLD_RETRY_PERIOD: '',
      // Kubernetes injects these for a Service named leasehold.
      LEASEHOLD_PORT: 'tcp://10.0.0.1:4040',
      LEASEHOLD_SERVICE_HOST: '10.0.0.1',
      // The retired image's settings are flags only.
      LEASEHOLD_TTL: 'nonsense',
    };
    const a = await sandbox.sidecar('a', { env, timings: null, flags: { election: undefined } });
    expect(await a.untilLeader()).toMatchObject({ lock: 'leases', identity: 'a' });
    expect((await sandbox.record()).leaseDurationSeconds).toBe(90);
  });

  test('default to a lease of 15 s and a promise of 10 s', async ({ sandbox }) => {
    await sandbox.seedReleased();
    const a = await sandbox.sidecar('a', { timings: null, command: 'run' });
    await a.untilStatus((status) => status.validForMs! > 8000 && status.validForMs! <= 10_000);
    expect((await sandbox.record()).leaseDurationSeconds).toBe(15);
  });

  const pod = { POD_NAME: 'orders-0', POD_NAMESPACE: 'shop' };
  const kubeconfig = writeYaml(kubeconfigDocument({ server, user: {}, namespace: 'of-context' }));
  test.for([
    [
      'flags',
      ['--identity', 'me', '-n', 'mine', '--namespace=mine'],
      pod,
      { identity: 'me', namespace: 'mine' },
    ],
    ['the pod', [], pod, { identity: 'orders-0', namespace: 'shop' }],
    ['the host and the context', [], { POD_NAME: ' ' }, { identity: hostname(), namespace: 'of-context' }],
  ] as const)('take the identity and namespace from %s', async ([, args, env, expected], { scope }) => {
    const flags = { ...defaults, kubeconfig, identity: undefined };
    expect(await (await scope.sidecar('a', { flags, args: [...args], env })).status()).toMatchObject(
      expected,
    );
  });

  test('--log-format text is for people, and --log-level filters', async ({ scope }) => {
    const flags = { ...defaults, 'log-format': 'TEXT', 'log-level': 'Warn' };
    const a = scope.adopt(new Sidecar('a', { flags }));
    await a.until(() => a.stderr.includes('ECONNREFUSED'), 'a complaint about the server');
    expect(a.logs).toEqual([]);
    expect(a.stderr).not.toContain('started');
  });
});

describe.concurrent('help', () => {
  test('--version is the version of the package', async () => {
    expect(await cli(['--version'])).toMatchObject({ code: 0, stdout: `${PACKAGE.version}\n` });
  });

  test('--help names every command, and that of run shows the defaults', async () => {
    const [top, run] = await Promise.all([cli(['--help']), cli(['run', '--help'])]);
    expect([top.code, run.code]).toEqual([0, 0]);
    for (const command of ['run', 'status', 'doctor', 'step-down', 'pause', 'resume', 'demo']) {
      expect(top.stdout).toMatch(new RegExp(`^ +${command}\\b`, 'm'));
    }
    for (const text of ['--election', 'localhost:4040', ':4041', '15s']) expect(run.stdout).toContain(text);
  });
});
