import { cpSync, existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { bundle, cleanEnv, output, PACKAGE, ROOT, run, tempDir, type Exit } from '../harness/index.ts';
import { podTools } from '../pods/tools.ts';

// The user's registry and cache stay; what `npm run` added, such as the checkout's tools on PATH, goes.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config_(registry|cache|userconfig)$)|GIT_(?!SSL)|NODE_ENV$)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

const npm = (args: string[], cwd: string) =>
  output('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd, env, timeoutMs: 280_000 });

/** A repository of the working tree as it stands, which like a fresh clone has no dist/ and no node_modules/. */
async function repository(): Promise<string> {
  const folder = tempDir();
  const listing = await output('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: ROOT,
  });
  for (const file of listing.split('\0').filter((file) => file && existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), join(folder, file));
  }
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  for (const args of [['init'], ['add', '.'], ['commit', '--message', 'Snapshot']]) {
    await output('git', [...author, ...args], { cwd: folder, env: cleanEnv() });
  }
  return folder;
}

function expectDemo({ code, stdout, stderr }: Exit) {
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/^handover .* took .*\ncrash .* took /m);
  expect(new Set(stdout.match(/LEADS with token \d+/g)).size).toBe(3);
}

async function expectWorkingInstall(command: string, modules: string) {
  const home = join(modules, 'leasehold');
  expect(realpathSync(command)).toBe(realpathSync(join(home, PACKAGE.bin.leasehold)));
  expect(readdirSync(modules).filter((name) => !name.startsWith('.'))).toEqual(['leasehold']);
  const files = readdirSync(home, { recursive: true, encoding: 'utf8' });
  expect(files.filter((name) => !/^(README|LICENSE)/.test(name)).sort()).toEqual([
    'dist',
    PACKAGE.bin.leasehold,
    'package.json',
  ]);
  expectDemo(await run(command, ['demo'], { cwd: tempDir(), env: cleanEnv() }));
}

/** Installs the tarball that lies in `prefix`. */
async function expectGlobalInstall(prefix: string) {
  await npm(['install', '--global', '--prefix', prefix, `./leasehold-${PACKAGE.version}.tgz`], prefix);
  await expectWorkingInstall(join(prefix, 'bin/leasehold'), join(prefix, 'lib/node_modules'));
}

describe.concurrent('leasehold demo runs', () => {
  test('from a global install of the tarball that `npm pack` makes in a clone', async () => {
    const [checkout, prefix] = [await repository(), tempDir()];
    await npm(['ci', '--ignore-scripts'], checkout);
    await npm(['pack', '--pack-destination', prefix], checkout);
    await expectGlobalInstall(prefix);
  });

  test('from a project that installs it by git URL', async () => {
    const project = tempDir();
    writeFileSync(join(project, 'package.json'), '{}');
    await npm(['install', `git+${pathToFileURL(await repository()).href}`], project);
    await expectWorkingInstall(join(project, 'node_modules/.bin/leasehold'), join(project, 'node_modules'));
  });

  test('from a global install of the tarball that `npm pack` makes of a git URL', async () => {
    const prefix = tempDir();
    await npm(['pack', `git+${pathToFileURL(await repository()).href}`], prefix);
    await expectGlobalInstall(prefix);
  });

  test('on Node 24', async () => {
    const bin = await podTools();
    const options = { cwd: tempDir(), env: cleanEnv({ PATH: `${bin}:${process.env.PATH}` }) };
    expect(await output('node', ['--version'], options)).toMatch(/^v24\./);
    expectDemo(await run(bundle(), ['demo'], options));
  });
});
