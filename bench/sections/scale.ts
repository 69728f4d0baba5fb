// What steady elections cost the API server and etcd.
import { sleep } from '../../test/harness/index.ts';
import { steadyLoad } from '../counters.ts';
import { type Crowd, OurCrowd, type Shape, startPeerCrowd } from '../crowd.ts';
import { figure, type Report, table } from '../report.ts';
import { RETRY_MS, type Stage } from '../stage.ts';

const ONE_LARGE: Shape = { elections: 1, candidates: 100 };
const MANY_SMALL: Shape = { elections: 200, candidates: 3 };

const CROWDS: Record<string, (stage: Stage, shape: Shape) => Promise<Crowd>> = {
  'leasehold, Lease': (stage, shape) => OurCrowd.start(stage, shape, { kind: 'leases', linesUp: true }),
  'leasehold, ConfigMap': (stage, shape) =>
    OurCrowd.start(stage, shape, { kind: 'configmaps', linesUp: true }),
  'client-go, Lease': startPeerCrowd,
};

export async function scale(stage: Stage): Promise<Report> {
  // The server is still clearing up after its start, or after the last section.
  await sleep(RETRY_MS);
  const rest = await steadyLoad(stage);
  const rows = [['none', '', 0, 0, 0, 0, figure(rest.server), figure(rest.etcd)]];
  const comparisons: string[] = [];
  for (const shape of [ONE_LARGE, MANY_SMALL]) {
    const size = `${shape.elections} × ${shape.candidates}`;
    const requests = [];
    for (const [name, start] of Object.entries(CROWDS)) {
      const crowd = await start(stage, shape);
      const { writes, reads, events, watches, server, etcd } = await steadyLoad(stage);
      if (crowd.spells !== shape.elections)
        throw new Error(`${name}, ${size}: there were ${crowd.spells} spells`);
      await crowd.end();
      rows.push([size, name, ...[writes, reads, events, watches - rest.watches, server, etcd].map(figure)]);
      requests.push(writes + reads);
    }
    const [ours, , peer] = requests;
    comparisons.push(
      `At ${size} on Leases, client-go sends ${figure(peer / ours)} times leasehold's requests.`,
    );
  }
  const head = [
    'elections × candidates',
    'program, lock',
    'writes a second',
    'reads a second',
    'watch events a second',
    'watches',
    'API server, millicores',
    'etcd, millicores',
  ];
  return { tables: [table(head, rows), comparisons.join('\n')] };
}
