import { bundle, cleanEnv, NODE, type Proc, type Scope } from '../harness/index.ts';

/** What Ctrl-S sends: the terminal takes no more output. */
export const STOP_OUTPUT = '\u0013';

/** Runs `leasehold ARGS` on a terminal, by script(1). Both of its outputs arrive as `stdout`. */
export function atTerminal(scope: Scope, args: string[], input?: string): Proc {
  const command = [NODE, bundle(), ...args];
  const line = `exec ${command.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ')}`;
  const script =
    process.platform === 'darwin' ? ['-q', '/dev/null', ...command] : ['-qec', line, '/dev/null'];
  return scope.spawn('script', script, { env: cleanEnv(), input });
}
