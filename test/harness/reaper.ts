import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, renameSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// Exit handlers miss SIGKILL and crashes. A shell that reads our pipe sees every kind of death as end of file.
const SCRIPT = `
groups=
while read -r change group; do
  if [ "$change" = + ]; then groups="$groups $group"; continue; fi
  kept=
  for other in $groups; do [ "$other" = "$group" ] || kept="$kept $other"; done
  groups=$kept
done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`;

let running: { root: string; pipe: Socket } | undefined;

function reaper() {
  if (running) return running;
  const root = mkdtempSync(join(tmpdir(), 'lh-'));
  chmodSync(root, 0o711);
  const shell = spawn('sh', ['-c', SCRIPT, 'reaper', root], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const pipe = shell.stdin as Socket;
  shell.unref();
  pipe.unref();
  return (running = { root, pipe });
}

/** A new folder that goes when this process does. Its path is short enough for Unix sockets. */
export function tempDir(): string {
  return mkdtempSync(join(reaper().root, 't'));
}

/** Takes a path under a `tempDir` away in one step. `rmSync` fails on a folder that is being written to. */
export function removeAtOnce(path: string): void {
  renameSync(path, join(tempDir(), 'removed'));
}

/** Has a process group killed when this process ends. Returns the way to call that off. */
export function killAtExit(group: number): () => void {
  reaper().pipe.write(`+ ${group}\n`);
  return () => void reaper().pipe.write(`- ${group}\n`);
}
