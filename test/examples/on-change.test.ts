// The script alone, on files and a clock that each test sets. redis.test.ts has real sidecars.
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { Proc, until } from '../harness/index.ts';
import { NOW, Stage, UNTIL } from './stage.ts';
import { COREUTILS, NO_SHELL, scriptCommand, SHELLS, shellWith } from './tools.ts';
import { isAlive } from './wrapper.ts';

const REPORT =
  'printf "%s|%s|%s|%s|%s\\n" $$ "$LEASEHOLD_ROLE" "$LEASEHOLD_TOKEN" "$LEASEHOLD_HOLDER" "$LEASEHOLD_HOLDER_ADDRESS"';
const HANG_AS_LEADER = '[ "$LEASEHOLD_ROLE" = follower ] || { trap "" TERM; exec sleep 100; }';

class OnChange extends Proc {
  constructor(stage: Stage, args: string[]) {
    const [program, ...rest] = scriptCommand(stage.shell, stage.dir, 'on-change');
    super(program, [...rest, ...args], { name: 'on-change', env: { PATH: stage.shell.PATH } });
    stage.scope.adopt(this);
  }

  /** With a hook that reports what it was told, and then runs `rest`. */
  static reporting(stage: Stage, rest = '', options: string[] = []) {
    return new OnChange(stage, [...options, 'sh', '-c', `${REPORT}; ${rest}`]);
  }

  get runs() {
    return [...this.stdout.matchAll(/^(\d+)\|(.*)\n/gm)].map(([, pid, told]) => ({ pid: Number(pid), told }));
  }

  /** What each run was told. A test that ticks lets a second of the script's clock pass at each look. */
  async untilRuns(count: number, tick?: () => void) {
    await this.until(() => this.runs.length >= count || tick?.(), `${count} runs`, { everyMs: 100 });
    return this.runs.map(({ told }) => told);
  }
}

function ticker(stage: Stage, now = NOW) {
  return () => stage.setClock(++now);
}

describe.for([
  { name: 'dash', shell: SHELLS.dash },
  { name: 'the busybox beside it', shell: NO_SHELL },
  { name: 'bash without setsid', shell: async () => shellWith('bash', COREUTILS) },
])('under $name', { concurrent: true }, ({ shell }) => {
  const it = test.extend<{ stage: Stage }>({
    stage: async ({ scope }, use) => {
      const stage = new Stage(scope, await shell());
      stage.write('holder', 'a\n10.0.0.1:80\n');
      stage.lead(7, NOW + 10_000);
      await use(stage);
    },
  });

  it('runs the hook at start and after each change, but not for a renewal', async ({ stage }) => {
    const hooks = OnChange.reporting(stage);
    await hooks.untilRuns(1);
    stage.lead(7);
    stage.install();
    await stage.looks(6);
    stage.lead(9);
    await hooks.untilRuns(2);
    stage.write('holder', '\n\n');
    stage.resign();
    await hooks.untilRuns(3);
    stage.write('holder', 'b\n\n');
    await hooks.untilRuns(4);
    stage.write('holder', 'b\n10.0.0.2:80\n');
    expect(await hooks.untilRuns(5)).toEqual([
      'leader|7|a|10.0.0.1:80',
      'leader|9|a|10.0.0.1:80',
      'follower|||',
      'follower||b|',
      'follower||b|10.0.0.2:80',
    ]);
    expect(await hooks.stop()).toMatchObject({ code: 0, stderr: '' });
  });

  it('says follower once the time in the file has passed', async ({ stage }) => {
    stage.lead(7);
    stage.setClock(UNTIL - 1);
    const hooks = OnChange.reporting(stage);
    await hooks.untilRuns(1);
    stage.setClock(UNTIL);
    expect(await hooks.untilRuns(2)).toEqual(['leader|7|a|10.0.0.1:80', 'follower|||']);
  });

  it('passes any name and address as text', async ({ stage }) => {
    const [holder, address] = [' -n $(id) `id` \\n * é✓ ', `'"; exit 1 #\\`];
    stage.resign();
    stage.write('holder', `${holder}\n${address}\n`);
    expect(await OnChange.reporting(stage).untilRuns(1)).toEqual([`follower||${holder}|${address}`]);
  });

  it('tries a failed hook again until it succeeds', async ({ stage }) => {
    stage.write('code', 'exit 3');
    const hooks = OnChange.reporting(stage, `. ${join(stage.dir, 'code')}`);
    const tick = ticker(stage);
    await hooks.until(() => hooks.stderr.split('\n').length > 2 || tick(), 'two failures');
    expect(hooks.stderr).toContain('on-change: sh failed with code 3 as leader: it will run again\n');
    stage.write('code', 'echo succeeded');
    await hooks.until(() => hooks.stdout.includes('succeeded') || tick(), 'a success');
    const { length } = hooks.runs;
    await stage.looks(6);
    stage.setClock(NOW + 9000);
    await stage.looks(3);
    expect(hooks.runs).toHaveLength(length);
  });

  it('ends a hook at its time-out, and tries it again', async ({ stage }) => {
    const hooks = OnChange.reporting(stage, HANG_AS_LEADER, ['--timeout', '3']);
    await hooks.untilRuns(2, ticker(stage));
    expect(isAlive(hooks.runs[0].pid)).toBe(false);
    expect(hooks.stderr).toContain('took too long');
    process.kill(hooks.runs[1].pid, 'SIGKILL');
  });

  it('lets a hanging hook hide no later change, and runs one at a time', async ({ stage }) => {
    const hooks = OnChange.reporting(stage, HANG_AS_LEADER, ['--timeout=9000s']);
    await hooks.untilRuns(1);
    stage.write('holder', 'b\n\n');
    stage.resign();
    await stage.looks(4);
    expect(hooks.runs).toHaveLength(1);
    expect((await hooks.untilRuns(2, ticker(stage)))[1]).toBe('follower||b|');
    expect(isAlive(hooks.runs[0].pid)).toBe(false);
  });

  it('ends a running hook when it is stopped', async ({ stage }) => {
    const hooks = OnChange.reporting(stage, 'exec sleep 100');
    await hooks.untilRuns(1);
    expect(await hooks.stop()).toMatchObject({ code: 0, stderr: '' });
    await until(() => !isAlive(hooks.runs[0].pid), 'the hook to end');
  });

  it.for([
    { args: [], code: 2, says: 'no command given' },
    { args: ['--timeout'], code: 2, says: '--timeout takes whole seconds' },
    { args: ['--timeout', '1m', 'env'], code: 2, says: 'not "1m"' },
    { args: ['--wait', 'env'], code: 2, says: 'unknown option --wait' },
    { args: ['--', 'no-such'], code: 127, says: 'no-such: command not found' },
  ])('refuses $args', async ({ args, code, says }, { stage }) => {
    expect(await new OnChange(stage, args).exited).toMatchObject({
      code,
      stderr: expect.stringContaining(says),
    });
  });
});
