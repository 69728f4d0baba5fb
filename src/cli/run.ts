// `leasehold run`: wires the sidecar together.
import { setTimeout as sleep } from 'node:timers/promises';
import { Elector, requestTimeoutMs } from '../election/elector.ts';
import { KubeClient } from '../kube/client.ts';
import { Credentials } from '../kube/credentials.ts';
import { isKubeLock, LOCKS_OF } from '../locks/kinds.ts';
import { KubeLock } from '../locks/kube-lock.ts';
import { LocalLock } from '../locks/local-lock.ts';
import type { Lock, LockName } from '../locks/lock.ts';
import { createLog, type Log } from '../log.ts';
import { startAppHealth } from '../inputs/app-health.ts';
import { StateFiles } from '../outputs/files.ts';
import { createApi } from '../http/api.ts';
import { listen } from '../http/listen.ts';
import { createProbes } from '../http/probes.ts';
import { Streams } from '../http/streams.ts';
import { logChanges, logNotice } from '../outputs/log.ts';
import { KubeEvents } from '../outputs/kube-events.ts';
import { startLockChooser } from '../inputs/lock-chooser.ts';
import { createMetrics, type Metrics } from '../outputs/metrics.ts';
import { PodLabel } from '../outputs/pod-label.ts';
import { Readiness } from '../sidecar/readiness.ts';
import { AFTER_HANDOVER_MS } from '../pacer.ts';
import { VERSION } from '../version.ts';
import { type Config, readConfig } from './config.ts';
import type { Settings } from './flags.ts';
import { prepareLocalDir } from './target.ts';

/** How long the files, the label and the last Event get once the election is over. */
const FAREWELL_MS = 2000;

interface Storage {
  readonly openLock: (name: LockName) => Lock;
  /** For everything but the locks, so that nothing queues ahead of a renewal. Null without a cluster. */
  readonly side: KubeClient | null;
}

function openStorage({ store, subject, timings }: Config, onRequest: Metrics['countRequest']): Storage {
  const timeoutMs = requestTimeoutMs(timings);
  if (store.lock === 'local') {
    prepareLocalDir(store);
    return { openLock: () => new LocalLock(store.dir, subject, timeoutMs), side: null };
  }
  const credentials = new Credentials(store.access);
  const client = new KubeClient(credentials, { timeoutMs, onRequest });
  return {
    openLock(name) {
      if (!isKubeLock(name)) throw new Error('a cluster has no local lock');
      return new KubeLock(client, name, subject);
    },
    side: new KubeClient(credentials, { timeoutMs: timings.renewDeadlineMs }),
  };
}

/** Resolves on the first signal. A second one exits at once, without releasing. */
function firstSignal(log: Log): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let signalled = false;
    const onSignal = (signal: NodeJS.Signals): void => {
      if (signalled) {
        log.warn({ signal }, 'second signal: exiting without releasing');
        process.exit(1);
      }
      signalled = true;
      resolve(signal);
    };
    process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  });
}

export async function run(settings: Settings): Promise<number> {
  const config = readConfig(settings);
  const { subject, timings, store } = config;
  const { log, flush } = createLog(config.logLevel, config.logFormat);
  const signal = firstSignal(log);

  const { openLock, side } = openStorage(config, (...request) => metrics.countRequest(...request));
  const elector: Elector = new Elector({
    subject,
    timings,
    openLock,
    shutGates: async () => (await files?.settle()) ?? true,
    onNotice: (notice) => logNotice(log, subject, timings, notice),
  });
  const streams = new Streams(elector);
  const files = config.stateDir === null ? null : new StateFiles(config.stateDir, elector, log);
  const metrics = createMetrics(elector);
  const readiness = new Readiness(elector, side, log);

  // All that can fail on this machine does so here, before any lock is touched. The ports come first, so that
  // a second sidecar started by mistake leaves the first one's files alone; a socket may need the folder.
  await files?.makeFolder();
  const api = await listen(
    '--listen',
    config.listen,
    await createApi(elector, streams, config.listen.kind === 'unix'),
  );
  const probes = await listen(
    '--metrics-listen',
    config.metricsListen,
    await createProbes(elector, readiness, metrics),
  );
  await files?.start();

  const { election, namespace, identity } = subject;
  const addresses = { listen: api.addresses, metricsListen: probes.addresses };
  log.info({ version: VERSION, election, namespace, identity, lock: store.lock, ...addresses }, 'started');
  const health = config.appHealth && startAppHealth(config.appHealth, elector, log);
  logChanges(log, elector);
  const label = side && config.leaderLabel && new PodLabel(config.leaderLabel, elector, side, log);
  const events = side && new KubeEvents(elector, side, log);
  const chooser =
    side && store.lock === 'auto'
      ? startLockChooser(elector, side, log, ({ kind }) => kind === 'forbidden' && readiness.refused())
      : null;
  if (store.lock !== 'auto') elector.command({ type: 'locks', names: LOCKS_OF[store.lock], obstacle: null });

  const received = await signal;
  const stopped = elector.stop(config.releaseDelayMs);
  log.info({ signal: received }, 'stopping');
  await stopped;

  for (const job of [health, chooser, readiness]) job?.stop();
  streams.end();
  const lastEvent = sleep(AFTER_HANDOVER_MS).then(() => events?.stop());
  await Promise.race([Promise.all([files?.settle(), label?.stop(), lastEvent]), sleep(FAREWELL_MS)]);
  api.close();
  probes.close();
  log.info('stopped');
  await flush();
  return 0;
}
