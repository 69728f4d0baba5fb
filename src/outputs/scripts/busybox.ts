// The shell for an app whose image has none. Only leasehold's own image carries it.
import { chmod, copyFile, rename, rm, stat, statfs } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '../../errors.ts';

/** Where the Dockerfile puts it. The machine's own busybox will not do: it may need libraries. */
const SOURCE = join(dirname(process.argv[1] ?? '.'), '../lib/leasehold/busybox');

/** For the other files and their drafts, even where a page of memory is 64 KiB. */
const SPARE_BYTES = 1 << 20;

export type Busybox = { kind: 'installed'; path: string } | { kind: 'not-carried' } | { kind: 'no-room' };

export async function installBusybox(dir: string): Promise<Busybox> {
  const size = await sizeOf(SOURCE);
  if (size === null) return { kind: 'not-carried' };
  const path = join(dir, 'busybox');
  // A running script keeps a replaced file alive, so a fresh copy at each start would fill the volume.
  if ((await sizeOf(path)) === size) return { kind: 'installed', path };

  const draft = join(dir, '.busybox.tmp');
  await rm(draft, { force: true });
  // The kubelet evicts a pod whose volume outgrows its sizeLimit, which is the size of one in memory.
  const { bavail, bsize } = await statfs(dir);
  if (bavail * bsize < size + SPARE_BYTES) return { kind: 'no-room' };
  await copyFile(SOURCE, draft);
  await chmod(draft, 0o755);
  await rename(draft, path);
  return { kind: 'installed', path };
}

async function sizeOf(path: string): Promise<number | null> {
  try {
    return (await stat(path)).size;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}
