// The released sidecar takes no part in a transfer, so the command must fail beside it, and disturb nothing.
import { expect } from 'vitest';
import { expectRenewals, NO_EXPIRY, test } from '../api/fault-fixtures.ts';
import { releasedBundle, type Sandbox } from '../harness/index.ts';

const steer = (sandbox: Sandbox, ...args: string[]) => sandbox.cli([...args, '--election', sandbox.election]);

test.concurrent(
  'under a released holder, transfer is refused and freeze warns',
  async ({ trial, sandbox }) => {
    const { a, token } = await trial.leader({ timings: NO_EXPIRY, bundle: await releasedBundle() });
    await (await trial.candidate('b', { timings: NO_EXPIRY })).untilStatus({ holder: 'a' });
    expect(await steer(sandbox, 'transfer', '--to=b')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('"a" is an older sidecar'),
    });
    expect((await steer(sandbox, 'freeze')).stdout).toContain(
      'a is an older sidecar, and those ignore a freeze',
    );
    await expectRenewals(a, token);
    expect((await sandbox.lock()).metadata.annotations).toHaveProperty(['leasehold.dev/frozen']);
  },
);

test.concurrent('a transfer to a released follower gets no answer', async ({ trial, sandbox }) => {
  const bundle = await releasedBundle();
  const { a, token } = await trial.leader({ timings: NO_EXPIRY });
  await (await trial.candidate('b', { timings: NO_EXPIRY, bundle })).untilStatus({ holder: 'a' });
  for (const args of [['--to=b'], []]) {
    expect(await steer(sandbox, 'transfer', ...args, '--timeout=5s')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/answer.*older sidecar.*"a" still holds/),
    });
  }
  await expectRenewals(a, token);
});
