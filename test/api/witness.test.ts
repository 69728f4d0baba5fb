// The other tests trust the witness to fail. Here it is given reason to.
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { tempDir, until, type Scope } from '../harness/index.ts';
import { Ledger } from '../harness/ledger.ts';
import { ShardWitness } from '../harness/shard-witness.ts';
import { Witness } from '../harness/witness.ts';
import { AT_ONCE, STEADY } from './fault-fixtures.ts';

const OPTIONS = { stateDir: true, timings: STEADY };

/** The leader of an election of its own. */
async function soloist(scope: Scope, identity: string, more = {}) {
  const flags = { election: 'solo', lock: 'local', 'local-dir': tempDir(), 'new-lock-wait': '0s' };
  const sidecar = await scope.sidecar(identity, { ...OPTIONS, flags: { ...flags, ...more } });
  await sidecar.untilLeader();
  return sidecar;
}

test.concurrent('it sees two leaders that share no lock, at every gate', async ({ scope }) => {
  const witness = new Witness(scope);
  await expect(witness.check()).rejects.toThrow('no leader');
  for (const identity of ['a', 'b']) witness.watch(await soloist(scope, identity));

  await until(() => witness.spells.filter(({ gates }) => gates.size === 4).length === 2, 'all four gates');
  await expect(witness.check()).rejects.toThrow(/overlap: a .* and b /);
});

test.concurrent(
  'it sees a broken promise, though both gates were never open at once',
  async ({ scope, sandbox }) => {
    const [strict, lenient] = [new Witness(scope), new Witness(scope)];
    await sandbox.seedReleased();
    for (const identity of ['a', 'b']) {
      const timings = { leaseMs: 600_000, deadlineMs: 500_000, retryMs: 500 };
      const sidecar = await sandbox.sidecar(identity, { ...OPTIONS, timings, flags: AT_ONCE });
      strict.watch(lenient.watch(sidecar, { waived: true }));
      await until(() => strict.spellsOf(sidecar)[0] && lenient.spellsOf(sidecar)[0], 'a spell');
      await sidecar.stop();
    }
    await expect(strict.check()).rejects.toThrow('overlap:');
    await lenient.check();
  },
);

test.concurrent('it sees a token fall, from the local lock to a Lease', async ({ scope, sandbox }) => {
  const witness = new Witness(scope);
  const a = witness.watch(await soloist(scope, 'a'), { waived: true });
  await until(() => witness.spells.length === 1, "A's spell");
  await a.kill();
  await sandbox.seedReleased();
  witness.watch(await sandbox.sidecar('b', OPTIONS));

  await until(() => witness.spells.length === 2, "B's spell");
  await expect(witness.check()).rejects.toThrow(/token: b .* led after a /);
});

test.concurrent('it sees two owners of a shard that share no lock, at every gate', async ({ scope }) => {
  const witness = new ShardWitness(scope);
  await expect(witness.check()).rejects.toThrow('no owner');
  for (const identity of ['a', 'b'])
    witness.watch(await soloist(scope, identity, { shards: 3, 'max-shards': 1 }));

  await until(() => witness.spells.filter(({ gates }) => gates.size === 5).length === 2, 'all five gates');
  await expect(witness.check()).rejects.toThrow(/overlap: a .* and b .* on shard 0/);
});

describe('its ledger', () => {
  const [a, b] = [{ identity: 'a' }, { identity: 'b' }];
  const yes = (token: bigint, openAt: number, seenAt: number, promisedUntil: number) =>
    ({ gate: 'http', token, openAt, seenAt, promisedUntil }) as const;

  test('takes an answer that was read late for no overlap', () => {
    const ledger = new Ledger();
    ledger.yes(b, yes(2n, 20, 21, 30));
    ledger.no(a, 15, 16);
    ledger.yes(a, yes(1n, 0, 25, 10));
    expect(ledger.violations()).toEqual([]);
  });

  test('lets a restarted sidecar say no before it resumes the spell in the file that it found', () => {
    const ledger = new Ledger();
    ledger.yes(a, { ...yes(5n, 0, 1, 10), gate: 'leader file' });
    ledger.no(a, 2, 3);
    ledger.yes(a, yes(5n, 4, 5, 14));
    expect(ledger.violations()).toEqual([]);
  });

  test.for([
    ['reopened:', a, 5n],
    ['token:', a, 4n],
    ['token:', b, 5n],
  ] as const)('reports %s if a later spell has no greater token (%#)', ([kind, party, token]) => {
    const ledger = new Ledger();
    ledger.yes(a, yes(5n, 0, 1, 10));
    ledger.no(a, 11, 12);
    ledger.yes(party, yes(token, 13, 14, 23));
    expect(ledger.violations()).toEqual([expect.stringContaining(kind)]);
  });
});
