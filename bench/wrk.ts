import { join } from 'node:path';
import { sleep, which } from '../test/harness/index.ts';
import type { Stage } from './stage.ts';

// wrk looks for its interrupt every 100 ms, so these end at 600 and 300 ms.
export const RATE_MS = 550;
export const LATENCY_MS = 250;
export const WARM_UP_MS = 2000;
/** The connections with which a rate is measured. */
export const CLIENTS = 32;

export interface Load {
  perSecond: number;
  medianMs: number;
  p99Ms: number;
}

/** Loads a URL from one thread. Any answer but 200 is an error. */
export async function wrk(stage: Stage, url: string, connections: number, ms: number): Promise<Load> {
  if (!which('wrk')) throw new Error('wrk is not on PATH: install it (Debian: apt-get install wrk)');
  const script = join(import.meta.dirname, 'wrk.lua');
  const proc = stage.spawn('wrk', ['-t1', `-c${connections}`, '-d1h', '--timeout=30s', '-s', script, url]);
  await proc.until(() => proc.stdout.includes('started'), 'starting', { everyMs: 5 });
  await sleep(ms);
  // Its own durations are whole seconds. Interrupted, it reports on the time that it ran.
  const { stdout } = await proc.stop('SIGINT');
  const load = JSON.parse(/^\{.*\}$/m.exec(stdout)?.[0] ?? 'null');
  if (load?.errors !== 0) throw new Error(`wrk failed on ${url}\n${proc.report()}`);
  return load;
}
