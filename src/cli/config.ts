// Flags to a validated configuration of the sidecar.
import { hostname } from 'node:os';
import { UsageError } from '../errors.ts';
import { LOG_FORMATS, LOG_LEVELS } from '../log.ts';
import type { LabelTarget } from '../outputs/pod-label.ts';
import type { Config } from '../sidecar/config.ts';
import type { FlagName, Setting, Settings } from './flags.ts';
import { podNamespace, readTarget } from './target.ts';
import { readTimings } from './timings.ts';
import {
  durationMs,
  healthUrl,
  keyword,
  label,
  listenAddress,
  namespaceName,
  objectName,
  plainText,
} from './values.ts';

export function readConfig(settings: Settings): Config {
  const optional = <T>(name: FlagName, read: (setting: Setting) => T): T | null => {
    const setting = settings.given(name);
    return setting === undefined ? null : read(setting);
  };
  const identity = settings.given('identity') ?? settings.variable('POD_NAME');
  const name = identity === undefined ? hostname() : plainText(identity);
  const address = optional('advertise-address', plainText);
  const leaderLabel = optional('leader-label', label);
  const own = {
    timings: readTimings(settings),
    releaseDelayMs: optional('release-delay', durationMs),
    listen: listenAddress(settings.get('listen')),
    metricsListen: listenAddress(settings.get('metrics-listen')),
    stateDir: optional('state-dir', plainText),
    appHealth: optional('app-health', healthUrl),
    logLevel: keyword(settings.get('log-level'), LOG_LEVELS),
    logFormat: keyword(settings.get('log-format'), LOG_FORMATS),
  };
  const { election, namespace, store } = readTarget(settings);
  if (leaderLabel !== null && store.lock === 'local') {
    throw new UsageError('--leader-label needs a cluster, and --lock local has none: leave one of them out');
  }
  const pod = (): Pick<LabelTarget, 'pod' | 'namespace'> => ({
    pod: objectName(
      settings.variable('POD_NAME') ?? {
        from: 'with --leader-label and no POD_NAME, the identity',
        text: name,
      },
    ),
    namespace: namespaceName(podNamespace(settings) ?? { from: '--namespace', text: namespace }),
  });
  return {
    ...own,
    subject: { election, namespace, identity: name, address },
    store,
    leaderLabel: leaderLabel && { ...leaderLabel, ...pod() },
  };
}
