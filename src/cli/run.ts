// `leasehold run`.
import { runSidecar } from '../sidecar/run.ts';
import { readConfig } from './config.ts';
import type { Settings } from './flags.ts';

export async function run(settings: Settings): Promise<number> {
  await runSidecar(readConfig(settings));
  return 0;
}
