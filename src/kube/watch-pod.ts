// Follows one pod by name: a list, then watches that go on from its version.
import { type Failure, failureKindOf } from '../failure.ts';
import { type JsonObject, listOf, objectOf, textOf } from '../json.ts';
import type { KubeClient } from './client.ts';
import type { Permission } from './permissions.ts';

export interface PodWatcher {
  /** `pod` is null if there is none. A deletion comes as the pod's last state, and then as null. */
  seen(pod: JsonObject | null): void;
  /** Called once for a run of failures. `seen` is called again when it is over. */
  failing(failure: Failure): void;
}

/** A watch that lasts this long has worked. */
const SETTLE_MS = 1000;
/** One failure is routine: a connection drops, or the history of a watch is gone. */
const FAILURES_TO_REPORT = 2;
const MAX_RETRY_MS = { forbidden: 60_000, other: 5000 };

export function podWatchPermissions(namespace: string): Permission[] {
  const verbs = ['get', 'list', 'watch'] as const;
  return verbs.map((verb) => ({ namespace, group: '', resource: 'pods', verb, name: null }));
}

export class PodWatch {
  readonly #client: KubeClient;
  readonly #path: string;
  readonly #watcher: PodWatcher;
  #pod: JsonObject | null = null;
  #version = '';
  #failures = 0;
  #timer: NodeJS.Timeout | undefined;
  #stopWatch = (): void => {};
  #stopped = false;

  constructor(
    client: KubeClient,
    { namespace, name }: { namespace: string; name: string },
    watcher: PodWatcher,
  ) {
    this.#client = client;
    this.#watcher = watcher;
    const selector = encodeURIComponent(`metadata.name=${name}`);
    this.#path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods?fieldSelector=${selector}`;
    void this.#list();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.#stopWatch();
  }

  async #list(): Promise<void> {
    const reply = await this.#client.request({ verb: 'list', path: this.#path });
    if (this.#stopped) return;
    if (reply.kind === 'failed') return this.#retry(reply.failure);
    this.#version = textOf(objectOf(reply.body.metadata).resourceVersion) ?? '';
    this.#watch();
    this.#see(listOf(reply.body.items).map(objectOf)[0] ?? null);
  }

  #watch(): void {
    let settled = false;
    this.#timer = setTimeout(() => {
      settled = true;
      const wasReported = this.#failures >= FAILURES_TO_REPORT;
      this.#failures = 0;
      if (wasReported) this.#see(this.#pod);
    }, SETTLE_MS);
    const ended = (failure: Failure | null): void => {
      clearTimeout(this.#timer);
      if (failure === null && settled) this.#watch();
      else this.#retry(failure ?? { kind: 'server', message: 'the watch ends as soon as it has begun' });
    };
    const path = `${this.#path}&watch=true&allowWatchBookmarks=true&resourceVersion=${encodeURIComponent(this.#version)}`;
    this.#stopWatch = this.#client.watch(path, {
      ended,
      event: (event) => {
        const object = objectOf(event.object);
        if (event.type === 'ERROR') {
          this.#stopWatch();
          return ended({
            kind: failureKindOf(Number(object.code)),
            message: textOf(object.message) ?? 'an error',
          });
        }
        this.#version = textOf(objectOf(object.metadata).resourceVersion) ?? this.#version;
        if (event.type !== 'BOOKMARK') this.#see(object);
        if (event.type === 'DELETED') this.#see(null);
      },
    });
  }

  /** A list that works beside a watch that does not would otherwise end the run of failures each time. */
  #see(pod: JsonObject | null): void {
    this.#pod = pod;
    if (!this.#stopped && this.#failures < FAILURES_TO_REPORT) this.#watcher.seen(pod);
  }

  #retry(failure: Failure): void {
    const capMs = MAX_RETRY_MS[failure.kind === 'forbidden' ? 'forbidden' : 'other'];
    const delayMs = Math.min(capMs, 50 * 2 ** this.#failures) * (1 - Math.random() / 4);
    this.#timer = setTimeout(() => void this.#list(), delayMs);
    if (++this.#failures === FAILURES_TO_REPORT) this.#watcher.failing(failure);
  }
}
