// What it takes to run either state machine on a simulated host: timers, requests, watches and a pod.
import type { Instant } from '../../src/clock.ts';
import type { Effect, Event } from '../../src/election/machine/events.ts';
import type { Candidacy, Candidate } from '../../src/election/machine/types.ts';
import type { LockName, ReadOutcome, Snapshot, WriteOutcome } from '../../src/locks/lock.ts';
import type { PodRef } from '../../src/locks/notes.ts';
import type { Host, Process } from './host.ts';
import { Violation } from './referee.ts';

const MAX_STEPS = 50_000;

export type CommonEvent = Exclude<Event, { type: 'hold' | 'gates-shut' }>;

export abstract class SimulatedDriver<OwnEvent> implements Process {
  alive = true;
  abstract state: Candidacy & { finished: boolean };
  readonly me: Candidate;
  readonly id: string;
  readonly podUid?: string;
  protected readonly host: Host;
  protected gateStuck = false;
  readonly #onExit: () => void;
  readonly #watches = new Map<string, () => void>();
  readonly #podWatches = new Map<string, () => void>();
  #timerAt = Infinity;

  constructor(host: Host, onExit: () => void) {
    this.host = host;
    this.#onExit = onExit;
    this.id = `${host.member.name}${++host.starts}`;
    this.me = { ...host.member, id: this.id, address: null, jitter: host.random.next() };
    this.podUid = host.pod?.ref.uid;
  }

  abstract leads(): boolean;
  abstract hold(forMs: number): void;
  /** The version of this lock that it has last seen. */
  abstract seen(lock: LockName): bigint | null | undefined;
  /** Tells the referee what the outputs would say now, and whether a lapse has yet to be taken in. */
  protected abstract readGates(): boolean;
  protected abstract hasSpell(): boolean;
  /** Takes the step and runs its effects. Returns when the next is due. */
  protected abstract take(event: CommonEvent | OwnEvent, now: Instant): number;

  begin(listen?: string): this {
    const { host } = this;
    const { pod } = host;
    if (pod !== null) {
      pod.processes.push(this);
      this.dispatch({ type: 'in-pod', settings: { ...pod.settings, ...(listen && { listen }) } });
      host.world.pods.watch(host, this, pod.ref.name, (news) => {
        if (this.state.pod?.news === 'gone') return;
        const ours = news !== 'failing' && news?.uid === this.podUid;
        this.dispatch({ type: 'own-pod', news: news === 'failing' ? 'unknown' : ours ? news! : 'gone' });
      });
    }
    this.dispatch({ type: 'locks', names: host.member.locks, lockError: null });
    return this;
  }

  terminate(waiveDelay: boolean) {
    this.#handOver({ type: 'stop', delayMs: waiveDelay ? 0 : null }, waiveDelay);
  }

  stepDown(waiveDelay: boolean, cooldownMs: number) {
    this.#handOver({ type: 'step-down', delayMs: waiveDelay ? 0 : null, cooldownMs }, waiveDelay);
  }

  sample() {
    if (this.readGates()) this.dispatch({ type: 'tick' });
  }

  dispatch(event: CommonEvent | OwnEvent) {
    const { host } = this;
    if (++host.world.steps > MAX_STEPS) throw new Violation('busy loop', `${this.id} does not come to rest`);
    const now = host.now();
    const wakeAt = this.take(event, now);
    if (this.state.finished) {
      host.world.timeline.say(this.id, 'exits');
      this.alive = false;
      this.#onExit();
    } else if (wakeAt < this.#timerAt) {
      // A tick that comes early does no harm, so an earlier timer is left to run.
      this.#timerAt = wakeAt;
      host.timer(this, wakeAt - now.mono, () => {
        if (this.#timerAt !== wakeAt) return;
        this.#timerAt = Infinity;
        this.dispatch({ type: 'tick' });
      });
    }
  }

  /** What this kind of sidecar makes of what is stored. */
  protected reads<T extends Snapshot | ReadOutcome | WriteOutcome>(outcome: T): T {
    return outcome;
  }

  protected request(
    { type, timeoutMs }: { type: string; timeoutMs: number },
    serve: () => ReadOutcome | WriteOutcome,
  ) {
    this.host.request(this, type !== 'read', timeoutMs, serve, (outcome) =>
      this.dispatch({ type: 'reply', outcome: this.reads(outcome) }),
    );
  }

  protected runCommon(effect: Extract<Effect, { type: 'read' | 'create' | 'watch' | 'notice' }>) {
    const { storage, timeline } = this.host.world;
    if (effect.type === 'notice') return timeline.say(this.id, `notes: ${effect.notice.kind}`);
    const { lock } = effect;
    if (effect.type === 'read') return this.request(effect, () => storage.read(lock));
    if (effect.type === 'create')
      return this.request(effect, () => storage.create(this.id, lock, { stamp: effect.stamp }));
    this.#watches.get(lock)?.();
    const stop = this.host.watch(this, lock, {
      changed: (snapshot) => this.dispatch({ type: 'watched', lock, snapshot: this.reads(snapshot) }),
      ended: (failure) => this.dispatch({ type: 'watch-ended', lock, failure }),
    });
    this.#watches.set(lock, stop);
  }

  protected watchPods(pods: readonly PodRef[]) {
    for (const [uid, stop] of this.#podWatches) {
      if (pods.some((pod) => pod.uid === uid)) continue;
      stop();
      this.#podWatches.delete(uid);
    }
    for (const { uid, name } of pods.filter((pod) => !this.#podWatches.has(pod.uid))) {
      const stop = this.host.world.pods.watch(this.host, this, name, (news) =>
        this.dispatch({ type: 'holder-pod', uid, report: news === 'failing' ? null : news }),
      );
      this.#podWatches.set(uid, stop);
    }
  }

  /** `done` is told whether every gate has shut. */
  protected shutGates(done: (all: boolean) => void) {
    const all = this.host.suffers('stick-gate') === 0;
    this.gateStuck = !all;
    this.host.later(this, 0.2, () => done(all));
  }

  #handOver(event: CommonEvent, waiveDelay: boolean) {
    this.sample();
    const waived = waiveDelay && this.hasSpell();
    this.dispatch(event);
    // A file that cannot be removed goes on promising, whatever the app has asked for.
    if (waived && !this.gateStuck) this.waive();
  }

  protected waive() {
    this.host.world.referee.waive(this, 'gate');
  }
}
