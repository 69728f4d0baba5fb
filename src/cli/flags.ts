// Every flag, and how one is found: on the command line, else in its variable.
import { quote, UsageError } from '../errors.ts';
import { type JsonObject, textOf } from '../json.ts';
import { LOCK_KINDS } from '../locks/kinds.ts';
import { LOG_LEVELS } from '../log.ts';

export interface Flag {
  /** The placeholder in the help. */
  readonly value: string;
  readonly help: string;
  readonly default?: string;
  readonly short?: string;
}

export const FLAGS = {
  election: { value: 'name', help: 'name of the lock object (required)' },
  namespace: { value: 'name', short: 'n', help: "its namespace (default: the pod's, else the context's)" },
  identity: { value: 'name', help: 'written as the holder (default: POD_NAME, else the host name)' },
  'advertise-address': { value: 'address', help: "where this pod's app can be reached" },
  lock: { value: 'kind', default: 'auto', help: LOCK_KINDS.join(', ') },
  kubeconfig: { value: 'file', help: 'default: KUBECONFIG, else in-cluster, else ~/.kube/config' },
  context: { value: 'name', help: "the kubeconfig's context" },
  'local-dir': { value: 'dir', help: 'where --lock local keeps its lock (default: under the temp dir)' },
  'lease-duration': {
    value: 'duration',
    default: '15s',
    help: 'how long the others wait out a silent leader',
  },
  'renew-deadline': { value: 'duration', default: '10s', help: 'how long one renewal keeps the gate open' },
  'retry-period': { value: 'duration', default: '2s', help: 'time between renewals' },
  'new-lock-wait': {
    value: 'duration',
    help: 'wait after claiming a lock with an unknown past (default: the lease duration)',
  },
  'release-delay': {
    value: 'duration',
    help: 'on SIGTERM, time from shutting the gate to releasing (default: until the last validUntil)',
  },
  'drain-timeout': { value: 'duration', default: '20s', help: 'longest wait for holds' },
  listen: { value: 'address', default: 'localhost:4040', help: "the app's API: HOST:PORT or unix:PATH" },
  'metrics-listen': { value: 'address', default: ':4041', help: 'probes and metrics' },
  'state-dir': { value: 'dir', help: 'where to write the files, while-leader and on-change' },
  'app-health': { value: 'url', help: 'http:// or tcp:// check that the app must pass to lead' },
  'leader-label': { value: 'key=value', help: "label to put on the leader's pod" },
  'lock-labels': { value: 'key=value,...', help: 'labels to put on the lock' },
  'lock-annotations': { value: 'key=value,...', help: 'annotations to put on the lock' },
  'pod-uid': { value: 'uid', help: "this pod's UID, from the downward API: makes the sidecar watch its pod" },
  'app-containers': {
    value: 'name,...',
    help: 'the containers that give the fitness (default: all but leasehold)',
  },
  priority: { value: 'number', default: '0', help: 'a higher one leads' },
  prefer: { value: 'key=value', help: 'prefer pods with this label' },
  'preempt-after': {
    value: 'duration',
    default: '30s',
    help: 'how long a better candidate must be fit before it unseats the leader, or never',
  },
  'protect-leader': { value: 'bool', help: "keep the deletion cost of the leader's pod high" },
  shards: { value: 'count', help: 'elect an owner for each of this many shards, not one leader' },
  'max-shards': { value: 'count', help: 'the most shards that one replica holds; with 1 they are slots' },
  'proxy-listen': { value: 'address', help: "where clients connect, to reach the leader's app" },
  'proxy-to': { value: 'url', help: "this pod's app: http://HOST:PORT or tcp://HOST:PORT" },
  'proxy-peer': { value: 'address', help: 'where the other sidecars connect (default: POD_IP:4042)' },
  'proxy-wait': { value: 'duration', default: '30s', help: 'how long a request waits for a leader' },
  'proxy-stop-delay': {
    value: 'duration',
    default: '0s',
    help: "how long the app's preStop hook sleeps; requests wait around its end",
  },
  'log-level': { value: 'level', default: 'info', help: LOG_LEVELS.join(', ') },
  'log-format': { value: 'format', default: 'json', help: 'json or text' },
} as const satisfies Record<string, Flag>;
export type FlagName = keyof typeof FLAGS;

