// What the witnesses share: looking at one process's gates again and again.
import { Agent } from 'node:http';
import type { ServerEvent } from './events.ts';
import type { Reply } from './http.ts';
import type { Gate, Yes } from './ledger.ts';
import type { Sidecar } from './sidecar.ts';
import { sleep } from './until.ts';

const SAMPLE_EVERY_MS = 50;
/** A frozen sidecar is asked this often, so that it wakes to requests made after its promise ran out. */
const ASK_AGAIN_MS = 1000;

export interface WatchOptions {
  /** It runs with a shortened `--release-delay`, so only its open gates count, not its promises. */
  waived?: boolean;
  /** Its wall clock is not ours, so the times in its events and files mean nothing here. */
  ownClock?: boolean;
}

export abstract class Sampler {
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 1 });
  #timer?: NodeJS.Timeout;
  #waitingSince?: number;
  #stopped = false;

  constructor(
    readonly sidecar: Sidecar,
    private readonly route: string,
    private readonly options: WatchOptions,
    private readonly oddities: Map<string, string>,
  ) {}

  protected abstract takeAnswer(reply: Reply, askedAt: number, seenAt: number): void;
  protected abstract takeEvent(event: ServerEvent): void;
  protected abstract readFiles(): void;

  start(): this {
    this.#timer = setInterval(() => void this.#tick(), SAMPLE_EVERY_MS);
    // Its files stay as they are from here on, until a successor takes the folder over.
    this.sidecar.child.once('exit', () => this.stop());
    void this.#tick();
    void this.#listen();
    return this;
  }

  async sample(): Promise<void> {
    if (this.#stopped) return;
    this.readFiles();
    await this.#ask();
  }

  stop(): void {
    if (this.#stopped) return;
    this.readFiles();
    this.#stopped = true;
    clearInterval(this.#timer);
    this.#agent.destroy();
  }

  /** A file that cannot be read says no to an app as well. */
  protected file(name: string) {
    try {
      return this.sidecar.stateDir ? this.sidecar.file(name) : undefined;
    } catch {
      return undefined;
    }
  }

  /** A yes over HTTP. */
  protected answered(
    yes: { token: string | null; validUntil: string | null; validForMs: number | null },
    askedAt: number,
    seenAt: number,
  ): Yes {
    const promisedUntil = Math.max(askedAt + Number(yes.validForMs), this.#ourTime(yes.validUntil));
    return { gate: 'http', token: BigInt(yes.token!), seenAt, openAt: askedAt, promisedUntil };
  }

  /** A yes in a file or an event. An event may have waited in a buffer, so it has no `readAt`. */
  protected written(gate: Gate, token: string, validUntil: string | number | null, readAt = -Infinity): Yes {
    const promisedUntil = this.#ourTime(validUntil);
    const openAt = Math.min(readAt, promisedUntil);
    return { gate, token: BigInt(token), seenAt: performance.now(), openAt, promisedUntil };
  }

  protected malformed(gate: Gate, text: string) {
    const { identity } = this.sidecar;
    this.oddities.set(`${identity} ${gate}`, `malformed: ${gate} of ${identity}: ${text}`);
  }

  async #tick() {
    if (!this.sidecar.running) return this.stop();
    this.readFiles();
    if (performance.now() - (this.#waitingSince ?? -Infinity) > ASK_AGAIN_MS) await this.#ask();
  }

  async #ask() {
    const askedAt = (this.#waitingSince = performance.now());
    const reply = await this.sidecar.get(this.route, { agent: this.#agent }).catch(() => {});
    if (this.#waitingSince === askedAt) this.#waitingSince = undefined;
    if (reply) this.takeAnswer(reply, askedAt, performance.now());
  }

  async #listen() {
    while (!this.#stopped) {
      const stream = await this.sidecar.stream('/v1/events', { agent: this.#agent }).catch(() => {});
      const take = (event: ServerEvent) => this.takeEvent(event);
      stream?.events.forEach(take);
      await stream?.on('event', take).closed;
      await sleep(SAMPLE_EVERY_MS);
    }
  }

  /** Errs early: by the order of the two readings, and by the millisecond that `Date.now` cuts off. */
  #ourTime(wall: string | number | null): number {
    if (wall === null || this.options.ownClock) return -Infinity;
    return performance.now() - Date.now() + new Date(wall).getTime() - 1;
  }
}

/** Looks at every gate once more. A frozen process is not waited for. */
export async function sampleAll(samplers: Iterable<Sampler>): Promise<void> {
  const samples = Promise.all([...samplers].map((sampler) => sampler.sample()));
  await Promise.race([samples, sleep(2 * ASK_AGAIN_MS, undefined, { ref: false })]);
}
