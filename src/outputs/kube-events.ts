// Kubernetes Events, as client-go writes them. Best effort: one attempt each.
import type { CoreV1Event } from '@kubernetes/client-node';
import type { ElectionChange, ElectionView } from '../election/view.ts';
import type { KubeClient } from '../kube/client.ts';
import { isKubeLock, RESOURCES } from '../locks/kinds.ts';
import type { Log } from '../log.ts';
import { Pacer } from '../pacer.ts';
import { formatRanges } from '../ranges.ts';

const MAX_BACKLOG = 16;
/** An Event mostly needs a new connection, whose handshake should not come between a release and the next claim. */
const SEND_AFTER_MS = 200;

/** client-node types times as dates, and JSON wants them as text. */
type EventBody = Omit<CoreV1Event, 'firstTimestamp' | 'lastTimestamp'> &
  Record<'firstTimestamp' | 'lastTimestamp', string>;

/** The Event's reason, and what follows the identity in its message. */
function newsOf(change: ElectionChange, election: ElectionView): [reason: string, what: string] | null {
  if (change.type === 'began' && change.shards)
    return ['ShardsTaken', `took the shards ${formatRanges(change.shards)}`];
  if (change.type === 'ended' && change.shards)
    return ['ShardsGivenUp', `gave up the shards ${formatRanges(change.shards)} (${change.cause})`];
  if (change.type === 'began') return ['LeaderElection', 'became leader'];
  if (change.type === 'ended') return ['LeaderElection', 'stopped leading'];
  // Every sidecar sees a freeze, and one Event is enough.
  if (change.type === 'frozen' && election.status().isLeader)
    return ['ElectionFrozen', 'leads, and the election is frozen'];
  if (change.type === 'unfrozen' && election.status().isLeader)
    return ['ElectionUnfrozen', 'leads, and the election is no longer frozen'];
  if (change.type !== 'notice') return null;
  const { notice } = change;
  if (notice.kind === 'winding-down')
    return ['LeaderMoving', `is moving the lead to ${notice.to} (${notice.reason})`];
  return notice.kind === 'move-called-off'
    ? ['LeaderMoveCalledOff', `called off the move to ${notice.to}`]
    : null;
}

export class KubeEvents {
  readonly #election: ElectionView;
  readonly #client: KubeClient;
  readonly #log: Log;
  readonly #backlog: EventBody[] = [];
  readonly #pacer = new Pacer(() => this.#send());

  constructor(election: ElectionView, client: KubeClient, log: Log) {
    this.#election = election;
    this.#client = client;
    this.#log = log;
    election.subscribe((changes) => {
      for (const change of changes) {
        const news = newsOf(change, election);
        if (news !== null) this.#record(...news);
      }
    });
  }

  async stop(): Promise<void> {
    await this.#pacer.now();
    this.#pacer.stop();
  }

  #record(reason: string, what: string): void {
    const { election, namespace, identity } = this.#election.subject;
    const time = new Date(Date.now()).toISOString().replace(/\.\d+Z$/, 'Z');
    for (const { name, view } of this.#election.locks()) {
      if (!isKubeLock(name) || view?.kind !== 'stored' || this.#backlog.length >= MAX_BACKLOG) continue;
      const { apiVersion, kind } = RESOURCES[name];
      this.#backlog.push({
        apiVersion: 'v1',
        kind: 'Event',
        metadata: { generateName: `${election.slice(0, 50).replace(/[.-]+$/, '')}-` },
        involvedObject: { apiVersion, kind, namespace, name: election, uid: view.uid },
        reason,
        message: `${identity} ${what}`,
        type: 'Normal',
        source: { component: 'leasehold' },
        reportingComponent: 'leasehold',
        count: 1,
        firstTimestamp: time,
        lastTimestamp: time,
      });
    }
    this.#pacer.nudge(SEND_AFTER_MS);
  }

  async #send(): Promise<null> {
    const path = `/api/v1/namespaces/${this.#election.subject.namespace}/events?fieldManager=leasehold`;
    for (let body = this.#backlog.shift(); body !== undefined; body = this.#backlog.shift()) {
      const reply = await this.#client.request({ verb: 'create', path, body });
      if (reply.kind === 'failed') this.#log.debug(`cannot record an Event: ${reply.failure.message}`);
    }
    return null;
  }
}
