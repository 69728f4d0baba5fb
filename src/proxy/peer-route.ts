// The way to the holder's sidecar, where a request is either served or refused untouched (rule 27).
import type { Socket } from 'node:net';
import type { Dispatcher } from 'undici';
import { dial, openPool } from './connections.ts';
import { greet } from './greeting.ts';
import type { Passages, Route } from './route.ts';

/** Short, since the holder's limit on connections is shared with the other followers. */
const IDLE_MS = 5000;

export class PeerRoute implements Route {
  readonly to = 'peer';
  readonly passages: Passages;
  readonly #address: string;
  readonly #greeting: Buffer;
  readonly #pool: Dispatcher;
  #closed = false;

  constructor(address: string, greeting: Buffer, passages: Passages) {
    this.#address = address;
    this.#greeting = greeting;
    this.passages = passages;
    // The holder's sidecar times its app, and the router cuts what a lost holder leaves unanswered.
    this.#pool = openPool(() => this.dial(), { idleMs: IDLE_MS, answerTimeoutMs: 0 });
  }

  admit(): { readonly token: null } | null {
    return this.#closed ? null : { token: null };
  }

  /** The holder's sidecar ends it, or the router once that holder is lost. */
  lasts(): boolean {
    return true;
  }

  dial(): Promise<Socket> {
    const colon = this.#address.lastIndexOf(':');
    const host = this.#address.slice(0, colon).replace(/^\[|\]$/g, '');
    return dial({ host, port: Number(this.#address.slice(colon + 1)) }, 'no-leader', (socket) =>
      greet(socket, this.#greeting),
    );
  }

  dispatcher(): Dispatcher {
    return this.#pool;
  }

  /** Lets requests in flight finish. The holder waits for our connections to close before it exits. */
  close(): void {
    this.#closed = true;
    void this.#pool.close();
  }
}
