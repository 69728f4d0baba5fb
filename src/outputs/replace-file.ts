import { chmod, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** By rename, so that a reader sees the old content or the new, and never a part. */
export async function replaceFile(
  dir: string,
  name: string,
  content: string | Uint8Array,
  mode: number = 0o644,
): Promise<void> {
  const draft = join(dir, `.${name}.tmp`);
  await writeFile(draft, content);
  // Readable by any user, whatever the umask.
  await chmod(draft, mode);
  await rename(draft, join(dir, name));
}
