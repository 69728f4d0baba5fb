// What docs/operations.md tells people to type.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { ROOT, tempDir } from '../harness/index.ts';
import { build, DEPLOY, environment, overlay, podOf } from './kustomize.ts';

const page = readFileSync(join(ROOT, 'docs/operations.md'), 'utf8');
const yamlUnder = (heading: string) => page.split(`\n## ${heading}\n`)[1].match(/```yaml\n(.*?)```/s)[1];

test('every alert has its section and its severity', () => {
  const { groups }: any = load(readFileSync(join(DEPLOY, 'monitoring/alerts.yaml'), 'utf8'));
  const listed = [...page.matchAll(/^\| \[(Leasehold\w+)\]\S+ +\| (\w+)/gm)].map((row) => row.slice(1));
  expect(listed).toEqual(groups[0].rules.map(({ alert, labels }) => [alert, labels.severity]));
  for (const [alert] of listed) expect(page).toContain(`\n### ${alert}\n`);
});

test('the sidecar accepts the suggested timings', async ({ scope }) => {
  const rows = [...page.matchAll(/^\| `(\d+s)` +\| `(\d+s)` +\| `(\d+s)`/gm)];
  expect(rows).toHaveLength(4);
  for (const [, lease, deadline, retry] of rows) {
    const timings = { 'lease-duration': lease, 'renew-deadline': deadline, 'retry-period': retry };
    const flags = { election: 'e', lock: 'local', 'local-dir': tempDir(), ...timings };
    const sidecar = await scope.sidecar('a', { flags, stateDir: true });
    expect(await sidecar.stop()).toMatchObject({ code: 0 });
  }
});

test('the hostNetwork patch moves both listeners, and the probes follow', async ({ sandbox }) => {
  const folder = overlay({ patches: [{ patch: yamlUnder('hostNetwork') }] });
  await sandbox.kubectl(['apply', '-k', folder]);
  const { sidecar } = podOf(await build(folder));
  expect(sidecar.ports).toEqual([{ name: sidecar.livenessProbe.httpGet.port, containerPort: 14041 }]);
  expect(environment(sidecar, { name: 'a', namespace: 'shop' })).toMatchObject({
    LEASEHOLD_ELECTION: 'example-leader',
    LEASEHOLD_LISTEN: `unix:${sidecar.volumeMounts[0].mountPath}/api.sock`,
    LEASEHOLD_METRICS_LISTEN: ':14041',
  });
});

test.for(['NetworkPolicy', 'Running the proxy'])(
  'the API server accepts the policy under %s',
  async (heading, { sandbox }) => {
    const input = yamlUnder(heading);
    expect(await sandbox.kubectl(['apply', '-f', '-'], { input })).toMatch(/^networkpolicy\S+ created/);
  },
);
