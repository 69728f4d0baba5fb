import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import { build, type Plugin } from 'esbuild';
import type { Edit, Mutation } from './mutations.ts';

function mutating(name: string, { file, find, replace }: Edit): Plugin {
  return {
    name: 'mutation',
    setup(bundler) {
      const target = join(import.meta.dirname, '../../src/election/machine', file);
      let applied = false;
      bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path !== target) return undefined;
        const parts = (await readFile(path, 'utf8')).split(find);
        applied = parts.length === 2;
        return { contents: parts.join(replace), loader: 'ts' };
      });
      bundler.onEnd(() =>
        applied ? null : { errors: [{ text: `"${name}" must match ${file} exactly once` }] },
      );
    },
  };
}

/** The simulation with the state machine's source, bundled: several times faster than under a module loader. */
export async function loadSimulation(mutation?: Mutation): Promise<typeof import('./run.ts')> {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, 'run.ts')],
    bundle: true,
    write: false,
    platform: 'node',
    format: 'cjs',
    plugins: mutation?.edits.map((edit) => mutating(mutation.name, edit)),
  });
  const module = { exports: {} };
  compileFunction(outputFiles[0].text, ['module', 'require'])(module, createRequire(import.meta.url));
  return module.exports as typeof import('./run.ts');
}
