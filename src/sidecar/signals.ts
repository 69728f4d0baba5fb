import type { Log } from '../log.ts';

/** Each starts a handover. SIGHUP is among them so that a closed terminal leaves no leader behind. */
const STOPPING = ['SIGTERM', 'SIGINT', 'SIGQUIT', 'SIGHUP'] as const;
const IGNORED = ['SIGUSR1', 'SIGUSR2'] as const;

/** Resolves on the first signal to stop. A second one exits at once, without releasing. */
export function firstSignal(log: Log): Promise<NodeJS.Signals> {
  for (const signal of IGNORED) process.on(signal, () => log.info({ signal }, 'ignoring a signal'));
  return new Promise((resolve) => {
    let signalled = false;
    const onSignal = (signal: NodeJS.Signals): void => {
      // A terminal that closes sends SIGHUP twice, and that is nobody's impatience.
      if (signalled && signal !== 'SIGHUP') {
        log.warn({ signal }, 'second signal: exiting without releasing');
        process.exit(1);
      }
      signalled = true;
      resolve(signal);
    };
    for (const signal of STOPPING) process.on(signal, onSignal);
  });
}
