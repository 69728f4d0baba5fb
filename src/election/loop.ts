// Feeds a pure machine its events, one at a time, and wakes it when it asks to be.
import type { Clock, Instant, MonoMs } from '../clock.ts';

export interface Tick {
  readonly type: 'tick';
}

/** Takes one step, and returns when the next is due. */
export type TakeTurn<Event> = (event: Event | Tick, now: Instant) => MonoMs | 'finished';

export class Loop<Event> {
  readonly finished: Promise<void>;
  readonly #takeTurn: TakeTurn<Event>;
  readonly #clock: Clock;
  readonly #maxSleepMs: number;
  readonly #queue: (Event | Tick)[] = [];
  #turning = false;
  #turnedAt: MonoMs;
  #sentAt: MonoMs | null = null;
  #timer: NodeJS.Timeout | undefined;
  #finish = (): void => {};

  /** `maxSleepMs` keeps a record's absurd duration from overflowing the timer. */
  constructor(takeTurn: TakeTurn<Event>, clock: Clock, maxSleepMs: number) {
    this.#takeTurn = takeTurn;
    this.#clock = clock;
    this.#maxSleepMs = maxSleepMs;
    this.#turnedAt = clock().mono;
    this.finished = new Promise((resolve) => (this.#finish = resolve));
  }

  /** An event that comes during a turn waits for that turn to end. */
  dispatch(event: Event | Tick): void {
    this.#queue.push(event);
    if (this.#turning) return;
    this.#turning = true;
    try {
      for (let next = this.#queue.shift(); next !== undefined; next = this.#queue.shift()) this.#turn(next);
    } finally {
      this.#turning = false;
    }
  }

  /** Dispatches the reply to the one request in flight. */
  awaitReply(reply: Promise<Event>): void {
    this.#sentAt = this.#turnedAt;
    void reply.then((event) => {
      this.#sentAt = null;
      this.dispatch(event);
    });
  }

  isTurning(): boolean {
    const oldest = Math.min(this.#turnedAt, this.#sentAt ?? Infinity);
    return this.#clock().mono - oldest < 3 * this.#maxSleepMs;
  }

  #turn(event: Event | Tick): void {
    const now = this.#clock();
    this.#turnedAt = now.mono;
    const wakeAt = this.#takeTurn(event, now);
    clearTimeout(this.#timer);
    if (wakeAt === 'finished') return this.#finish();
    const delayMs = Math.min(wakeAt - now.mono, this.#maxSleepMs);
    this.#timer = setTimeout(() => this.dispatch({ type: 'tick' }), Math.ceil(delayMs));
  }
}
