// Which election a command is about, and where its locks are kept.
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { UsageError } from '../errors.ts';
import { findClusterAccess, inPod, serviceAccountNamespace } from '../kube/config.ts';
import { LOCK_KINDS, type Place } from '../locks/kinds.ts';
import type { Store } from '../locks/store.ts';
import type { Setting, Settings } from './flags.ts';
import { boolean, keyword, namespaceName, objectName, plainText } from './values.ts';

export interface Target extends Place {
  readonly store: Store;
}

function readStore(settings: Settings): Store {
  const given = settings.given('lock');
  const lock =
    given === undefined && settings.retired ? 'endpoints' : keyword(settings.get('lock'), LOCK_KINDS);
  const text = (setting: Setting | undefined): string | undefined => setting && plainText(setting);
  if (lock !== 'local') {
    const useCluster = settings.flag('use-cluster-credentials');
    const source = {
      kubeconfig: text(settings.given('kubeconfig')),
      context: text(settings.given('context')),
      inCluster: useCluster && boolean(useCluster),
    };
    return { lock, access: findClusterAccess(source, settings.env) };
  }
  const dir = text(settings.given('local-dir'));
  if (dir !== undefined) return { lock, dir: resolve(dir), isDefaultDir: false };
  if (inPod(settings.env)) {
    throw new UsageError(
      '--lock local in a pod would let every replica lead: give --local-dir a folder that they share, or use --lock auto',
    );
  }
  return { lock, dir: join(tmpdir(), `leasehold-${process.getuid?.() ?? 'user'}`), isDefaultDir: true };
}

/** The namespace that this pod runs in, if it is known. */
export function podNamespace(settings: Settings): Setting | undefined {
  const own = inPod(settings.env) ? serviceAccountNamespace() : null;
  return (
    settings.variable('POD_NAMESPACE') ??
    (own === null ? undefined : { from: "the service account's namespace", text: own })
  );
}

export function readTarget(settings: Settings): Target {
  const given = settings.given('election');
  if (given === undefined) {
    throw new UsageError('no election is named: give --election NAME, or set LEASEHOLD_ELECTION');
  }
  const election = objectName(given);
  const named = settings.given('namespace') ?? (settings.retired ? undefined : podNamespace(settings));
  const namespace = named && namespaceName(named);
  const store = readStore(settings);
  const ofContext = store.lock === 'local' || settings.retired ? null : store.access.namespace;
  return {
    election,
    namespace: namespace ?? namespaceName({ from: "the context's namespace", text: ofContext ?? 'default' }),
    store,
  };
}
