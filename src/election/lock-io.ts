// Carries out the machine's requests and watches on real locks, and hands the answers back as events.
import type { Clock, WallMs } from '../clock.ts';
import type { Lock, LockName, ReadOutcome, WriteOutcome } from '../locks/lock.ts';
import type { Loop } from './loop.ts';
import type { Effect, Event } from './machine/types.ts';

export type LockEffect = Extract<Effect, { type: 'read' | 'create' | 'swap' | 'watch' }>;

export class LockIo {
  lastContactAt: WallMs | null = null;
  readonly #openLock: (name: LockName) => Lock;
  readonly #loop: Loop<Event>;
  readonly #clock: Clock;
  readonly #locks = new Map<LockName, Lock>();
  readonly #watches = new Map<LockName, () => void>();

  constructor(openLock: (name: LockName) => Lock, loop: Loop<Event>, clock: Clock) {
    this.#openLock = openLock;
    this.#loop = loop;
    this.#clock = clock;
  }

  run(effect: LockEffect): void {
    const lock = this.#locks.get(effect.lock) ?? this.#openLock(effect.lock);
    this.#locks.set(effect.lock, lock);
    switch (effect.type) {
      case 'read':
        return this.#await(lock.read(effect.timeoutMs));
      case 'create':
        return this.#await(lock.create(effect.stamp, effect.timeoutMs));
      case 'swap':
        return this.#await(lock.swap(effect.base, effect.change, effect.timeoutMs));
      case 'watch':
        return this.#watch(effect.lock, lock);
    }
  }

  stopWatches(): void {
    for (const stop of this.#watches.values()) stop();
  }

  #await(request: Promise<ReadOutcome | WriteOutcome>): void {
    this.#loop.awaitReply(
      request.then((outcome) => {
        if (outcome.kind !== 'failed') this.lastContactAt = this.#clock().wall;
        return { type: 'reply', outcome };
      }),
    );
  }

  #watch(name: LockName, lock: Lock): void {
    this.#watches.get(name)?.();
    const stop = lock.watch({
      changed: (snapshot) => {
        this.lastContactAt = this.#clock().wall;
        this.#loop.dispatch({ type: 'watched', lock: name, snapshot });
      },
      ended: (failure) => this.#loop.dispatch({ type: 'watch-ended', lock: name, failure }),
    });
    this.#watches.set(name, stop);
  }
}
