// `--leader-label`: a routing hint on the leader's pod. Nothing here can affect the election.
import { createHash } from 'node:crypto';
import { type ElectionView, includes } from '../election/view.ts';
import { type JsonObject, listOf, objectOf, textOf } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Failure } from '../failure.ts';
import { type Permission, roleRules } from '../kube/permissions.ts';
import type { Log } from '../log.ts';
import { Pacer } from '../pacer.ts';

export interface LabelTarget {
  readonly key: string;
  readonly value: string;
  readonly pod: string;
  readonly namespace: string;
}

const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
/** A patch can land late, on either side of a handover, so the leader looks again now and then. */
const RECHECK_LEASE_DURATIONS = 4;

export function labelPermissions(namespace: string): Permission[] {
  return (['list', 'patch'] as const).map((verb) => ({
    namespace,
    group: '',
    resource: 'pods',
    verb,
    name: null,
  }));
}

export class PodLabel {
  readonly #target: LabelTarget;
  readonly #election: ElectionView;
  readonly #client: KubeClient;
  readonly #log: Log;
  readonly #pods: string;
  /** The annotation that says which election set the label, since two may use the same one. */
  readonly #markKey: string;
  readonly #mark: string;
  readonly #pacer = new Pacer(() => this.#sync());
  /** An earlier process in this pod may have left it. */
  #mayBeSet = true;
  #failing = false;

  constructor(target: LabelTarget, election: ElectionView, client: KubeClient, log: Log) {
    this.#target = target;
    this.#election = election;
    this.#client = client;
    this.#log = log;
    this.#pods = `/api/v1/namespaces/${target.namespace}/pods`;
    this.#markKey = `leasehold.dev/label-${createHash('sha256').update(target.key).digest('hex').slice(0, 8)}`;
    this.#mark = `${election.subject.namespace}/${election.subject.election}`;

    election.subscribe((changes) => {
      if (includes(changes, 'began', 'draining', 'ended')) void this.#pacer.now();
    });
    void this.#pacer.now();
  }

  async stop(): Promise<void> {
    await this.#pacer.now();
    this.#pacer.stop();
  }

  #leading(): boolean {
    return this.#election.status().isLeader;
  }

  async #sync(): Promise<number | null> {
    const { retryPeriodMs, leaseDurationMs } = this.#election.timings;
    const leading = this.#leading();
    const failure = await (leading ? this.#take() : this.#clearOwn());
    if (failure !== null && !this.#failing) {
      const rules = roleRules(labelPermissions(this.#target.namespace)).join();
      const fix = failure.kind === 'forbidden' ? `: add the Role rule ${rules}` : '';
      this.#log.warn(`cannot update the leader label, and will keep trying (${failure.message})${fix}`);
    } else if (failure === null && this.#failing) {
      this.#log.info('the leader label is up to date again');
    }
    this.#failing = failure !== null;
    if (this.#failing) return retryPeriodMs;
    return leading ? RECHECK_LEASE_DURATIONS * leaseDurationMs : null;
  }

  async #list(selector: 'labelSelector' | 'fieldSelector', value: string): Promise<JsonObject[] | Failure> {
    const path = `${this.#pods}?${selector}=${encodeURIComponent(value)}`;
    const reply = await this.#client.request({ verb: 'list', path, accept: METADATA_ONLY });
    if (reply.kind === 'failed') return reply.failure;
    return listOf(reply.body.items).map((item) => objectOf(objectOf(item).metadata));
  }

  /** Another value under our key is the pod's own, perhaps part of its selector, and is never touched. */
  async #label(set: boolean): Promise<Failure | null> {
    const { key, value, pod } = this.#target;
    const found = await this.#list('fieldSelector', `metadata.name=${pod}`);
    if (!Array.isArray(found)) return found;
    const present = textOf(objectOf(found[0]?.labels)[key]);
    if (present !== null && present !== value) {
      const message = `pod ${pod} has ${key}=${present} already: give --leader-label a key of its own`;
      return set ? { kind: 'rejected', message } : null;
    }
    return (set ? this.#leading() : present !== null) ? this.#patch(pod, set) : null;
  }

  async #clearOwn(): Promise<Failure | null> {
    if (!this.#mayBeSet) return null;
    const failure = await this.#label(false);
    this.#mayBeSet = failure !== null;
    return failure;
  }

  async #take(): Promise<Failure | null> {
    const { key, value, pod } = this.#target;
    this.#mayBeSet = true;
    const found = await this.#list('labelSelector', `${key}=${value}`);
    if (!Array.isArray(found)) return found;

    const labelled = found.filter(({ annotations }) => objectOf(annotations)[this.#markKey] === this.#mark);
    for (const { name, resourceVersion } of labelled) {
      if (name === pod || !this.#leading()) continue;
      // The version keeps a patch that lands late from clearing the label of a later leader.
      const failure = await this.#patch(String(name), false, textOf(resourceVersion) ?? undefined);
      if (failure !== null) return failure;
    }
    return labelled.some(({ name }) => name === pod) ? null : this.#label(true);
  }

  async #patch(pod: string, set: boolean, resourceVersion?: string): Promise<Failure | null> {
    const metadata = {
      resourceVersion,
      labels: { [this.#target.key]: set ? this.#target.value : null },
      annotations: { [this.#markKey]: set ? this.#mark : null },
    };
    const path = `${this.#pods}/${encodeURIComponent(pod)}?fieldManager=leasehold`;
    const reply = await this.#client.request({ verb: 'patch', path, body: { metadata } });
    // A pod that is gone has no label.
    return reply.kind === 'ok' || (reply.status === 404 && !set) ? null : reply.failure;
  }
}
