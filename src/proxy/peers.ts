// The port on which the other sidecars reach this one.
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { limits } from '../limits.ts';
import { TCP_KEEP_ALIVE_MS } from './connections.ts';
import { answerGreeting, isGreetedAs } from './greeting.ts';
import type { Route } from './route.ts';

/** The others close their connections when they see our last write. An exit before that could cross a request. */
const FAREWELL_MS = 500;

export class Peers {
  readonly #greeting: Buffer;
  readonly #app: Route;
  readonly #serve: (socket: Socket) => void;
  readonly #sockets = new Set<Socket>();
  #onEmpty = (): void => {};

  /** `serve` gets each connection that asks for this sidecar while its gate is open, and owes it an answer. */
  constructor(greeting: Buffer, app: Route, serve: (socket: Socket) => void) {
    this.#greeting = greeting;
    this.#app = app;
    this.#serve = serve;
  }

  createServer(): Server {
    const options = {
      allowHalfOpen: true,
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: TCP_KEEP_ALIVE_MS,
    };
    const server = createServer(options, (socket) => void this.#accept(socket.on('error', () => {})));
    // A caller past this is refused untouched, and its request waits.
    server.maxConnections = limits.proxyConnections;
    return server;
  }

  async stop(): Promise<void> {
    if (this.#sockets.size === 0) return;
    await Promise.race([new Promise<void>((resolve) => (this.#onEmpty = resolve)), sleep(FAREWELL_MS)]);
  }

  async #accept(socket: Socket): Promise<void> {
    if (!(await isGreetedAs(socket, this.#greeting)) || this.#app.admit() === null)
      return answerGreeting(socket, 'no-leader');
    this.#sockets.add(socket);
    socket.on('close', () => {
      this.#sockets.delete(socket);
      if (this.#sockets.size === 0) this.#onEmpty();
    });
    this.#serve(socket);
  }
}
