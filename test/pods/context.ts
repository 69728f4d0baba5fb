import { afterAll, beforeAll } from 'vitest';
import { test as base } from '../harness/fixtures.ts';
import { Scope } from '../harness/index.ts';
import { PodCluster } from './cluster/index.ts';
import { printFigures } from './figures.ts';
import { Namespace } from './namespace.ts';

const tier = new Scope();
let cluster: PodCluster;

beforeAll(async () => {
  cluster = await PodCluster.start(tier, process.env.LEASEHOLD_TEST_IMAGE_CONTEXT);
});
afterAll(() => {
  printFigures();
  return tier.close();
});

export const podCluster = (): PodCluster => cluster;

export const test = base.extend<{ namespace: Namespace }>({
  namespace: async ({ scope, task }, use) => {
    const namespace = await Namespace.create(scope, cluster);
    await use(namespace);
    if (task.result?.state === 'fail') console.error(await namespace.report());
  },
});
