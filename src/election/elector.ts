// The driver: gives the state machine a clock and its locks, and tells the outputs.
import { randomUUID } from 'node:crypto';
import { type Clock, type Instant, type MonoMs, systemClock, type WallMs } from '../clock.ts';
import type { Lock, LockName } from '../locks/lock.ts';
import { changesBetween, Subscribers } from './changes.ts';
import { openHold } from './hold.ts';
import { LockIo } from './lock-io.ts';
import { Loop } from './loop.ts';
import { initialState, step } from './machine/step.ts';
import { type Summary, summaryOf } from './machine/summary.ts';
import type { Candidate, Effect, Event, State, Timings } from './machine/types.ts';
import { heldAt, type Status, statusAt, type Subject, validForMs } from './status.ts';
import type { Command, Details, Election, ElectionChange, Hold, KnownLock } from './view.ts';

export interface ElectorOptions {
  readonly subject: Subject;
  readonly timings: Timings;
  readonly rank?: Pick<Candidate, 'priority' | 'preemptAfterMs'>;
  readonly openLock: (name: LockName) => Lock;
  readonly onListenerError: (error: unknown) => void;
  readonly clock?: Clock;
}

export { requestTimeoutMs } from './machine/turn.ts';

export class Elector implements Election {
  readonly subject: Subject;
  readonly timings: Timings;
  readonly sharding = null;
  readonly #clock: Clock;
  readonly #me: Candidate;
  readonly #loop: Loop<Event>;
  readonly #io: LockIo;
  readonly #subscribers: Subscribers;
  readonly #outerGates: (() => Promise<boolean>)[] = [];
  #state: State = initialState();
  #summary: Summary;

  constructor({ subject, timings, rank, openLock, onListenerError, clock = systemClock }: ElectorOptions) {
    this.subject = subject;
    this.timings = timings;
    this.#clock = clock;
    const { identity, address } = subject;
    this.#me = { ...timings, ...rank, identity, address, id: randomUUID(), jitter: Math.random() };
    this.#loop = new Loop((event, now) => this.#turn(event, now), clock, timings.leaseDurationMs);
    this.#io = new LockIo(openLock, this.#loop, clock);
    this.#subscribers = new Subscribers(onListenerError);
    this.#summary = summaryOf(this.#me, this.#state, clock().mono);
    this.#loop.dispatch({ type: 'tick' });
  }

  get lastContactAt(): WallMs | null {
    return this.#io.lastContactAt;
  }

  status(): Status {
    const now = this.#clock();
    return statusAt(this.subject, this.#summaryAt(now), now);
  }

  shards(): null {
    return null;
  }

  details(): Details {
    return { ...this.#summary, id: this.#me.id };
  }

  locks(): readonly KnownLock[] {
    return this.#state.locks.map(({ name, view }) => ({ name, view }));
  }

  subscribe(listener: (changes: readonly ElectionChange[]) => void): () => void {
    return this.#subscribers.add(listener);
  }

  addGate(shut: () => Promise<boolean>): void {
    this.#outerGates.push(shut);
  }

  command(command: Command): void {
    this.#loop.dispatch(command);
  }

  hold(): Hold | null {
    const now = this.#clock();
    const summary = this.#summaryAt(now);
    const { token } = summary;
    if (token === null || validForMs(summary, now) === 0) return null;
    return openHold(
      (change) => this.#loop.dispatch({ type: 'hold', token, change }),
      () => (this.#summary.token === token ? heldAt(this.#summary, this.#clock()) : null),
    );
  }

  stop(delayMs: number | null): Promise<void> {
    this.#loop.dispatch({ type: 'stop', delayMs });
    return this.#loop.finished;
  }

  isTurning(): boolean {
    return this.#loop.isTurning();
  }

  /** A lapse is taken in at once, so that no clock step can undo it (rule 1). */
  #summaryAt(now: Instant): Summary {
    if (this.#summary.state === 'leader' && validForMs(this.#summary, now) === 0) {
      this.#loop.dispatch({ type: 'tick' });
    }
    return this.#summary;
  }

  #turn(event: Event, now: Instant): MonoMs | 'finished' {
    const { state, effects, wakeAt } = step(this.#me, this.#state, event, now);
    const before = this.#summary;
    // Gates shut before any effect runs, and listeners hear of it after the requests are on their way.
    this.#state = state;
    this.#summary = summaryOf(this.#me, state, now.mono);
    const reported = effects.flatMap((effect) => this.#run(effect) ?? []);
    this.#subscribers.tell([...reported, ...changesBetween(before, this.#summary)]);
    if (!state.finished) return wakeAt;
    this.#io.stopWatches();
    return 'finished';
  }

  /** Returns the change, if the effect is one to pass on. */
  #run(effect: Effect): ElectionChange | void {
    switch (effect.type) {
      case 'read':
      case 'create':
      case 'swap':
      case 'watch':
        return this.#io.run(effect);
      case 'shut-gates':
        void Promise.all(this.#outerGates.map((shut) => shut())).then((shut) =>
          this.#loop.dispatch({ type: 'gates-shut', token: effect.token, all: shut.every(Boolean) }),
        );
        return;
      case 'watch-pod':
        return { type: 'pods-wanted', pods: effect.pod === null ? [] : [effect.pod] };
      case 'spell-ended':
        return { type: 'ended', token: effect.token, cause: effect.cause };
      case 'notice':
        return effect;
    }
  }
}
