// A rolling update, or a rollback, runs the released sidecar and today's in one election.
import { beforeAll, describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { elected, releasedBundle, type Sandbox, tempDir, TIMINGS } from '../harness/index.ts';
import { Witness } from '../harness/witness.ts';
import { halvesOf } from './scheduler.ts';

const LOCKS = ['leases', 'configmaps', 'endpoints', 'configmapsleases', 'endpointsleases', 'auto', 'local'];
/** Nothing expires within a test, so only a release can pass the lock on. */
const NO_EXPIRY = { ...TIMINGS, leaseMs: 600_000 };

let released: string;
beforeAll(async () => void (released = await releasedBundle()));

/** The lead goes from the released sidecar to today's, and back. Each leader is ended by the signal. */
async function passBothWays(sandbox: Sandbox, lock: string, timings: typeof TIMINGS, signal: NodeJS.Signals) {
  const witness = new Witness(sandbox.scope);
  const flags = { lock, ...(lock === 'local' && { 'local-dir': tempDir(), kubeconfig: undefined }) };
  const start = async (identity: string, bundle?: string, more = {}) => {
    const all = { ...flags, 'advertise-address': `${identity}:80`, ...more };
    return witness.watch(await sandbox.sidecar(identity, { bundle, timings, stateDir: true, flags: all }));
  };
  for (const half of halvesOf(lock === 'auto' ? 'leases' : lock) ?? []) await sandbox.seedReleased(half);

  // A local lock cannot be seeded. Its first candidate is alone, and need not wait.
  let leader = await start('old', released, lock === 'local' ? { 'new-lock-wait': '0s' } : {});
  await leader.untilLeader();
  for (const [identity, bundle] of [['new'], ['old-again', released]]) {
    const follower = await start(identity, bundle);
    // The address comes from the stamp, so the follower can read that too.
    await follower.untilStatus({ holder: leader.identity, holderAddress: `${leader.identity}:80` });
    const { token } = await leader.untilLeader();
    // Renewals keep the follower out, for longer than a short lease lasts.
    const promises = new Set<string | null>();
    const renewals = signal === 'SIGKILL' ? timings.leaseMs / timings.retryMs + 1 : 1;
    await leader.untilStatus(({ validUntil }) => promises.add(validUntil).size > renewals);
    expect(witness.spellsOf(follower)).toEqual([]);

    leader.signal(signal);
    await leader.exited;
    const { status } = await elected([follower]);
    expect(BigInt(status.token!)).toBeGreaterThan(BigInt(token!));
    leader = follower;
  }
  await witness.check();
  expect([...new Set(witness.spells.map(({ party }) => party.identity))]).toEqual([
    'old',
    'new',
    'old-again',
  ]);
}

describe.concurrent("The released sidecar and today's pass the lead both ways", () => {
  test.for(LOCKS)('by release, on %s', (lock, { sandbox }) =>
    passBothWays(sandbox, lock, NO_EXPIRY, 'SIGTERM'),
  );
  test.for(LOCKS)('by expiry, on %s', (lock, { sandbox }) => passBothWays(sandbox, lock, TIMINGS, 'SIGKILL'));
});
