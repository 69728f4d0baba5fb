// The sidecar as a process: signals, its terminal, and the order in which it starts.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { freePort, request, Sidecar, tempDir, toArgs, until } from '../harness/index.ts';
import { NEVER_EXPIRES, startLeader } from './pair.ts';
import { atTerminal, STOP_OUTPUT } from './terminal.ts';

describe.concurrent('signals', () => {
  test.for(['SIGHUP', 'SIGQUIT'] as const)('%s starts a handover', async (signal, { sandbox }) => {
    const { a } = await startLeader(sandbox, { timings: NEVER_EXPIRES });
    a.signal(signal);
    await a.untilLog((line) => line.msg === 'stopping' && line.signal === signal);
    expect((await a.stop('SIGHUP')).code).toBe(0);
    expect((await sandbox.record()).holderIdentity).toBe('');
  });

  test('SIGUSR1 and SIGUSR2 are logged, open no debugger, and end no spell', async ({ sandbox }) => {
    const timings = { ...NEVER_EXPIRES, deadlineMs: 60_000 };
    const { a, token } = await startLeader(sandbox, { timings, nodeArgs: ['--inspect-port=0'] });
    for (const signal of ['SIGUSR1', 'SIGUSR2'] as const) {
      a.signal(signal);
      await a.untilLog((line) => line.signal === signal);
    }
    await sandbox.untilRenewed(2);
    expect(await a.status()).toMatchObject({ token });
    expect(a.stderr).not.toContain('Debugger');
  });
});

test.concurrent('a terminal that takes no output does not keep it from leading', async ({ sandbox }) => {
  await sandbox.seedReleased();
  const { election, kubeconfig, scope } = sandbox;
  const listen = `127.0.0.1:${await freePort()}`;
  const flags = { election, kubeconfig, listen, 'metrics-listen': '127.0.0.1:0', 'retry-period': '200ms' };
  const a = atTerminal(scope, toArgs({ ...flags, 'release-delay': '0s' }), STOP_OUTPUT);
  const leads = async () => (await request(`http://${listen}/v1/leader`, { timeoutMs: 5000 })).status === 200;
  await a.until(leads, 'leading');
  await sandbox.untilRenewed(2);
  expect(a.stdout).toBe('');

  await a.kill();
  await until(async () => (await sandbox.record()).holderIdentity === '', 'a release as the terminal closes');
});

test.concurrent('/healthz passes only once while-leader exists', async ({ sandbox }) => {
  const { election, kubeconfig, scope } = sandbox;
  const [address, stateDir] = [`127.0.0.1:${await freePort()}`, join(tempDir(), 'state')];
  // Slow files hold the window open.
  const slowFiles = `import fs from 'node:fs/promises'; const { rename } = fs;
    fs.rename = (...paths) => new Promise((go) => setTimeout(go, 300)).then(() => rename(...paths));`;
  const nodeArgs = ['--import', `data:text/javascript,${encodeURIComponent(slowFiles)}`];
  const flags = { election, kubeconfig, 'metrics-listen': address };
  const a = scope.adopt(new Sidecar('a', { flags, stateDir, nodeArgs }));
  await a.until(async () => (await request(`http://${address}/healthz`)).status === 200, 'a pass');
  expect(existsSync(join(stateDir, 'while-leader'))).toBe(true);
});
