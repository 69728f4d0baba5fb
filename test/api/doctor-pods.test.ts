import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { lockRules, STEADY_TIMINGS, type Flags, type Sandbox } from '../harness/index.ts';
import { exited, NOT_PULLED, PodObject, type PodOptions, READ_PODS } from '../harness/pod-object.ts';
import { test as podTest } from './replicas.ts';
import { doctor as plainDoctor, withRole } from './doctor.ts';

const doctor = (sandbox: Sandbox, flags: Flags = {}) =>
  plainDoctor(sandbox, { lock: 'leases', identity: 'a', ...flags });

describe.concurrent('doctor', () => {
  test('names the permissions on pods, with a Role that grants them', async ({ sandbox }) => {
    const { uid } = await new PodObject(sandbox, 'a').create();
    const flags = { 'pod-uid': uid, 'protect-leader': true } as const;
    const { code, said, role } = await doctor(sandbox, flags);
    expect(said).toContain('warn permissions may not get, list, watch pods: --pod-uid has no effect');
    expect(said).toContain('FAIL permissions may not get, patch pods: --protect-leader cannot work');
    expect(said).toContain('skip pod may not read pod');
    expect(role).toContain('resources: [pods], verbs: [get, list, watch, patch]');
    expect(code).toBe(1);

    const mended = await withRole(sandbox, role, () => doctor(sandbox, flags));
    expect(mended.said).toMatch(/ok pod the fitness of pod \S+\/a is ready/);
    expect(mended.said).toContain('ok pod a follower may take over as soon as this pod has stopped');
    expect(mended.code).toBe(0);
  });

  test.for<[string, PodOptions, Flags, RegExp[]]>([
    ['no such pod', {}, { identity: 'z' }, [/FAIL pod there is no pod \S+\/z \| fix: set POD_NAME/]],
    [
      'a wrong UID',
      {},
      { 'pod-uid': 'u-1' },
      [/FAIL pod --pod-uid "u-1" is not the UID .* fix: .*metadata.uid/],
    ],
    [
      'settings that are ignored, an app that is down, and a release delay',
      { app: NOT_PULLED, metadata: { annotations: { 'leasehold.dev/priority': 'high' } } },
      { 'app-containers': 'ap', 'release-delay': '1s' },
      [
        /warn pod --app-containers names "ap".* fix: name one of app, leasehold/,
        /warn pod the annotation leasehold.dev\/priority .*"high".* fix: make it a whole number/,
        /warn pod the fitness of .* is down.* fix: .*kubectl describe pod/,
        /warn pod --release-delay is above zero, so the end of this pod does not free the lock/,
      ],
    ],
    ['an open port', {}, { listen: ':4040' }, [/warn pod --listen can be reached from outside the pod/]],
    ["the host's network", { spec: { hostNetwork: true } }, {}, [/warn pod .*host's network.* fix: .*unix:/]],
  ])('reports %s', async ([, options, flags, expected], { sandbox }) => {
    await sandbox.account.setRules([...lockRules(sandbox.election), READ_PODS]);
    const { uid } = await new PodObject(sandbox, 'a').create(options);
    const { code, said } = await doctor(sandbox, { 'pod-uid': uid, ...flags });
    for (const pattern of expected) expect(said).toMatch(pattern);
    expect(code).toBe(expected[0].source.startsWith('FAIL') ? 1 : 0);
  });

  podTest("fails when the holder's app is down, and warns of a freeze", async ({ replicas, sandbox }) => {
    const { a } = await replicas.leader({ timings: STEADY_TIMINGS });
    expect(await doctor(sandbox)).toMatchObject({
      code: 0,
      said: expect.stringMatching(/ok holder the holder's pod \S+\/a is ready/),
    });
    await a.pod.report({ app: exited() });
    await freeze(sandbox);
    const { code, said } = await doctor(sandbox);
    expect(said).toMatch(/FAIL holder the app is down in the holder's pod \S+\/a.* fix: .*kubectl describe/);
    expect(said).toMatch(/warn lock the election is frozen.* fix: run leasehold unfreeze/);
    expect(code).toBe(1);
  });

  test('fails on a frozen election with no holder, and warns of tracking keys', async ({ sandbox }) => {
    await sandbox.seedReleased();
    await freeze(sandbox);
    const { code, said } = await doctor(sandbox, {
      'lock-labels': 'team=shop,app.kubernetes.io/instance=orders',
      'lock-annotations': 'argocd.argoproj.io/tracking-id=orders',
    });
    expect(said).toContain('FAIL lock the election is frozen and has no holder');
    expect(said.match(/warn gitops \S+ sets [^,]+/g)).toEqual([
      'warn gitops --lock-labels sets app.kubernetes.io/instance',
      'warn gitops --lock-annotations sets argocd.argoproj.io/tracking-id',
    ]);
    expect(code).toBe(1);
  });
});

function freeze(sandbox: Sandbox) {
  const annotations = { 'leasehold.dev/frozen': 'now' };
  return sandbox.cluster.patch(sandbox.lockPath(), { metadata: { annotations } });
}
