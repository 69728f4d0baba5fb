// Tells the election what `--lock auto` finds: at start, and every lease duration while it holds a lock (rule 11).
import type { Elector } from '../election/elector.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Failure } from '../failure.ts';
import { chooseLocks } from '../locks/auto.ts';
import type { KubeLockName } from '../locks/lock.ts';
import type { Log } from '../log.ts';
import { Pacer } from '../pacer.ts';

export function startLockChooser(
  elector: Elector,
  client: KubeClient,
  log: Log,
  onFailure: (failure: Failure) => void,
): Pacer {
  const { subject, timings } = elector;
  let held: readonly KubeLockName[] = [];
  let obstacle: string | null = null;
  let failure: Failure | null = null;
  let saidHidden = false;
  const holding = (): boolean => ['leader', 'waiting'].includes(elector.standing().state);

  const pacer = new Pacer(async () => {
    if (held.length > 0 && obstacle === null && !holding()) return null;
    const choice = await chooseLocks(client, subject, held);
    if (choice.kind === 'failed') {
      if (held.length > 0) return timings.leaseDurationMs;
      // The first message of a kind stands, so that an outage does not flood the log.
      if (choice.failure.kind !== failure?.kind) {
        failure = choice.failure;
        log.warn({ failure: failure.kind }, failure.message);
      }
      elector.command({ type: 'locks', names: [], obstacle: failure.message });
      onFailure(failure);
      return Math.max(
        timings.retryPeriodMs,
        Math.min(choice.failure.retryAfterMs ?? 0, timings.leaseDurationMs),
      );
    }
    if (choice.hidden.length > 0 && !saidHidden) {
      saidHidden = true;
      log.info(
        `--lock auto may not read ${choice.hidden.join(' or ')}, so it cannot notice a legacy lock: grant get on them, or set --lock ${choice.names.join('') || 'leases'}`,
      );
    }
    if (choice.obstacle !== null && choice.obstacle !== obstacle) log.error(choice.obstacle);
    if (choice.names.length > Math.max(1, held.length)) {
      log.info({ lock: choice.names.join('') }, 'found a legacy lock: holding it beside the Lease');
    }
    ({ names: held, obstacle } = choice);
    elector.command({ type: 'locks', names: held, obstacle });
    return timings.leaseDurationMs;
  });
  elector.subscribe(({ state }) => {
    if (state === 'leader' || state === 'waiting') pacer.nudge();
  });
  void pacer.now();
  return pacer;
}
