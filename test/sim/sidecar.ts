// Drives the real state machine on a simulated host, and plays the app that reads its gate.
import { msLeft } from '../../src/clock.ts';
import { type Summary, summaryOf } from '../../src/election/machine/summary.ts';
import { validForMs } from '../../src/election/status.ts';
import { initialState, step } from '../../src/election/machine/step.ts';
import type { Candidate, Effect, Event } from '../../src/election/machine/types.ts';
import type { Change, LockName, ReadOutcome, WriteOutcome } from '../../src/locks/lock.ts';
import type { Host, Process } from './host.ts';
import { Violation } from './referee.ts';
import { asVersion1Reads, asVersion1Writes } from './version-1.ts';

const MAX_STEPS = 50_000;

export class SimulatedSidecar implements Process {
  alive = true;
  state = initialState();
  readonly me: Candidate;
  readonly id: string;
  readonly podUid?: string;
  /** The locks that it has been told to hold. */
  locks: readonly LockName[];
  readonly #host: Host;
  readonly #onExit: () => void;
  readonly #watches = new Map<LockName, () => void>();
  #stopPodWatch = () => {};
  #summary: Summary;
  #timerAt = Infinity;
  #gateStuck = false;
  #firstDeadline = Infinity;
  #openToken: bigint | null = null;
  #heldToken: bigint | null = null;

  constructor(host: Host, onExit: () => void, listen?: string) {
    const { member } = host;
    this.#host = host;
    this.#onExit = onExit;
    this.me = { ...member, id: `${member.name}${++host.starts}`, address: null, jitter: host.random.next() };
    this.locks = member.locks;
    this.#summary = summaryOf(this.me, this.state, 0);
    this.id = this.me.id;
    const { pod } = host;
    if (pod !== null) {
      this.podUid = pod.ref.uid;
      pod.processes.push(this);
      this.dispatch({ type: 'in-pod', settings: { ...pod.settings, ...(listen && { listen }) } });
      host.world.pods.watch(host, this, pod.ref.name, (news) => {
        if (this.state.pod?.news === 'gone') return;
        const ours = news !== 'failing' && news?.uid === this.podUid;
        this.dispatch({ type: 'own-pod', news: news === 'failing' ? 'unknown' : ours ? news! : 'gone' });
      });
    }
    this.dispatch({ type: 'locks', names: member.locks, lockError: null });
  }

  leads() {
    return this.#openToken !== null;
  }

  terminate(waiveDelay: boolean) {
    this.#handOver({ type: 'stop', delayMs: waiveDelay ? 0 : null }, waiveDelay);
  }

  stepDown(waiveDelay: boolean, cooldownMs: number) {
    this.#handOver({ type: 'step-down', delayMs: waiveDelay ? 0 : null, cooldownMs }, waiveDelay);
  }

  findLegacyLock() {
    if (this.locks.includes('configmaps')) return;
    this.dispatch({ type: 'locks', names: ['configmaps', ...this.locks], lockError: null });
  }

  /** As when `auto` finds two legacy locks. */
  obstruct(lockError: string | null) {
    this.dispatch({ type: 'locks', names: this.locks, lockError });
  }

