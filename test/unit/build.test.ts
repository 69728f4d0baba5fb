import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { output, tempDir } from '../harness/index.ts';

const root = join(import.meta.dirname, '../..');

test('a module that the build leaves out throws by name when it is used', async () => {
  const [entry, bundle] = [join(tempDir(), 'entry.ts'), join(tempDir(), 'bundle.cjs')];
  const from = (path: string) => JSON.stringify(join(root, 'node_modules', path));
  // One library takes its modules by require, and the other by import.
  writeFileSync(
    entry,
    `import fastify from ${from('fastify')};
     import { KubeConfig } from ${from('@kubernetes/client-node/dist/config.js')};
     const config = new KubeConfig();
     config.loadFromClusterAndUser({ name: 'c', server: 'https://localhost' }, { name: 'u' });
     for (const use of [() => fastify().inject('/'), () => config.makeApiClient(Object)]) {
       try { use(); } catch (error) { console.log(error.message); }
     }`,
  );
  await output(process.execPath, ['--import', 'tsx', 'build.ts', entry, bundle], { cwd: root });
  expect((await output(process.execPath, [bundle])).trim().split('\n')).toEqual([
    expect.stringMatching(/^@fastify\/ajv-compiler is left out of this build/),
    expect.stringMatching(/^\.\/gen\/index\.js is left out of this build/),
  ]);
});
