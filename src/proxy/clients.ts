// This sidecar's own clients. It cannot exit while it has any, and rule 15 needs it to exit, so it sees them off.
import type { ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Commandable, includes } from '../election/view.ts';
import { limits } from '../limits.ts';

/** From the first sign of the pod's end until the port closes. A busy client is told to close in that time, and so is not cut off mid-request. */
const NOTICE_MS = 500;
const SWEEP_MS = 100;
/** Connections past the limit that are still told why. Later ones are closed unanswered. */
const SPARE_CONNECTIONS = 128;

export class Clients {
  readonly #election: Commandable;
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  readonly #surplus = new WeakSet<Socket>();
  readonly #responses = new Set<ServerResponse>();
  #noticeOver: Promise<void> | null = null;
  #listening = true;

  constructor(election: Commandable) {
    this.#election = election;
    election.command({ type: 'clients', present: true });
    election.subscribe((changes) => {
      if (!includes(changes, 'leaving')) return;
      this.#noticeOver ??= sleep(NOTICE_MS);
      for (const response of this.#responses) response.shouldKeepAlive = false;
    });
  }

  countOn<SomeServer extends Server>(server: SomeServer): SomeServer {
    this.#servers.push(server);
    server.maxConnections = limits.proxyConnections + SPARE_CONNECTIONS;
    server.prependListener('connection', (socket: Socket) => {
      if (this.#sockets.has(socket)) return;
      if (this.#sockets.add(socket).size > limits.proxyConnections) this.#surplus.add(socket);
      socket.on('close', () => {
        this.#sockets.delete(socket);
        this.#report();
      });
    });
    return server;
  }

  /** Only newcomers are refused, so a flood cannot take the connections that were there before it. */
  isOverLimit(socket: Socket): boolean {
    return this.#sockets.size > limits.proxyConnections && this.#surplus.has(socket);
  }

  /** Once the pod is leaving, each answer closes its connection. */
  async during<T>(response: ServerResponse, work: () => Promise<T>): Promise<T> {
    if (this.#noticeOver !== null) response.shouldKeepAlive = false;
    this.#responses.add(response);
    try {
      return await work();
    } finally {
      this.#responses.delete(response);
    }
  }

  /**
   * Closes the port, and from then on calls `closeIdle` for the connections that there is no point in waiting for.
   * What is still open after `patienceMs` is cut.
   */
  async seeOff(closeIdle: (sockets: ReadonlySet<Socket>) => void, patienceMs: number): Promise<void> {
    await this.#noticeOver;
    for (const server of this.#servers) server.close();
    this.#listening = false;
    this.#report();
    for (
      const giveUpAt = performance.now() + patienceMs;
      performance.now() < giveUpAt;
      await sleep(SWEEP_MS)
    ) {
      closeIdle(this.#sockets);
    }
    for (const socket of this.#sockets) socket.destroy();
  }

  #report(): void {
    if (!this.#listening && this.#sockets.size === 0)
      this.#election.command({ type: 'clients', present: false });
  }
}
