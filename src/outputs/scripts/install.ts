// Puts the scripts that an app's container runs into `--state-dir`.
import type { Timings } from '../../election/machine/types.ts';
import { replaceFile } from '../replace-file.ts';
import whileLeader from './while-leader.sh';

/** A healthy leader's file always has D - P left, less up to a second of rounding and the time of a request. */
function wrapperFor({ renewDeadlineMs, retryPeriodMs }: Timings): string {
  const roomy = renewDeadlineMs - retryPeriodMs >= 4000;
  return roomy ? whileLeader.replace(/^wl_margin=1$/m, 'wl_margin=2') : whileLeader;
}

/** Safe to call again, as when the folder has been deleted. */
export async function installScripts(dir: string, timings: Timings): Promise<void> {
  await replaceFile(dir, 'while-leader', wrapperFor(timings), 0o755);
}
