// A sidecar that carries busybox, as the image does, on a volume in memory. The pods tier has a real scratch image.
import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { bundle, cleanEnv, NODE, output, Proc, run, tempDir, type Scope } from '../harness/index.ts';
import { need } from './tools.ts';

const UNSHARE = need('unshare', 'util-linux');
const NSENTER = need('nsenter', 'util-linux');

/** A mount namespace with a tmpfs at `dir`. */
async function pod(scope: Scope, mountOptions: string, { carriesBusybox = true } = {}) {
  const [prefix, dir] = [tempDir(), tempDir()];
  for (const folder of ['bin', 'lib/leasehold']) mkdirSync(join(prefix, folder), { recursive: true });
  copyFileSync(bundle(), join(prefix, 'bin/leasehold'));
  if (carriesBusybox) copyFileSync(need('busybox', 'busybox-static'), join(prefix, 'lib/leasehold/busybox'));

  const mount = `mount -t tmpfs -o ${mountOptions} none ${dir} && echo mounted && exec sleep 1000`;
  const keeper = scope.adopt(new Proc(UNSHARE, ['--mount', 'sh', '-c', mount]));
  await keeper.until(() => keeper.stdout, 'the mount, which needs root');
  const enter = ['--mount', `--target=${keeper.pid}`];
  const file = (name: string) => `/proc/${keeper.pid}/root${dir}/${name}`;

  async function startSidecar() {
    const flags = `--election e --lock local --new-lock-wait 0s --state-dir ${dir}`;
    const listeners = '--listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0';
    const args = [...enter, NODE, join(prefix, 'bin/leasehold'), ...`${flags} ${listeners}`.split(' ')];
    const sidecar = scope.adopt(new Proc(NSENTER, args, { env: cleanEnv() }));
    await sidecar.until(() => sidecar.stderr.includes('"started"'), 'its start');
    return sidecar;
  }

  const sidecar = await startSidecar();
  await sidecar.until(() => existsSync(file('leader')) && existsSync(file('while-leader')), 'the lead');
  return { enter, dir, file, sidecar, startSidecar, wrapper: join(dir, 'while-leader') };
}

describe('with busybox', { concurrent: true }, () => {
  test('the command gets its own environment, and its own program for a name that busybox has', async ({
    scope,
  }) => {
    const { enter, wrapper } = await pod(scope, 'size=8m');
    const bin = tempDir();
    writeFileSync(join(bin, 'date'), '#!/bin/sh\necho mine', { mode: 0o755 });
    const wrap = (env: NodeJS.ProcessEnv, ...command: string[]) =>
      run(NSENTER, [...enter, wrapper, ...command], { env });

    expect(await wrap({ PATH: `/nowhere:${bin}` }, 'date')).toMatchObject({ code: 0, stdout: 'mine\n' });
    expect(await wrap({ PATH: bin }, 'sleep')).toMatchObject({ code: 127 });
    for (const env of [
      {},
      { PATH: bin, 'log.level': 'a b\n*', '-u': '=', SHLVL: '5', IFS: 'x', PWD: '/old' },
    ]) {
      const { stdout } = await wrap(env, need('env'), '-0');
      const variables = stdout.split('\0').filter(Boolean);
      expect(Object.fromEntries(variables.map((text) => text.split(/=(.*)/s)))).toEqual({
        ...env,
        LEASEHOLD_TOKEN: expect.stringMatching(/^\d+$/),
      });
    }
  });

  test('a restarted sidecar keeps the copy that scripts are running on', async ({ scope }) => {
    const { file, sidecar, startSidecar } = await pod(scope, 'size=8m');
    const inodes = () => ['busybox', 'while-leader'].map((name) => statSync(file(name)).ino);
    const [busybox, wrapper] = inodes();
    await sidecar.kill();
    const again = await startSidecar();
    await again.until(() => inodes()[1] !== wrapper, 'a new script');
    expect(inodes()[0]).toBe(busybox);
  });

  test('a noexec volume still serves an image that has a shell', async ({ scope }) => {
    const { enter, wrapper } = await pod(scope, 'size=8m,noexec');
    expect(await output(NSENTER, [...enter, 'sh', wrapper, 'echo', 'ran'])).toBe('ran\n');
  });

  test('a volume that is mounted at another path works by naming busybox', async ({ scope }) => {
    const { enter, dir } = await pod(scope, 'size=8m');
    const other = tempDir();
    const app = `mount --move ${dir} ${other} && PATH=/nowhere exec ${other}/busybox sh ${other}/while-leader /bin/echo ran`;
    expect(await output(NSENTER, [...enter, UNSHARE, '--mount', 'sh', '-c', app])).toBe('ran\n');
  });
});

test.concurrent.for([
  { name: 'on a volume of 1 MiB', size: '1m', carriesBusybox: true },
  { name: 'outside the image', size: '8m', carriesBusybox: false },
])('$name the scripts use the shell of the app', async ({ size, carriesBusybox }, { scope }) => {
  const { enter, file, wrapper } = await pod(scope, `size=${size}`, { carriesBusybox });
  expect(existsSync(file('busybox'))).toBe(false);
  expect(readFileSync(file('on-change'), 'utf8')).toMatch(/^#!\/bin\/sh\n/);
  expect(await output(NSENTER, [...enter, wrapper, 'echo', 'ran'])).toBe('ran\n');
});
