// Rules 15 and 16: every way in which the leader's pod is stopped.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { tempDir } from '../../harness/index.ts';
import { AFTER_REPORT, NO_WRITER, UNTIL_LED, type Figures } from '../figures.ts';
import { Journal, type Spell } from '../journal.ts';
import type { Namespace } from '../namespace.ts';
import { containersOf, RELEASE, Scene } from '../scene.ts';
import { trialsOn } from '../trials.ts';

/** Stops the leader's pod, and expects one change of leader, on the kubelet's report. */
async function takeover(scene: Scene, leader: Spell, stop: () => Promise<unknown>): Promise<Figures> {
  const since = Date.now();
  await stop();
  const reportedAt = await scene.reportedStopped(leader.pod, since);
  const successor = await scene.successorOf(leader);
  expect(scene.changesSince(since)).toMatchObject([
    { from: leader.pod, to: successor.pod, reason: 'pod-stopped' },
  ]);
  return { [NO_WRITER]: scene.journal.gapMsSince(leader), [AFTER_REPORT]: successor.from - reportedAt };
}

function deletion(order: string | null, ...flags: string[]) {
  return async (scene: Scene, leader: Spell) => {
    if (order) await scene.tell(leader.pod, order);
    const stop = () => scene.namespace.kubectl('delete', 'pod', leader.pod, '--wait=false', ...flags);
    return takeover(scene, leader, stop);
  };
}

/** The writer gets a volume that it can fill beyond its limit. */
async function installWithScratch(namespace: Namespace): Promise<Scene> {
  const journal = await Journal.open(namespace.scope, namespace.cluster);
  await namespace.deploy(RELEASE, {
    app: { ...journal.writer(), volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }] },
    deployment: { volumes: [{ name: 'scratch', emptyDir: { sizeLimit: '1Mi' } }] },
    leaderService: { enabled: true },
    newLockWait: '0s',
  });
  return new Scene(namespace, journal);
}

describe("one writer when the leader's pod stops, with a native sidecar", () => {
  const trial = trialsOn(installWithScratch);

  trial('plain delete', deletion(null));
  // The kubelet stops waiting for the app, sends the sidecar its SIGTERM, and still gives the app 2 s.
  trial('delete --now, app ignores SIGTERM', deletion('never-stop', '--now'));
  trial('grace period ends, app ignores SIGTERM', deletion('never-stop', '--grace-period=4'));

  trial('eviction as by a drain, app takes 3 s to stop', async (scene, leader) => {
    const { namespace } = scene;
    const eviction = join(tempDir(), 'eviction.json');
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: leader.pod } };
    writeFileSync(eviction, JSON.stringify(body));
    const path = `/api/v1/namespaces/${namespace.name}/pods/${leader.pod}/eviction`;
    await scene.tell(leader.pod, 'stop-slowly');
    return takeover(scene, leader, () => namespace.kubectl('create', '--raw', path, '--filename', eviction));
  });

  trial('eviction by the kubelet, app ignores SIGTERM', async (scene, leader) => {
    await scene.tell(leader.pod, 'never-stop');
    const since = Date.now();
    await scene.tell(leader.pod, 'fill-scratch');
    const reportedAt = await scene.reportedStopped(leader.pod, since);
    const successor = await scene.successorOf(leader);
    const evicted = scene.pods.get(leader.pod);
    expect(evicted.status.reason).toBe('Evicted');
    // The kubelet may remove the containers before it has seen how they ended. Its report is then no proof.
    const guessed = containersOf(evicted).some(
      ({ state }) => state.terminated?.reason === 'ContainerStatusUnknown',
    );
    expect(scene.changesSince(since)).toMatchObject([
      { from: leader.pod, to: successor.pod, reason: guessed ? 'expired' : 'pod-stopped' },
    ]);
    return { [NO_WRITER]: scene.journal.gapMsSince(leader), [AFTER_REPORT]: successor.from - reportedAt };
  });

  trial('delete --force, app ignores SIGTERM', async (scene, leader) => {
    const { namespace, journal } = scene;
    await scene.tell(leader.pod, 'never-stop');
    const since = Date.now();
    await namespace.kubectl('delete', 'pod', leader.pod, '--force');
    const successor = await scene.successorOf(leader);
    // The object goes while the app runs, and no report follows. So only time frees the lock.
    expect(successor.from).toBeGreaterThanOrEqual(journal.promisedUntil(leader));
    expect(scene.changesSince(since)).toMatchObject([
      { from: leader.pod, to: successor.pod, reason: expect.not.stringMatching('pod-stopped') },
    ]);
    return { [NO_WRITER]: journal.gapMsSince(leader), [UNTIL_LED]: successor.from - since };
  });
});

// Both containers get SIGTERM together, and a slow app stays to use what it was promised.
describe("one writer when the leader's pod stops, with an ordinary container", () => {
  const trial = trialsOn((namespace) => Scene.install(namespace, { sidecar: { native: false } }));

  trial('plain delete, ordinary container', deletion(null));
  trial('plain delete, ordinary container, app takes 3 s to stop', deletion('stop-slowly'));
});
