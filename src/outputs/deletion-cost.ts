// `--protect-leader`: a ReplicaSet that scales down deletes the pods with the lowest deletion cost first.
import { type ElectionView, includes } from '../election/view.ts';
import type { Failure } from '../failure.ts';
import { objectOf, parseObject, textOf } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import { type Permission, roleRules } from '../kube/permissions.ts';
import type { PodRef } from '../locks/notes.ts';
import type { Log } from '../log.ts';
import { Pacer } from '../pacer.ts';

const COST = 'controller.kubernetes.io/pod-deletion-cost';
const HIGHEST_COST = String(2 ** 31 - 1);
/** Says which election raised the cost, and what the pod had before, so that a restarted sidecar can put it back. */
const MARK = 'leasehold.dev/protected';

export function protectionPermissions(namespace: string): Permission[] {
  return (['get', 'patch'] as const).map((verb) => ({
    namespace,
    group: '',
    resource: 'pods',
    verb,
    name: null,
  }));
}

export class DeletionCost {
  readonly #pod: PodRef;
  readonly #election: ElectionView;
  readonly #client: KubeClient;
  readonly #log: Log;
  readonly #pacer = new Pacer(() => this.#sync());
  #failing = false;

  constructor(pod: PodRef, election: ElectionView, client: KubeClient, log: Log) {
    this.#pod = pod;
    this.#election = election;
    this.#client = client;
    this.#log = log;
    election.subscribe((changes) => {
      if (includes(changes, 'began', 'ended', 'resume-settled')) void this.#pacer.now();
    });
  }

  async stop(): Promise<void> {
    await this.#pacer.now();
    this.#pacer.stop();
  }

  async #sync(): Promise<number | null> {
    const failure = await this.#update();
    // A conflict only means that the kubelet wrote in between.
    if (failure === 'conflict') return 0;
    if (failure !== null && !this.#failing) {
      const rule = roleRules(protectionPermissions(this.#pod.namespace)).join();
      const fix = failure.kind === 'forbidden' ? `: add the Role rule ${rule}` : '';
      this.#log.warn(
        `cannot update this pod's deletion cost, and will keep trying (${failure.message})${fix}`,
      );
    }
    this.#failing = failure !== null;
    return this.#failing ? this.#election.timings.retryPeriodMs : null;
  }

  async #update(): Promise<Failure | 'conflict' | null> {
    const { namespace, name, uid } = this.#pod;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const read = await this.#client.request({ verb: 'get', path });
    if (read.kind === 'failed') return read.status === 404 ? null : read.failure;
    const metadata = objectOf(read.body.metadata);
    const present = objectOf(metadata.annotations);
    const mark = parseObject(textOf(present[MARK]) ?? '');
    const { election } = this.#election.subject;
    const leading = this.#election.status().isLeader;
    if (metadata.uid !== uid || (leading ? mark !== null : mark?.election !== election)) return null;

    // A cost that somebody has set during the spell stays.
    const restored = present[COST] === HIGHEST_COST ? mark?.before : present[COST];
    const annotations = leading
      ? { [COST]: HIGHEST_COST, [MARK]: JSON.stringify({ election, before: textOf(present[COST]) }) }
      : { [COST]: textOf(restored), [MARK]: null };
    // The version keeps a patch that lands late from undoing a later one.
    const body = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
    const reply = await this.#client.request({ verb: 'patch', path: `${path}?fieldManager=leasehold`, body });
    if (reply.kind === 'ok') return null;
    return reply.status === 409 ? 'conflict' : reply.failure;
  }
}
