// Flags to a validated configuration of the sidecar.
import { hostname } from 'node:os';
import { UsageError } from '../errors.ts';
import { limits } from '../limits.ts';
import { LOG_FORMATS, LOG_LEVELS } from '../log.ts';
import type { Config } from '../sidecar/config.ts';
import type { Settings } from './flags.ts';
import { readProxy } from './proxy.ts';
import { podNamespace, readTarget } from './target.ts';
import { readTimings } from './timings.ts';
import {
  boolean,
  count,
  durationMs,
  healthUrl,
  keyword,
  label,
  listed,
  listenAddress,
  lockMetadata,
  namespaceName,
  objectName,
  plainText,
  priority,
} from './values.ts';

function readRank(settings: Settings): Config['rank'] {
  const preemptAfter = settings.get('preempt-after');
  return {
    priority: priority(settings.get('priority')),
    preemptAfterMs: preemptAfter.text.toLowerCase() === 'never' ? Infinity : durationMs(preemptAfter),
  };
}

function readSharding(settings: Settings, { lock }: Config['store']): Config['sharding'] {
  const shards = settings.optional('shards', (setting) => count(setting, limits.shards));
  if (shards === null) {
    settings.refuseAny(['max-shards'], 'needs --shards: give the number of shards too');
    return null;
  }
  if (lock !== 'auto' && lock !== 'leases' && lock !== 'local') {
    throw new UsageError(`--shards cannot be kept on --lock ${lock}: use --lock leases`);
  }
  const steering = [
    'leader-label',
    'proxy-listen',
    'prefer',
    ...(readRank(settings).priority === 0 ? [] : (['priority'] as const)),
  ] as const;
  const protects = settings.optional('protect-leader', boolean) ? (['protect-leader'] as const) : [];
  settings.refuseAny(
    [...steering, ...protects],
    'is for one leader, and --shards has many: leave one of them out',
  );
  return {
    count: shards,
    maxShards: settings.optional('max-shards', (setting) => count(setting, limits.shards)) ?? Infinity,
  };
}

export function readConfig(settings: Settings): Config {
  const identity = settings.given('identity') ?? settings.variable('POD_NAME');
  const name = identity === undefined ? hostname() : plainText(identity);
  const address = settings.optional('advertise-address', plainText);
  const leaderLabel = settings.optional('leader-label', label);
  const uid = settings.optional('pod-uid', plainText);
  const own = {
    timings: readTimings(settings),
    rank: readRank(settings),
    releaseDelayMs: settings.optional('release-delay', durationMs),
    listen: listenAddress(settings.get('listen')),
    metricsListen: listenAddress(settings.get('metrics-listen')),
    stateDir: settings.optional('state-dir', plainText),
    appHealth: settings.optional('app-health', healthUrl),
    protectLeader: settings.optional('protect-leader', boolean) ?? false,
    lockMetadata: {
      labels: settings.optional('lock-labels', (setting) => lockMetadata(setting, 'labels')) ?? {},
      annotations:
        settings.optional('lock-annotations', (setting) => lockMetadata(setting, 'annotations')) ?? {},
    },
    logLevel: keyword(settings.get('log-level'), LOG_LEVELS),
    logFormat: keyword(settings.get('log-format'), LOG_FORMATS),
  };
  const { election, namespace, store } = readTarget(settings);
  if (store.lock === 'local') {
    const clusterFlags = ['leader-label', 'pod-uid', 'lock-labels', 'lock-annotations'] as const;
    settings.refuseAny(clusterFlags, 'needs a cluster, and --lock local has none: leave one of them out');
  }
  if (uid === null) {
    const podFlags = [
      'app-containers',
      'prefer',
      ...(own.protectLeader ? (['protect-leader'] as const) : []),
    ] as const;
    settings.refuseAny(podFlags, "needs --pod-uid: set that from the downward API's metadata.uid");
  }
  const podPlace = (flag: string): { name: string; namespace: string } => ({
    name: objectName(
      settings.variable('POD_NAME') ?? { from: `with ${flag} and no POD_NAME, the identity`, text: name },
    ),
    namespace: namespaceName(podNamespace(settings) ?? { from: '--namespace', text: namespace }),
  });
  const sharding = readSharding(settings, store);
  const labelled = leaderLabel && podPlace('--leader-label');
  return {
    ...own,
    subject: { election, namespace, identity: name, address },
    // Shards have no legacy lock to look for.
    store: sharding !== null && store.lock === 'auto' ? { ...store, lock: 'leases' } : store,
    sharding,
    proxy: readProxy(settings, own),
    leaderLabel: labelled && { ...leaderLabel, pod: labelled.name, namespace: labelled.namespace },
    pod:
      uid === null
        ? null
        : {
            ref: { ...podPlace('--pod-uid'), uid },
            appContainers: settings.optional('app-containers', (setting) => listed(setting).map(plainText)),
            prefer: settings.optional('prefer', label),
          },
  };
}
