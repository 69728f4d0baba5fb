// Many candidates in one process: the real elector and lock, each on connections of its own, or the peer's goroutines.
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { Elector, requestTimeoutMs } from '../src/election/elector.ts';
import { KubeClient } from '../src/kube/client.ts';
import { Credentials } from '../src/kube/credentials.ts';
import { failed } from '../src/failure.ts';
import { loadKubeconfig } from '../src/kube/kubeconfig.ts';
import { KubeLock } from '../src/locks/kube-lock.ts';
import type { Lock } from '../src/locks/lock.ts';
import { type LockKind, sleep, toArgs, uniqueName, until } from '../test/harness/index.ts';
import { PEER } from './peer.ts';
import {
  DEADLINE_MS,
  inParallel,
  LEASE_MS,
  PEER_LONGEST_POLL_MS,
  PEER_MEAN_POLL_MS,
  queued,
  randomMs,
  RETRY_MS,
  type Stage,
} from './stage.ts';

const TIMINGS = {
  leaseDurationMs: LEASE_MS,
  renewDeadlineMs: DEADLINE_MS,
  retryPeriodMs: RETRY_MS,
  newLockWaitMs: LEASE_MS,
  drainTimeoutMs: LEASE_MS,
};
const PATIENCE = { timeoutMs: 60_000 };
const SEVERED = Promise.resolve(failed('unreachable', 'this candidate is dead'));

export interface Shape {
  elections: number;
  candidates: number;
}

export interface Crowd {
  /** How many spells have begun. */
  readonly spells: number;
  /** Has the leader of the only election release, and replaces it. Gives the milliseconds until the next spell. */
  release(): Promise<number>;
  end(): unknown;
}

interface Habits {
  kind: LockKind;
  /** False keeps the writes that take the place of next in line from the server. */
  linesUp: boolean;
}

class Candidate {
  readonly elector: Elector;
  /** The id under which it has tried to line up. */
  #id: string | undefined;
  #dead = false;
  #stopWatch = () => {};
  readonly #client: KubeClient;

