// What the drivers of both machines have in common: a clock, a loop, the locks, listeners and outer gates.
import { type Clock, type Instant, type MonoMs, systemClock, type WallMs } from '../clock.ts';
import type { Lock, LockName } from '../locks/lock.ts';
import { Subscribers } from './changes.ts';
import { LockIo } from './lock-io.ts';
import { Loop } from './loop.ts';
import type { Event } from './machine/events.ts';
import type { Timings } from './machine/types.ts';
import type { Subject } from './status.ts';
import type { Command, ElectionChange } from './view.ts';

export interface DriverOptions<SomeLock extends Lock> {
  readonly subject: Subject;
  readonly timings: Timings;
  readonly openLock: (name: LockName) => SomeLock;
  readonly onListenerError: (error: unknown) => void;
  readonly clock?: Clock;
}

/** Each machine has its own form of the other two. */
type SharedEvent = Exclude<Event, { type: 'hold' | 'gates-shut' }>;

export interface Outcome {
  readonly changes: readonly ElectionChange[];
  readonly wakeAt: MonoMs | 'finished';
}

export abstract class Driver<MachineEvent, SomeLock extends Lock> {
  readonly subject: Subject;
  readonly timings: Timings;
  protected readonly clock: Clock;
  protected readonly loop: Loop<SharedEvent | MachineEvent>;
  protected readonly io: LockIo<SomeLock>;
  readonly #subscribers: Subscribers;
  readonly #outerGates: (() => Promise<boolean>)[] = [];

  constructor({ subject, timings, openLock, onListenerError, clock = systemClock }: DriverOptions<SomeLock>) {
    this.subject = subject;
    this.timings = timings;
    this.clock = clock;
    this.loop = new Loop((event, now) => this.#turn(event, now), clock, timings.leaseDurationMs);
    this.io = new LockIo(openLock, this.loop, clock);
    this.#subscribers = new Subscribers(onListenerError);
  }

  get lastContactAt(): WallMs | null {
    return this.io.lastContactAt;
  }

  subscribe(listener: (changes: readonly ElectionChange[]) => void): () => void {
    return this.#subscribers.add(listener);
  }

  addGate(shut: () => Promise<boolean>): void {
    this.#outerGates.push(shut);
  }

  command(command: Command): void {
    this.loop.dispatch(command);
  }

  stop(delayMs: number | null): Promise<void> {
    this.loop.dispatch({ type: 'stop', delayMs });
    return this.loop.finished;
  }

  isTurning(): boolean {
    return this.loop.isTurning();
  }

  /** Steps the machine, and carries out its effects. */
  protected abstract advance(event: SharedEvent | MachineEvent, now: Instant): Outcome;

  /** `report` makes the event that tells the machine whether all of them are shut. */
  protected shutOuterGates(report: (all: boolean) => MachineEvent): void {
    void Promise.all(this.#outerGates.map((shut) => shut())).then((shut) =>
      this.loop.dispatch(report(shut.every(Boolean))),
    );
  }

  #turn(event: SharedEvent | MachineEvent, now: Instant): MonoMs | 'finished' {
    const { changes, wakeAt } = this.advance(event, now);
    this.#subscribers.tell(changes);
    if (wakeAt === 'finished') this.io.stopWatches();
    return wakeAt;
  }
}
