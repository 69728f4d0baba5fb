// The released sidecar, for tests that old and new work together.
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cachePath, INSTALL_TIMEOUT_MS, installOnce } from './cache.ts';
import { ROOT } from './leasehold.ts';
import { output, run } from './process.ts';

export const RELEASED_COMMIT = 'ddedbd725c4619f01f5fb1542b81cf5e339d734d';

/** Builds that commit with its own lockfile, once. Returns the file to give as a sidecar's `bundle`. */
export async function releasedBundle(): Promise<string> {
  const folder = cachePath(`released-${RELEASED_COMMIT}`);
  const bundle = join(folder, 'leasehold.cjs');
  const build = async () => {
    if ((await run('git', ['cat-file', '-e', RELEASED_COMMIT], { cwd: ROOT })).code !== 0) {
      throw new Error(
        `This clone lacks the released commit ${RELEASED_COMMIT}: run "git fetch --unshallow".`,
      );
    }
    const source = join(folder, 'source');
    rmSync(source, { recursive: true, force: true });
    mkdirSync(source, { recursive: true });
    console.error(`Building the released commit into ${folder}`);
    await output('git', ['archive', '--output', join(source, 'source.tar'), RELEASED_COMMIT], { cwd: ROOT });
    const options = { cwd: source, timeoutMs: INSTALL_TIMEOUT_MS };
    await output('tar', ['-xf', 'source.tar'], options);
    await output(
      'npm',
      ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--prefer-offline'],
      options,
    );
    await output('npm', ['run', 'build'], options);
    renameSync(join(source, 'dist/leasehold.cjs'), bundle);
    rmSync(source, { recursive: true });
  };
  await installOnce(folder, () => existsSync(bundle), build);
  return bundle;
}