  constructor(stage: Stage, credentials: Credentials, election: string, { kind, linesUp }: Habits) {
    const subject = { election, namespace: stage.namespace, identity: uniqueName('pod'), address: null };
    this.#client = new KubeClient(credentials, { timeoutMs: requestTimeoutMs(TIMINGS) });
    const real = new KubeLock(this.#client, kind, subject);
    const lock: Lock = {
      read: () => (this.#dead ? SEVERED : real.read()),
      create: (stamp) => (this.#dead ? SEVERED : real.create(stamp)),
      watch: (watcher) => (this.#dead ? () => {} : (this.#stopWatch = real.watch(watcher))),
      swap: async (base, change) => {
        if (this.#dead) return SEVERED;
        this.#id = change.next ?? this.#id;
        return change.record === undefined && !linesUp ? base : real.swap(base, change);
      },
    };
    this.elector = new Elector({
      subject,
      timings: TIMINGS,
      openLock: () => lock,
      onListenerError: console.error,
    });
    this.elector.command({ type: 'locks', names: [kind], lockError: null });
  }

  get inLine(): boolean {
    return this.elector.locks().some(({ view }) => view?.kind === 'stored' && view.next === this.#id);
  }

  /** As after SIGKILL, the API server hears no more of it. */
  kill(): void {
    if (this.#dead) return;
    this.#dead = true;
    this.#stopWatch();
    this.#client.close();
    void this.elector.stop(0);
  }
}

/** Creates the locks `NAME-0`, `NAME-1` and so on, and returns NAME. */
async function seed(stage: Stage, { elections }: Shape, kind: LockKind): Promise<string> {
  const name = uniqueName('crowd');
  await inParallel(elections, (index) => queued(() => stage.election(`${name}-${index}`, kind)));
  return name;
}

/** Resolves with the milliseconds from `cause` to the next such event. */
async function timeTo(emitter: EventEmitter, event: string, cause: () => void): Promise<number> {
  const happened = once(emitter, event, { signal: AbortSignal.timeout(4 * LEASE_MS) });
  const since = performance.now();
  cause();
  await happened;
  return performance.now() - since;
}

export class OurCrowd implements Crowd {
  spells = 0;
  readonly #members = new Set<Candidate>();
  readonly #news = new EventEmitter();
  readonly #credentials: Credentials;

  static async start(stage: Stage, shape: Shape, habits: Habits): Promise<OurCrowd> {
    const crowd = new OurCrowd(stage, shape, habits, await seed(stage, shape, habits.kind));
    stage.scope.defer(() => crowd.end());
    await inParallel(shape.elections * shape.candidates, async (index) => {
      await sleep(randomMs(PEER_MEAN_POLL_MS));
      // In turn: a thousand TLS handshakes at once on one thread would time out, and be tried again at once.
      await queued(() => crowd.#join(index % shape.elections));
    });
    await crowd.settled();
    return crowd;
  }

  private constructor(
    private readonly stage: Stage,
    private readonly shape: Shape,
    private readonly habits: Habits,
    private readonly name: string,
  ) {
    this.#credentials = new Credentials(loadKubeconfig([stage.kubeconfig], undefined));
  }

  /** Waits until every election has a leader that the others know of, and a follower in line. */
  async settled(): Promise<void> {
    const ready = () => {
      const members = [...this.#members];
      const lost = members.filter(({ elector }) => elector.status().holder === null).length;
      const inLine = members.filter((member) => member.inLine).length;
      if (lost === 0 && inLine === (this.habits.linesUp ? this.shape.elections : 0)) return true;
      throw new Error(`${lost} candidates know of no leader, and ${inLine} are in line`);
    };
    await until(ready, 'the crowd to settle', PATIENCE);
  }

  async release(): Promise<number> {
    const leader = this.#find(({ elector }) => elector.status().isLeader);
    let stopped = Promise.resolve();
    const ms = await timeTo(this.#news, 'spell', () => (stopped = leader.elector.stop(0)));
    await stopped;
    await this.#replace(leader);
    await this.settled();
    return ms;
  }

  /** Its name stays on the lock. */
  killNextInLine(): Promise<void> {
    return this.#replace(this.#find(({ inLine }) => inLine));
  }

  end(): void {
    for (const member of this.#members) member.kill();
  }

  #find(test: (member: Candidate) => boolean): Candidate {
    const found = [...this.#members].find(test);
    if (!found) throw new Error(`No candidate passes ${String(test)}`);
    return found;
  }

  #replace(member: Candidate): Promise<void> {
    member.kill();
    this.#members.delete(member);
    return this.#join(0);
  }

  async #join(election: number): Promise<void> {
    this.stage.assertOpen();
    const member = new Candidate(this.stage, this.#credentials, `${this.name}-${election}`, this.habits);
    member.elector.subscribe((changes) => {
      if (!changes.some(({ type }) => type === 'began')) return;
      this.spells++;
      this.#news.emit('spell');
    });
    this.#members.add(member);
    await until(() => member.elector.status().holder, 'a candidate to know its leader', { everyMs: 1 });
  }
}

export async function startPeerCrowd(stage: Stage, shape: Shape): Promise<Crowd> {
  const election = await seed(stage, shape, 'leases');
  const proc = stage.spawn(PEER, toArgs({ election, kubeconfig: stage.kubeconfig, ...shape }));
  const lines = createInterface({ input: proc.child.stdout });
  const crowd = {
    spells: 0,
    release: () => timeTo(lines, 'line', () => proc.signal('SIGUSR1')),
    end: () => proc.kill(),
  };
  lines.on('line', () => crowd.spells++);
  await sleep(PEER_LONGEST_POLL_MS);
  await proc.until(() => crowd.spells >= shape.elections, 'a leader in every election', PATIENCE);
  return crowd;
}
