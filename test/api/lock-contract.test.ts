import { rmSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { Credentials } from '../../src/kube/credentials.ts';
import { loadKubeconfig } from '../../src/kube/kubeconfig.ts';
import { annotationsOf } from '../../src/locks/annotations.ts';
import { KubeLock } from '../../src/locks/kube-lock.ts';
import { LocalLock } from '../../src/locks/local-lock.ts';
import type { Lock, LockName, Snapshot, Stored, WriteOutcome } from '../../src/locks/lock.ts';
import type { Patch, PatchableLock } from '../../src/locks/patch.ts';
import { sharedCluster, test } from '../harness/fixtures.ts';
import { freePort, lockRules, Sandbox, tempDir, until, type LockKind, type Scope } from '../harness/index.ts';

const TIMEOUT_MS = 30_000;

interface Store {
  /** Each call gives a client of its own, as another process would have. */
  open(): PatchableLock;
  /** A client that cannot reach the store. */
  openBroken(): Promise<PatchableLock>;
  /** Deletes the lock behind its clients' backs. */
  remove(): unknown;
}

async function kubeStore(scope: Scope, kind: LockKind): Promise<Store> {
  const sandbox = await Sandbox.open(scope, sharedCluster());
  const verbs = ['get', 'update', 'patch', 'create', 'list', 'watch'];
  await sandbox.account.setRules(lockRules(sandbox.election, [kind], verbs));
  const open = (kubeconfig = sandbox.kubeconfig) => {
    const credentials = new Credentials(loadKubeconfig([kubeconfig], undefined));
    const client = new KubeClient(credentials, { timeoutMs: TIMEOUT_MS });
    scope.defer(() => client.close());
    return new KubeLock(client, kind, sandbox);
  };
  return {
    open: () => open(),
    openBroken: async () =>
      open(sandbox.account.kubeconfig({ server: `https://127.0.0.1:${await freePort()}` })),
    remove: () => sandbox.cluster.delete(sandbox.lockPath(kind)),
  };
}

function localStore(): Store {
  const dir = tempDir();
  const place = { namespace: 'shop', election: 'orders' };
  return {
    open: () => new LocalLock(dir, place, TIMEOUT_MS),
    openBroken: async () => new LocalLock(import.meta.filename, place, TIMEOUT_MS),
    remove: () => rmSync(dir, { recursive: true }),
  };
}

const stamp = (id: string, counter = 0) => ({ id, transitions: 3, counter, address: null });
// Whole seconds, because that is all that an annotation keeps.
const record = (holder: string) => ({
  holder,
  durationSeconds: 15,
  acquiredAt: Date.parse('2030-01-02T03:04:05Z'),
  renewedAt: Date.parse('2030-01-02T03:04:07Z'),
  transitions: 3,
});
const claim = (holder: string, counter = 0) => ({ record: record(holder), stamp: stamp(holder, counter) });

function stored(outcome: WriteOutcome | Snapshot): Stored {
  if (outcome.kind !== 'stored') throw new Error(`Expected a stored lock: ${JSON.stringify(outcome)}`);
  return outcome;
}

function watch(scope: Scope, lock: Lock) {
  const seen: Snapshot[] = [];
  const ends: unknown[] = [];
  const stop = lock.watch({
    changed: (snapshot) => seen.push(snapshot),
    ended: (failure) => ends.push(failure),
  });
  scope.defer(stop);
  const shows = ({ version }: Stored) =>
    until(() => seen.find((each) => each.version === version), 'the watch');
  return { seen, ends, stop, shows };
}

describe.concurrent.for<LockName>(['leases', 'configmaps', 'endpoints', 'local'])('the %s lock', (kind) => {
  const openStore = async (scope: Scope) => (kind === 'local' ? localStore() : kubeStore(scope, kind));

  async function heldByA(scope: Scope) {
    const store = await openStore(scope);
    const lock = store.open();
    return { store, lock, held: stored(await lock.swap(stored(await lock.create(stamp('a'))), claim('a'))) };
  }

  test('is missing at first, and is created with a stamp but no record', async ({ scope }) => {
    const lock = (await openStore(scope)).open();
    expect((await lock.read()).kind).toBe('missing');
    const created = await lock.create(stamp('a'));
    expect(created).toMatchObject({
      kind: 'stored',
      record: null,
      garbage: null,
      stamp: stamp('a'),
      next: null,
    });
    expect(await lock.read()).toEqual(created);
  });

  test('has one winner among racing creates', async ({ scope }) => {
    const store = await openStore(scope);
    const outcomes = await Promise.all(['a', 'b', 'c', 'd'].map((id) => store.open().create(stamp(id))));
    expect(outcomes.map((outcome) => outcome.kind).sort()).toEqual([
      'conflict',
      'conflict',
      'conflict',
      'stored',
    ]);
    expect(outcomes).toContainEqual(await store.open().read());
  });

  test('gives another client exactly what was written, at a greater version', async ({ scope }) => {
    const { store, lock, held } = await heldByA(scope);
    const text = 'Pod "0" \\ ünï\n字';
    const change = { record: record(text), stamp: { ...stamp('b', 7), address: text }, next: 'c' };
    const written = stored(await lock.swap(held, change));
    expect(written).toMatchObject(change);
    expect(written.version).toBeGreaterThan(held.version);
    expect(await store.open().read()).toEqual(written);
  });

  test('keeps what a swap leaves out, and removes what it sets to null', async ({ scope }) => {
    const { lock, held } = await heldByA(scope);
    const queued = stored(await lock.swap(held, { next: 'b' }));
    expect(queued).toMatchObject({ ...claim('a'), next: 'b' });
    const release = { ...record(''), durationSeconds: 1 };
    const released = await lock.swap(queued, { record: release, stamp: null, next: null });
    expect(released).toMatchObject({ record: release, stamp: null, next: null });
  });

  test('changes its fingerprint exactly when the record or the stamp changes (rule 4)', async ({ scope }) => {
    const { lock, held } = await heldByA(scope);
    const queued = stored(await lock.swap(held, { next: 'b' }));
    const restamped = stored(await lock.swap(queued, { stamp: stamp('a', 1) }));
    const renewed = stored(await lock.swap(restamped, { record: { ...record('a'), renewedAt: 2e12 } }));
    expect(queued.fingerprint).toBe(held.fingerprint);
    expect(new Set([held, restamped, renewed].map((state) => state.fingerprint)).size).toBe(3);
  });

  test('refuses a swap from a stale state, and a create over a held one', async ({ scope }) => {
    const { lock, held } = await heldByA(scope);
    const latest = await lock.swap(held, claim('a', 1));
    expect(await lock.swap(held, claim('b'))).toEqual({ kind: 'conflict' });
    expect(await lock.create(stamp('b'))).toEqual({ kind: 'conflict' });
    expect(await lock.read()).toEqual(latest);
  });

  test('loses no update among clients that race to count', async ({ scope }) => {
    const { store, lock } = await heldByA(scope);
    const count = async (id: string) => {
      const client = store.open();
      for (let wins = 0; wins < 8;) {
        const base = stored(await client.read());
        const outcome = await client.swap(base, claim(id, base.stamp!.counter + 1));
        if (outcome.kind === 'conflict') continue;
        expect(stored(outcome).version).toBeGreaterThan(base.version);
        wins++;
      }
    };
    await Promise.all(['a', 'b', 'c', 'd'].map(count));
    expect(stored(await lock.read()).stamp?.counter).toBe(32);
  });

  test('is not brought back by a swap after deletion, and its versions keep rising', async ({ scope }) => {
    const { store, lock, held } = await heldByA(scope);
    await store.remove();
    expect(await lock.swap(held, claim('a', 1))).toEqual({ kind: 'conflict' });
    expect((await lock.read()).kind).toBe('missing');
    const created = stored(await lock.create(stamp('b')));
    expect(created.version).toBeGreaterThan(held.version);
    expect(await lock.swap(held, claim('a', 1))).toEqual({ kind: 'conflict' });
  });

  test('shows a watcher the present state, changes in order, and deletion', async ({ scope }) => {
    const { store, lock, held } = await heldByA(scope);
    const { seen, shows } = watch(scope, store.open());
    expect(await shows(held)).toMatchObject(claim('a'));
    let latest = held;
    for (let counter = 1; counter <= 5; counter++)
      latest = stored(await lock.swap(latest, claim('a', counter)));
    expect(await shows(latest)).toMatchObject({ ...claim('a', 5), fingerprint: latest.fingerprint });
    await store.remove();
    await until(() => seen.at(-1)?.kind === 'missing', 'the deletion');
    for (const [index, { version }] of seen.slice(1).entries()) {
      expect(version).toBeGreaterThan(seen[index].version!);
    }
  });

  test('shows a watcher its creation, and a stopped watcher nothing', async ({ scope }) => {
    const store = await openStore(scope);
    const lock = store.open();
    const [stopped, open] = [watch(scope, store.open()), watch(scope, store.open())];
    const created = stored(await lock.create(stamp('a')));
    await stopped.shows(created);
    stopped.stop();
    await open.shows(stored(await lock.swap(created, claim('a'))));
    expect([stopped.seen.at(-1)?.version, stopped.ends]).toEqual([created.version, []]);
  });

  test('reports a store out of reach as a failure, never as missing or by throwing', async ({ scope }) => {
    const { store, held } = await heldByA(scope);
    const lock = await store.openBroken();
    const failure = { kind: 'unreachable', message: expect.stringMatching(/\w/) };
    for (const call of [
      () => lock.read(),
      () => lock.create(stamp('b')),
      () => lock.swap(held, claim('b')),
    ]) {
      expect(await call()).toEqual({ kind: 'failed', failure });
    }
    const { ends } = watch(scope, lock);
    expect(ends).toEqual([]);
    await until(() => ends.length > 0, 'the watch to end');
    expect(ends).toEqual([failure]);
  });
});

describe.concurrent.for(['leases', 'local'] as const)('a patch of the %s lock (rule 22)', (kind) => {
  const [A, B] = ['leasehold.dev/a', 'leasehold.dev/b'];
  const conflict = { kind: 'conflict' };
  const whole = (base: Stored, holder = 'a'): Patch => ({
    kind: 'whole',
    base,
    change: claim(holder),
    annotations: { [A]: '0', [B]: '0' },
  });
  const part = (base: Stored, key: string, from: string, to: string | null, durationSeconds = 15): Patch => ({
    kind: 'part',
    base,
    expected: { [key]: from },
    annotations: { [key]: to },
    renewedAt: 2e12,
    durationSeconds,
  });

  async function shared(scope: Scope) {
    const store = kind === 'local' ? localStore() : await kubeStore(scope, kind);
    const lock = store.open();
    return { store, lock, base: stored(await lock.patch(whole(stored(await lock.create(stamp('a')))))) };
  }

  test('lands beside another from the same state, and has one winner on the same part', async ({ scope }) => {
    const { store, lock, base } = await shared(scope);
    const patches = [part(base, A, '0', '1'), part(base, A, '0', '1'), part(base, B, '0', null)];
    const outcomes = await Promise.all(patches.map((patch) => store.open().patch(patch)));
    expect(outcomes.map((outcome) => outcome.kind).sort()).toEqual(['conflict', 'stored', 'stored']);
    const latest = stored(await lock.read());
    expect(latest).toMatchObject({ record: { ...record('a'), renewedAt: 2e12 }, stamp: stamp('a') });
    expect([annotationsOf(latest)[A], annotationsOf(latest)[B]]).toEqual(['1', undefined]);
    expect(latest.version).toBeGreaterThan(base.version);
  });

  test.for<[string, (base: Stored) => Patch]>([
    ['its part has changed', (base) => part(base, A, '0', '1')],
    ['its part is gone', (base) => part(base, A, '0', null)],
    ['the duration has changed', (base) => part(base, B, '0', '1', 16)],
    ['the holder has changed', (base) => whole(base, 'b')],
  ])('conflicts and stores nothing if it comes after %s', async ([, earlier], { scope }) => {
    const { lock, base } = await shared(scope);
    const latest = stored(await lock.patch(earlier(base)));
    expect(await lock.patch(part(base, A, '0', 'late'))).toEqual(conflict);
    expect(await lock.patch(whole(base, 'late'))).toEqual(conflict);
    expect(await lock.read()).toEqual(latest);
  });

  test('conflicts after a deletion, and fails if the store is out of reach', async ({ scope }) => {
    const { store, lock, base } = await shared(scope);
    const late = part(base, A, '0', '1');
    expect(await (await store.openBroken()).patch(late)).toMatchObject({ failure: { kind: 'unreachable' } });
    await store.remove();
    expect([await lock.patch(late), await lock.patch(whole(base))]).toEqual([conflict, conflict]);
    await lock.create(stamp('b'));
    expect([await lock.patch(late), await lock.patch(whole(base))]).toEqual([conflict, conflict]);
  });
});

test.concurrent(
  "every write sets the user's labels and annotations, and keeps others'",
  async ({ sandbox }) => {
    const credentials = new Credentials(loadKubeconfig([sandbox.kubeconfig], undefined));
    const client = new KubeClient(credentials, { timeoutMs: TIMEOUT_MS });
    sandbox.scope.defer(() => client.close());
    const own = { labels: { team: 'shop' }, annotations: { note: 'ours' } };
    const lock = new KubeLock(client, 'leases', sandbox, own);
    // Other clients' electors need every field.
    const time = expect.any(String);
    const spec = {
      holderIdentity: '',
      leaseDurationSeconds: 2,
      acquireTime: time,
      renewTime: time,
      leaseTransitions: 0,
    };
    expect(stored(await lock.create(stamp('a'))).object).toMatchObject({ metadata: own, spec });

    await sandbox.cluster.patch(sandbox.lockPath(), { metadata: { labels: { team: null, theirs: 'x' } } });
    const { object } = stored(await lock.swap(stored(await lock.read()), claim('a')));
    expect(object).toMatchObject({ metadata: { ...own, labels: { team: 'shop', theirs: 'x' } } });
  },
);
