// The driver: gives the state machine a clock and its locks, and tells the outputs.
import { randomUUID } from 'node:crypto';
import type { Lock, LockName, ReadOutcome, Snapshot, WriteOutcome } from '../locks/lock.ts';
import { type Clock, type Instant, type MonoMs, systemClock, type WallMs } from '../clock.ts';
import { sameStanding, type Standing, standingOf } from './standing.ts';
import { type Status, statusAt, type Subject, validForMs } from './status.ts';
import { initialState, step } from './machine/step.ts';
import type { Candidate, Effect, Event, Notice, State, Timings } from './machine/types.ts';

export interface ElectorOptions {
  readonly subject: Subject;
  readonly timings: Timings;
  readonly openLock: (name: LockName) => Lock;
  /** Resolves to whether every gate outside this process is shut. Must not reject. */
  readonly shutGates?: () => Promise<boolean>;
  readonly onNotice?: (notice: Notice) => void;
  readonly clock?: Clock;
}

/** What the outputs may say back to the election. */
export type Command = Extract<Event, { type: 'locks' | 'step-down' | 'pause' | 'resume' | 'app-health' }>;

/** Rule 7: one request gets a third of the deadline, which leaves time to try again. */
export function requestTimeoutMs({ renewDeadlineMs }: Pick<Timings, 'renewDeadlineMs'>): number {
  return renewDeadlineMs / 3;
}

export class Elector {
  readonly subject: Subject;
  readonly timings: Timings;
  readonly clock: Clock;
  /** When a lock last answered. */
  lastContactAt: WallMs | null = null;
  readonly #options: ElectorOptions;
  readonly #me: Candidate;
  readonly #locks = new Map<LockName, Lock>();
  readonly #watches = new Map<LockName, () => void>();
  readonly #listeners = new Set<(standing: Standing) => void>();
  readonly #queue: Event[] = [];
  #state: State = initialState();
  #standing: Standing;
  #turning = false;
  #turnedAt: MonoMs;
  #sentAt: MonoMs | null = null;
  #timer: NodeJS.Timeout | undefined;
  #onFinished: (() => void) | null = null;

  constructor(options: ElectorOptions) {
    this.#options = options;
    this.subject = options.subject;
    this.timings = options.timings;
    this.clock = options.clock ?? systemClock;
    const { identity, address } = options.subject;
    this.#me = { ...options.timings, identity, address, id: randomUUID(), luck: Math.random() };
    this.#turnedAt = this.clock().mono;
    this.#standing = standingOf(this.#me, this.#state, this.#turnedAt);
    this.#dispatch({ type: 'tick' });
  }

  /** The standing at `now`. A lapse is taken in at once, so that no clock step can undo it (rule 1). */
  standing(now: Instant = this.clock()): Standing {
    if (this.#standing.state === 'leader' && validForMs(this.#standing, now) === 0) {
      this.#dispatch({ type: 'tick' });
    }
    return this.#standing;
  }

  status(): Status {
    const now = this.clock();
    return statusAt(this.subject, this.standing(now), now);
  }

  /** The last known state of each lock. */
  views(): { name: LockName; view: Snapshot | null }[] {
    return this.#state.locks.map(({ name, view }) => ({ name, view }));
  }

  /** Calls back on each change and each renewal. The listener must not block. */
  subscribe(listener: (standing: Standing) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  command(command: Command): void {
    this.#dispatch(command);
  }

  /** Makes a handover wait until `close` is called, once. Null unless the gate is open. */
  hold(): { token: bigint; close: () => void } | null {
    const now = this.clock();
    const standing = this.standing(now);
    const { token } = standing;
    if (token === null || validForMs(standing, now) === 0) return null;
    this.#dispatch({ type: 'hold', token, change: 1 });
    return { token, close: () => this.#dispatch({ type: 'hold', token, change: -1 }) };
  }

  /** Hands over and ends the election. A null delay waits out the last `validUntil`. Call it once. */
  stop(delayMs: number | null): Promise<void> {
    return new Promise((resolve) => {
      this.#onFinished = resolve;
      this.#dispatch({ type: 'stop', delayMs });
    });
  }

  /** False if the timer has stopped firing, or a request has long outlived its time-out. */
  isTurning(): boolean {
    const oldest = Math.min(this.#turnedAt, this.#sentAt ?? Infinity);
    return this.clock().mono - oldest < 3 * this.timings.leaseDurationMs;
  }

  #dispatch(event: Event): void {
    this.#queue.push(event);
    if (this.#turning) return;
    this.#turning = true;
    for (let next = this.#queue.shift(); next !== undefined; next = this.#queue.shift()) this.#turn(next);
    this.#turning = false;
  }

  #turn(event: Event): void {
    const now = this.clock();
    const { state, effects, wakeAt } = step(this.#me, this.#state, event, now);
    this.#state = state;
    this.#turnedAt = now.mono;
    // Gates shut before any effect runs, and listeners hear of it after the requests are on their way.
    const standing = standingOf(this.#me, state, now.mono);
    const changed = !sameStanding(standing, this.#standing);
    if (changed) this.#standing = standing;
    for (const effect of effects) this.#run(effect);
    if (changed) for (const listener of this.#listeners) listener(standing);

    clearTimeout(this.#timer);
    if (state.finished) {
      for (const stop of this.#watches.values()) stop();
      this.#onFinished?.();
      return;
    }
    // The cap keeps a record's absurd duration from overflowing the timer.
    const delayMs = Math.min(wakeAt - now.mono, this.timings.leaseDurationMs);
    this.#timer = setTimeout(() => this.#dispatch({ type: 'tick' }), Math.ceil(delayMs));
  }

  #run(effect: Effect): void {
    switch (effect.type) {
      case 'read':
        return this.#await(this.#lock(effect.lock).read());
      case 'create':
        return this.#await(this.#lock(effect.lock).create(effect.stamp));
      case 'swap':
        return this.#await(this.#lock(effect.lock).swap(effect.base, effect.change));
      case 'watch':
        return this.#watch(effect.lock);
      case 'shut-gates':
        void (this.#options.shutGates?.() ?? Promise.resolve(true)).then((all) =>
          this.#dispatch({ type: 'gates-shut', token: effect.token, all }),
        );
        return;
      case 'notice':
        return this.#options.onNotice?.(effect.notice);
    }
  }

  #await(request: Promise<ReadOutcome | WriteOutcome>): void {
    this.#sentAt = this.#turnedAt;
    void request.then((outcome) => {
      this.#sentAt = null;
      if (outcome.kind !== 'failed') this.lastContactAt = this.clock().wall;
      this.#dispatch({ type: 'reply', outcome });
    });
  }

  #watch(lock: LockName): void {
    this.#watches.get(lock)?.();
    const stop = this.#lock(lock).watch({
      changed: (snapshot) => {
        this.lastContactAt = this.clock().wall;
        this.#dispatch({ type: 'watched', lock, snapshot });
      },
      ended: (failure) => this.#dispatch({ type: 'watch-ended', lock, failure }),
    });
    this.#watches.set(lock, stop);
  }

  #lock(name: LockName): Lock {
    const lock = this.#locks.get(name) ?? this.#options.openLock(name);
    this.#locks.set(name, lock);
    return lock;
  }
}