/** The retired leader-elector image's flags. They have no variables. */
export const RETIRED_FLAGS = {
  id: { value: 'name', help: 'same as --identity' },
  'election-namespace': { value: 'name', help: 'same as --namespace' },
  http: { value: 'address', help: 'same as --listen' },
  ttl: { value: 'duration', help: 'lease duration; half is the renew deadline, a quarter the retry period' },
  'use-cluster-credentials': { value: 'bool', help: "use the pod's service account" },
} as const satisfies Record<string, Flag>;
export type RetiredFlagName = keyof typeof RETIRED_FLAGS;

const RETIRED_NAMES: Partial<Record<FlagName, RetiredFlagName>> = {
  identity: 'id',
  namespace: 'election-namespace',
  listen: 'http',
};

/** A value, and the name by which the user gave it, for messages. */
export interface Setting {
  readonly from: string;
  readonly text: string;
}

export function variableOf(flag: string): string {
  return `LEASEHOLD_${flag.toUpperCase().replaceAll('-', '_')}`;
}

function checked(from: string, text: string): Setting {
  const [unexpanded] = /\$\([A-Za-z_][\w.-]*\)/.exec(text) ?? [];
  if (unexpanded !== undefined) {
    throw new UsageError(
      `${from} holds an unexpanded ${unexpanded}: define that variable earlier in the container's env`,
    );
  }
  return { from, text };
}

/** What the user gave one command. */
export class Settings {
  readonly env: NodeJS.ProcessEnv;
  readonly #options: JsonObject;

  /** The options are commander's, keyed in camel case. */
  constructor(options: JsonObject, env: NodeJS.ProcessEnv) {
    this.#options = options;
    this.env = env;
  }

  /** From the command line only. A flag without a value reads as `true`. */
  flag(name: string): Setting | undefined {
    const value = this.#options[name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())];
    const text = value === true ? 'true' : textOf(value);
    return text === null ? undefined : checked(`--${name}`, text);
  }

  /** Trimmed; an empty one counts as unset. */
  variable(name: string): Setting | undefined {
    const text = this.env[name]?.trim();
    return text ? checked(name, text) : undefined;
  }

  /** The flag, else its retired name, else its variable. */
  given(name: FlagName): Setting | undefined {
    const flag = this.flag(name);
    const retiredName = RETIRED_NAMES[name];
    const retired = retiredName === undefined ? undefined : this.flag(retiredName);
    if (flag !== undefined && retired !== undefined && flag.text !== retired.text) {
      throw new UsageError(
        `${flag.from} ${quote(flag.text)} contradicts ${retired.from}: give one of the two`,
      );
    }
    // The retired image took an empty --http to mean none.
    const usable = retired?.text === '' && name === 'listen' ? undefined : retired;
    return flag ?? usable ?? this.variable(variableOf(name));
  }

  /** What `read` makes of the setting, or null if it is not given. */
  optional<T>(name: FlagName, read: (setting: Setting) => T): T | null {
    const setting = this.given(name);
    return setting === undefined ? null : read(setting);
  }

  /** Refuses the first of these flags that is given. */
  refuseAny(names: readonly FlagName[], why: string): void {
    const [given] = names.flatMap((name) => this.given(name) ?? []);
    if (given !== undefined) throw new UsageError(`${given.from} ${why}`);
  }

  /** As `given`, else the flag's default. */
  get(name: FlagName): Setting {
    const flag: Flag = FLAGS[name];
    return this.given(name) ?? { from: `--${name}`, text: flag.default ?? '' };
  }

  /** Any retired flag brings that image's defaults, so that old and new pods share one election. */
  get retired(): boolean {
    return Object.keys(RETIRED_FLAGS).some((name) => this.flag(name) !== undefined);
  }
}
