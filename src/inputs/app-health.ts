// `--app-health`: campaign only after a pass, and hand over after three failures in a row.
import http from 'node:http';
import { connect } from 'node:net';
import type { Commandable } from '../election/view.ts';
import { messageOf } from '../errors.ts';
import type { Log } from '../log.ts';
import { Pacer } from '../pacer.ts';

const FAILURES_TO_HAND_OVER = 3;

/** Null for a pass, else what went wrong. Like the kubelet, it takes any status from 200 to 399. */
function probe(url: URL, timeoutMs: number): Promise<string | null> {
  return new Promise((resolve) => {
    const finish = (problem: string | null): void => {
      clearTimeout(timer);
      attempt.destroy();
      resolve(problem);
    };
    const timer = setTimeout(() => finish('no answer within a retry period'), timeoutMs);
    const attempt =
      url.protocol === 'tcp:'
        ? connect(Number(url.port), url.hostname.replace(/^\[|\]$/g, ''), () => finish(null))
        : http.get(url, { agent: false }, ({ statusCode = 0 }) =>
            finish(statusCode >= 200 && statusCode < 400 ? null : `HTTP ${statusCode}`),
          );
    attempt.on('error', (error: Error) => finish(messageOf(error)));
  });
}

/** Call it before the election is given its locks. */
export function startAppHealth(url: URL, election: Commandable, log: Log): Pacer {
  const { retryPeriodMs } = election.timings;
  let healthy: boolean | null = null;
  let failures = 0;
  election.command({ type: 'app-health', healthy: false });

  const pacer = new Pacer(async () => {
    const startedAt = performance.now();
    const problem = await probe(url, retryPeriodMs);
    failures = problem === null ? 0 : failures + 1;
    if (problem === null && healthy !== true) {
      healthy = true;
      log.info('the app is healthy');
      election.command({ type: 'app-health', healthy });
    } else if (failures === FAILURES_TO_HAND_OVER) {
      healthy = false;
      log.warn(`the app has failed its health check ${failures} times in a row: ${problem}`);
      election.command({ type: 'app-health', healthy });
    }
    return Math.max(0, startedAt + retryPeriodMs - performance.now());
  });
  void pacer.now();
  return pacer;
}
