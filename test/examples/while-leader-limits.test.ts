// The wrapper in a container that gives it too little: no right to signal its command, or no more processes.
import { randomInt } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { test } from '../harness/fixtures.ts';
import { output, until, type Scope } from '../harness/index.ts';
import { Stage, UNTIL } from './stage.ts';
import { COREUTILS, need, NO_SHELL, SHELLS, shellWith } from './tools.ts';
import { APP, isAlive, type Wrapper } from './wrapper.ts';

const SETPRIV = need('setpriv', 'util-linux');
const WITHOUT_KILL = { under: [SETPRIV, '--bounding-set=-kill', '--inh-caps=-kill'] };
const as = (user: number) => [SETPRIV, `--reuid=${user}`, `--regid=${user}`, '--clear-groups'];

/** Lets any user at the stage, and returns a copy of the app that is there. */
function openUp(stage: Stage): string {
  for (const dir of [dirname(stage.dir), stage.dir, stage.shell.PATH]) chmodSync(dir, 0o755);
  chmodSync(join(stage.dir, 'looks'), 0o666);
  stage.write('app', readFileSync(APP, 'utf8'));
  return join(stage.dir, 'app');
}

const childrenOf = (pid: number) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);

beforeAll(() => {
  if (process.getuid?.() !== 0) throw new Error('These tests switch users, so they must run as root.');
});

describe.for([
  { name: 'dash', shell: SHELLS.dash, needsForks: true },
  { name: 'bash', shell: async () => shellWith('bash', [...COREUTILS, 'setsid']) },
  { name: 'the busybox beside it', shell: NO_SHELL },
])('under $name', { concurrent: true }, ({ shell, needsForks }) => {
  test.for([
    { who: 'the command', via: [] },
    { who: 'its child', via: ['sh', '-c', '"$@" & wait', 'sh'] },
    { who: 'its child in another session', via: ['sh', '-c', 'setsid "$@" & wait', 'sh'] },
  ])('exits at once, and says why, when it cannot signal $who', async ({ via }, { scope }) => {
    const stage = new Stage(scope, await shell());
    const wrapper = stage.wrap([...via, ...as(65534), 'sh', openUp(stage), 'polite'], WITHOUT_KILL);
    await until(() => wrapper.apps.length > 0, 'the command to start');
    stage.setClock(UNTIL - 9);
    expect(await wrapper.exited).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/cannot stop .* runs as another user.* capability KILL/),
    });
  });

  test('notices such a process at the end of the spell if its parent is gone', async ({ scope }) => {
    const stage = new Stage(scope, await shell());
    const orphaning = ['sh', '-c', '("$@" &); exec sleep 100', 'sh'];
    const wrapper = stage.wrap([...orphaning, ...as(65534), 'sh', openUp(stage), 'polite'], WITHOUT_KILL);
    await until(() => wrapper.apps.length > 0, 'the command to start');
    stage.resign();
    expect(await wrapper.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot stop') });
  });

  /** A wrapper that leads, and then can start no more processes. */
  async function starved(scope: Scope): Promise<[Stage, Wrapper]> {
    const stage = new Stage(scope, await shell());
    const user = as(randomInt(100_000, 1_000_000));
    const app = 'trap "" TERM; echo "up stubborn 7 $$"; exec sleep 100';
    openUp(stage);
    const wrapper = stage.wrap(['sh', '-c', app], { under: user });
    await wrapper.untilApps(1);
    await stage.looks();
    // The watchdog comes last: once it cannot fork, all three may be gone at any moment.
    for (const pid of [wrapper.pid, ...childrenOf(wrapper.pid)]) {
      await output(user[0], [...user.slice(1), need('prlimit', 'util-linux'), `--pid=${pid}`, '--nproc=1']);
    }
    return [stage, wrapper];
  }

  if (needsForks) {
    test('kills the command and exits when no process can be started', async ({ scope }) => {
      const [, wrapper] = await starved(scope);
      expect(await wrapper.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('processes') });
      await wrapper.untilNoneLives();
    });
  } else {
    test('follows renewals and keeps the deadline when no process can be started', async ({ scope }) => {
      const [stage, wrapper] = await starved(scope);
      stage.lead(7, UNTIL + 10);
      stage.setClock(UNTIL + 5);
      await stage.looks(4);
      expect(isAlive(wrapper.apps[0].pid)).toBe(true);
      stage.setClock(UNTIL + 9);
      await wrapper.untilNoneLives();
    });
  }
});
