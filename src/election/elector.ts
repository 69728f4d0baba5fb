// The driver: gives the state machine a clock and its locks, and tells the outputs.
import { randomUUID } from 'node:crypto';
import type { Instant } from '../clock.ts';
import type { Lock } from '../locks/lock.ts';
import { changesBetween } from './changes.ts';
import { Driver, type DriverOptions, type Outcome } from './driver.ts';
import { openHold } from './hold.ts';
import { initialState, step } from './machine/step.ts';
import { type Summary, summaryOf } from './machine/summary.ts';
import type { Effect, Event } from './machine/events.ts';
import type { Candidate, State } from './machine/types.ts';
import { heldAt, type Status, statusAt, validForMs } from './status.ts';
import type { Details, Election, ElectionChange, Hold, KnownLock } from './view.ts';

export interface ElectorOptions extends DriverOptions<Lock> {
  readonly rank?: Pick<Candidate, 'priority' | 'preemptAfterMs'>;
}

export { requestTimeoutMs } from './machine/turn.ts';

export class Elector extends Driver<Event, Lock> implements Election {
  readonly sharding = null;
  readonly #me: Candidate;
  #state: State = initialState();
  #summary: Summary;

  constructor(options: ElectorOptions) {
    super(options);
    const { identity, address } = options.subject;
    this.#me = {
      ...options.timings,
      ...options.rank,
      identity,
      address,
      id: randomUUID(),
      jitter: Math.random(),
    };
    this.#summary = summaryOf(this.#me, this.#state, this.clock().mono);
    this.loop.dispatch({ type: 'tick' });
  }

  status(): Status {
    const now = this.clock();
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

  hold(): Hold | null {
    const now = this.clock();
    const summary = this.#summaryAt(now);
    const { token } = summary;
    if (token === null || validForMs(summary, now) === 0) return null;
    return openHold(
      (change) => this.loop.dispatch({ type: 'hold', token, change }),
      () => (this.#summary.token === token ? heldAt(this.#summary, this.clock()) : null),
    );
  }

  /** A lapse is taken in at once, so that no clock step can undo it (rule 1). */
  #summaryAt(now: Instant): Summary {
    if (this.#summary.state === 'leader' && validForMs(this.#summary, now) === 0) {
      this.loop.dispatch({ type: 'tick' });
    }
    return this.#summary;
  }

  protected advance(event: Event, now: Instant): Outcome {
    const { state, effects, wakeAt } = step(this.#me, this.#state, event, now);
    const before = this.#summary;
    // Gates shut before any effect runs, and listeners hear of it after the requests are on their way.
    this.#state = state;
    this.#summary = summaryOf(this.#me, state, now.mono);
    const reported = effects.flatMap((effect) => this.#run(effect) ?? []);
    const changes = [...reported, ...changesBetween(before, this.#summary)];
    return { changes, wakeAt: state.finished ? 'finished' : wakeAt };
  }

  /** Returns the change, if the effect is one to pass on. */
  #run(effect: Effect): ElectionChange | void {
    switch (effect.type) {
      case 'read':
      case 'create':
      case 'swap':
      case 'watch':
        return this.io.run(effect);
      case 'shut-gates':
        return this.shutOuterGates((all) => ({ type: 'gates-shut', token: effect.token, all }));
      case 'watch-pod':
        return { type: 'pods-wanted', pods: effect.pod === null ? [] : [effect.pod] };
      case 'spell-ended':
        return { type: 'ended', token: effect.token, cause: effect.cause };
      case 'notice':
        return effect;
    }
  }
}
