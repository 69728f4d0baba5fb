// Rules 19 and 20: the lead moves where it should, and no more often than it must.
import { describe, expect } from 'vitest';
import { until, writeYaml } from '../../harness/index.ts';
import { NO_WRITER, UNTIL_LED, type Figures } from '../figures.ts';
import type { Spell } from '../journal.ts';
import type { Namespace } from '../namespace.ts';
import { ATTENTIVE, nameOf, RELEASE, REPLICAS, Scene } from '../scene.ts';
import { trialsOn } from '../trials.ts';

const COST = 'controller.kubernetes.io/pod-deletion-cost';

async function transfer(scene: Scene, leader: Spell, to: string): Promise<Spell> {
  await scene.namespace.inSidecar(leader.pod, 'leasehold', 'transfer', '--to', to);
  return scene.journal.successorOf(leader);
}

async function transferPastTheLine(scene: Scene, leader: Spell): Promise<Figures> {
  const { journal } = scene;
  const target = scene.followersOf(leader).find((pod) => pod !== scene.note('bid').identity)!;
  const since = Date.now();
  const successor = await transfer(scene, leader, target);
  expect(successor.pod).toBe(target);
  expect(scene.changesSince(since)).toMatchObject([{ from: leader.pod, to: target, reason: 'transfer' }]);
  // No promise was cut short, neither by the successor nor by a later yes.
  const promised = journal.promisedUntil(leader);
  expect(successor.from).toBeGreaterThanOrEqual(promised);
  expect(journal.writes.findLast(({ token }) => token === leader.token)!.validUntil).toBe(promised);
  return { [NO_WRITER]: journal.gapMsSince(leader), [UNTIL_LED]: successor.from - since };
}

/** Expects a rolling update to move the lead so many times, each on the kubelet's report. */
async function rollOut(scene: Scene, leader: Spell, workload: string, moves: number): Promise<Figures> {
  const since = Date.now();
  await scene.rollOut(workload);
  const last = await scene.successorOf(leader);
  const changes = scene.changesSince(since);
  expect(changes).toMatchObject(Array.from({ length: moves }, () => ({ reason: 'pod-stopped' })));
  // Only new pods are left, so the last move went to one.
  expect(changes.at(-1)!.to).toBe(last.pod);
  return { [NO_WRITER]: scene.journal.gapMsSince(leader) };
}

describe('the lead moves where it is sent', () => {
  const trial = trialsOn((namespace) => Scene.install(namespace, { leaderService: { enabled: false } }));
  trial('transfer to a named pod', transferPastTheLine);
});

describe('the lead moves once in a Deployment', () => {
  const trial = trialsOn();

  trial('transfer to a named pod, with a leader Service', async (scene, leader) => {
    const figures = await transferPastTheLine(scene, leader);
    await scene.namespace.untilServiceReachesOnly(RELEASE, scene.journal.writes.at(-1)!.pod);
    return figures;
  });

  trial('rolling update of a Deployment', (scene, leader) =>
    rollOut(scene, leader, `deployment/${RELEASE}`, 1),
  );
});

/** The chart's pods, in a StatefulSet. */
async function installStatefulSet(namespace: Namespace): Promise<Scene> {
  const scene = await Scene.install(namespace, { deployment: { replicas: 0 } });
  const { selector, template } = (await namespace.get('deployment', RELEASE)).spec;
  const spec = { selector, template, replicas: REPLICAS };
  const statefulSet = { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: RELEASE }, spec };
  await namespace.kubectl('create', '--filename', writeYaml(statefulSet));
  return scene;
}

// It replaces its last pod first, and adds none. If that pod leads, there is no new pod yet to take over.
describe('the lead moves at most twice in a StatefulSet', () => {
  const trial = trialsOn(installStatefulSet);

  for (const { which, pod, moves } of [
    { which: 'first', pod: `${RELEASE}-0`, moves: 1 },
    { which: 'last', pod: `${RELEASE}-${REPLICAS - 1}`, moves: 2 },
  ]) {
    trial(`rolling update of a StatefulSet led by its ${which} pod`, async (scene, leader) => {
      if (leader.pod !== pod) {
        await transfer(scene, leader, pod);
        await scene.namespace.untilServiceReachesOnly(RELEASE, pod);
      }
      return rollOut(scene, await scene.settled(), `statefulset/${RELEASE}`, moves);
    });
  }
});

describe('protectLeader spares the leader', () => {
  const trial = trialsOn((namespace) => Scene.install(namespace, { protectLeader: true }));

  trial('scale-down with protectLeader', async (scene, leader) => {
    const { namespace, journal, pods } = scene;
    const scale = (replicas: number) =>
      namespace.kubectl('scale', `deployment/${RELEASE}`, `--replicas=${replicas}`);
    // Unprotected, the leader would now be the first to go.
    await namespace.kubectl('annotate', 'pods', ...scene.followersOf(leader), `${COST}=1`);
    const since = Date.now();
    await scale(1);
    await until(() => pods.all.length === 1, 'two pods to go', ATTENTIVE);
    expect(pods.all.map(nameOf)).toEqual([leader.pod]);
    expect((await journal.writing()).token).toBe(leader.token);
    const figures = { [NO_WRITER]: Math.max(...journal.silencesMs(since)) };
    await scale(REPLICAS);
    return figures;
  });
});
