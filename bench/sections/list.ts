import { cli, lockPath } from '../../test/harness/index.ts';
import { ratio, type Report, spread, table, times, whole } from '../report.ts';
import { Replicas } from '../replicas.ts';
import { inParallel, queued, type Stage } from '../stage.ts';

const ELECTIONS = 1000;
const MOST_TRIALS = 5;

/** Fills the namespace with copies of a Lease that a real leader holds. */
async function seed(stage: Stage): Promise<void> {
  const { api, namespace } = stage;
  const replicas = await Replicas.start(stage, 'leasehold', 2);
  await replicas.stop();
  const { metadata, spec } = await api.get(lockPath('leases', namespace, replicas.election));
  const { labels, annotations } = metadata;
  await inParallel(ELECTIONS - 1, (index) =>
    queued(() =>
      api.post(lockPath('leases', namespace), {
        metadata: { name: `copy-${index}`, labels, annotations },
        spec,
      }),
    ),
  );
}

export async function list(stage: Stage): Promise<Report> {
  await seed(stage);
  const env = { KUBECONFIG: stage.kubeconfig };
  const commands = {
    '`leasehold list`': async () => (await cli(['list'], { env })).stdout,
    '`kubectl get leases`': () => stage.api.kubectl(['get', 'leases', '--namespace', stage.namespace]),
  };
  const runs = Object.entries(commands).map(([name, run]) => ({ name, run, ms: [] as number[] }));
  // The first round only fills the caches.
  for (let round = 0; round <= Math.min(MOST_TRIALS, stage.trials); round++) {
    for (const { name, run, ms } of runs) {
      const since = performance.now();
      const copies = (await run()).match(/\bcopy-\d+/g)?.length;
      if (copies !== ELECTIONS - 1) throw new Error(`${name} showed ${copies} of the copies`);
      if (round > 0) ms.push(performance.now() - since);
    }
  }
  const rows = runs.map(({ name, ms }) => [name, ms.length, spread(ms), times(ratio(ms, runs[1].ms))]);
  return {
    tables: [table([`${whole(ELECTIONS)} elections`, 'trials', 'start to exit, ms', 'of kubectl'], rows)],
  };
}