  hold(forMs: number) {
    this.sample();
    const token = this.#openToken;
    if (token === null || this.#heldToken !== null) return;
    this.#heldToken = token;
    this.dispatch({ type: 'hold', token, change: 1 });
    this.#host.later(this, forMs, () => {
      this.#heldToken = null;
      this.#host.world.referee.waive(this, 'hold');
      this.dispatch({ type: 'hold', token, change: -1 });
    });
  }

  sample() {
    if (this.#read() === 'lapsed') this.dispatch({ type: 'tick' });
  }

  dispatch(event: Event) {
    const host = this.#host;
    const { timeline, referee } = host.world;
    if (++host.world.steps > MAX_STEPS)
      throw new Violation('busy loop', `${this.me.id} does not come to rest`);
    // An app may have read the gate in the instant before.
    this.#read();
    if (event.type === 'locks') this.locks = event.names;
    const now = host.now();
    const { state, effects, wakeAt } = step(this.me, this.state, event, now);
    const before = this.#summary;
    this.state = state;
    this.#summary = summaryOf(this.me, state, now.mono);
    const { state: name, token, deadline } = this.#summary;
    if (timeline.lines && (name !== before.state || token !== before.token)) {
      timeline.say(
        this.me.id,
        name === 'leader' ? `LEADER with token ${token}` : `${name}: ${this.#summary.reason}`,
      );
    }
    if (name === 'leader' && deadline?.mono !== before.deadline?.mono) referee.lastLedAt = timeline.now;
    this.#read();
    for (const effect of effects) this.#run(effect);

    if (state.finished) {
      timeline.say(this.me.id, 'exits');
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

  #handOver(event: Event, waiveDelay: boolean) {
    this.sample();
    const waived = waiveDelay && this.state.spell !== null;
    this.dispatch(event);
    // A file that cannot be removed goes on promising, whatever the app has asked for.
    if (waived && !this.#gateStuck) this.#host.world.referee.waive(this, 'gate');
  }

  /** Tells the referee what the outputs would say now. */
  #read(): 'lapsed' | null {
    const summary = this.#summary;
    const { token, deadline, heldUntil } = summary;
    if (token === null || deadline === null || heldUntil === null) return (this.#openToken = null);
    const { member, world } = this.#host;
    const now = this.#host.now();
    if (token === this.#heldToken && msLeft(heldUntil, now) > 0) {
      world.referee.promise(this, 'hold', this.locks, msLeft(heldUntil, now) / member.clockRate);
    }
    const leftMs = validForMs(summary, now);
    if (leftMs === 0) {
      this.#openToken = null;
      return summary.state === 'leader' ? 'lapsed' : null;
    }
    if (token !== this.#openToken) {
      world.referee.opened(this, this.locks, token);
      this.#firstDeadline = deadline.mono;
    }
    world.referee.promise(this, 'gate', this.locks, leftMs / member.clockRate);
    if (now.mono > this.#firstDeadline) world.referee.lastSteadyAt = world.timeline.now;
    this.#openToken = token;
    return null;
  }

  #run(effect: Effect) {
    const host = this.#host;
    const { storage } = host.world;
    const { id } = this.me;
    switch (effect.type) {
      case 'read':
        return this.#request(effect, () => storage.read(effect.lock));
      case 'create':
        return this.#request(effect, () =>
          storage.create(id, effect.lock, this.#writes({ stamp: effect.stamp })),
        );
      case 'swap':
        return this.#request(effect, () => this.#swap(effect));
      case 'watch-pod': {
        const { pod } = effect;
        this.#stopPodWatch();
        if (pod === null) return;
        this.#stopPodWatch = host.world.pods.watch(host, this, pod.name, (news) =>
          this.dispatch({ type: 'holder-pod', uid: pod.uid, report: news === 'failing' ? null : news }),
        );
        return;
      }
      case 'watch': {
        const { lock } = effect;
        this.#watches.get(lock)?.();
        const stop = host.watch(this, lock, {
          changed: (snapshot) => this.dispatch({ type: 'watched', lock, snapshot: this.#reads(snapshot) }),
          ended: (failure) => this.dispatch({ type: 'watch-ended', lock, failure }),
        });
        return void this.#watches.set(lock, stop);
      }
      case 'shut-gates': {
        this.#gateStuck = host.suffers('stick-gate') > 0;
        const all = !this.#gateStuck;
        return host.later(this, 0.2, () => this.dispatch({ type: 'gates-shut', token: effect.token, all }));
      }
      case 'spell-ended':
        return;
      case 'notice':
        if (effect.notice.kind === 'winding-down' && effect.notice.reason !== 'transfer')
          host.world.referee.ownMoves++;
        return host.world.timeline.say(id, `notes: ${effect.notice.kind}`);
    }
  }

  #swap({ lock, base, change }: Extract<Effect, { type: 'swap' }>) {
    const { storage } = this.#host.world;
    const present = storage.read(lock);
    // The whole object goes back, with all that an older sidecar does not understand.
    const whole = present.kind === 'stored' && present.version === base.version ? present : base;
    const outcome = storage.swap(this.id, lock, whole, this.#writes(change));
    const claimed =
      outcome.kind === 'stored' &&
      change.record?.holder &&
      base.record?.holder &&
      base.record.holder !== change.record.holder;
    if (claimed && base.frozen !== null && this.locks.length === 1) {
      throw new Violation('frozen', `${this.id} claims a lock that is frozen`);
    }
    return outcome;
  }

  #writes(change: Change) {
    return this.#host.member.kind === 'old-sidecar' ? asVersion1Writes(change) : change;
  }

  #reads<T extends { kind: string }>(outcome: T) {
    return this.#host.member.kind === 'old-sidecar' ? asVersion1Reads(outcome) : outcome;
  }

  #request(
    { type, timeoutMs }: { type: string; timeoutMs: number },
    serve: () => ReadOutcome | WriteOutcome,
  ) {
    this.#host.request(this, type !== 'read', timeoutMs, serve, (outcome) =>
      this.dispatch({ type: 'reply', outcome: this.#reads(outcome) }),
    );
  }
}
