import { readdirSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { parseRanges } from '../../src/ranges.ts';
import { test } from '../harness/fixtures.ts';
import { bundle, cleanEnv, NODE, tempDir, until, type Scope } from '../harness/index.ts';

function startDemo(scope: Scope, env: NodeJS.ProcessEnv = {}) {
  const TMPDIR = tempDir();
  const demo = scope.spawn(NODE, [bundle(), 'demo'], { env: cleanEnv({ ...env, TMPDIR }) });
  const expectNothingLeft = async () => {
    // Its sidecars are in its process group, so the group lasts as long as any of them does.
    await until(
      () => expect(() => process.kill(-demo.pid, 0)).toThrow('ESRCH') ?? true,
      'its sidecars to end',
    );
    expect(readdirSync(TMPDIR)).toEqual([]);
  };
  return { demo, expectNothingLeft };
}

describe.concurrent('leasehold demo', () => {
  test("shows a handover, a crash and shards, with no cluster and none of the user's settings", async ({
    scope,
  }) => {
    const { demo, expectNothingLeft } = startDemo(scope, { LEASEHOLD_LOG_FORMAT: 'text' });
    const { code, stdout, stderr } = await demo.exited;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });

    const [plain, sharded] = stdout.split('--shards 12');
    const story = [...plain.matchAll(/^ *[\d.]+s +(\w+) +(?:LEADS with token (\d+)|gets (SIG\w+))/gm)];
    expect(story.map(([, , , signal]) => signal ?? 'leads')).toEqual([
      'leads',
      'SIGTERM',
      'leads',
      'SIGKILL',
      'leads',
    ]);
    const [first, stopped, second, killed, third] = story.map(([, name]) => name);
    expect([stopped, killed]).toEqual([first, second]);
    expect(new Set([first, second, third]).size).toBe(3);
    const tokens = story.flatMap(([, , token]) => (token ? BigInt(token) : []));
    expect(tokens[0] < tokens[1] && tokens[1] < tokens[2]).toBe(true);
    expect(stdout).toMatch(new RegExp(`^handover +${first} to ${second} took \\d+ ms$`, 'm'));
    expect(stdout).toMatch(new RegExp(`^crash +${second} to ${third} took [\\d.]+ s$`, 'm'));

    const [joined, left] = sharded.split('gets SIGTERM').map((part) => {
      const lines = [...part.matchAll(/s +(\w+) +HOLDS shards (\S+)$/gm)];
      return Object.fromEntries(lines.map(([, name, ranges]) => [name, parseRanges(ranges)]));
    });
    for (const [owners, each] of [
      [joined, 4],
      [left, 6],
    ] as const) {
      expect(new Set(Object.values(owners).flat()).size).toBe(12);
      for (const shards of Object.values(owners)) expect(shards).toHaveLength(each);
    }
    expect(left).toEqual({
      bravo: expect.arrayContaining(joined.bravo),
      charlie: expect.arrayContaining(joined.charlie),
    });
    await expectNothingLeft();
  });

  test('cleans up when it is interrupted', async ({ scope }) => {
    const { demo, expectNothingLeft } = startDemo(scope);
    await demo.until(() => demo.stdout.includes('follows'), 'the election to begin');
    expect(await demo.stop('SIGINT')).toMatchObject({ code: 1, stderr: '' });
    await expectNothingLeft();
  });
});
