// Where an election's locks are kept: in a cluster, or in a folder.
import { lstatSync, mkdirSync, mkdtempSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, EnvironmentError, messageOf, quote } from '../errors.ts';
import type { ClusterAccess } from '../kube/access.ts';
import type { LockKind } from './kinds.ts';

export type Store =
  | { readonly lock: 'local'; readonly dir: string; readonly isDefaultDir: boolean }
  | { readonly lock: Exclude<LockKind, 'local'>; readonly access: ClusterAccess };

/** Makes the local lock's folder, and fails if it cannot be trusted or written. */
export function prepareLocalDir({ dir, isDefaultDir }: Extract<Store, { lock: 'local' }>): void {
  try {
    mkdirSync(dir, { recursive: true, mode: isDefaultDir ? 0o700 : 0o777 });
    // Anybody can make a folder of that name under the temp dir.
    const owner = lstatSync(dir).uid;
    if (isDefaultDir && owner !== (process.getuid?.() ?? owner))
      throw new Error('it belongs to another user');
    rmdirSync(mkdtempSync(join(dir, '.check-')));
  } catch (error) {
    const cause = codeOf(error) ?? messageOf(error);
    throw new EnvironmentError(
      `cannot keep the local lock in ${quote(dir)} (${cause}): give --local-dir a writable folder`,
    );
  }
}
