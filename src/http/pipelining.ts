// Requests that a client sends before it has read the last answer. Node parses all that have arrived, on every
// connection, before any timer runs. To answer them as they come would keep a renewal waiting.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { limits } from '../limits.ts';

/** How many are answered before timers and other connections get their turn. */
const ANSWERS_PER_TURN = 64;
/** About what Node keeps for a request, besides its text. */
const REQUEST_BYTES = 2048;
/** For the waiting requests of all connections to one address. */
const BACKLOG_BYTES = 16 * 1024 * 1024;

interface Backlog {
  requests: number;
  bytes: number;
}

function bytesOf({ url = '', rawHeaders }: IncomingMessage): number {
  // Each string costs a header and a pointer as well.
  return rawHeaders.reduce((sum, text) => sum + text.length + 32, REQUEST_BYTES + url.length);
}

export class Pipelining {
  readonly #backlogs = new WeakMap<Socket, Backlog>();
  readonly #ready: (() => void)[] = [];
  #bytes = 0;
  #answeredThisTurn = 0;

  /** Calls `answer` once the earlier answers on the connection are written. Past a limit, closes the connection. */
  defer(request: IncomingMessage, response: ServerResponse, answer: () => void): void {
    const { socket } = request;
    if (socket.destroyed) return;
    const backlog = this.#backlogOf(socket);
    const bytes = bytesOf(request);
    if (backlog.requests >= limits.pipelinedRequests || this.#bytes + bytes > BACKLOG_BYTES)
      return void socket.destroy();
    this.#count(backlog, 1, bytes);
    response.once('socket', () => {
      this.#ready.push(() => {
        if (socket.destroyed) return;
        this.#count(backlog, -1, -bytes);
        answer();
      });
      // Node has yet to finish handing the socket over.
      queueMicrotask(() => this.#answerSome());
    });
  }

  #backlogOf(socket: Socket): Backlog {
    const known = this.#backlogs.get(socket);
    if (known !== undefined) return known;
    const backlog = { requests: 0, bytes: 0 };
    this.#backlogs.set(socket, backlog);
    socket.once('close', () => this.#count(backlog, -backlog.requests, -backlog.bytes));
    return backlog;
  }

  #count(backlog: Backlog, requests: number, bytes: number): void {
    backlog.requests += requests;
    backlog.bytes += bytes;
    this.#bytes += bytes;
  }

  #answerSome(): void {
    while (this.#ready.length > 0 && this.#answeredThisTurn < ANSWERS_PER_TURN) {
      if (this.#answeredThisTurn++ === 0) setImmediate(() => this.#nextTurn());
      this.#ready.shift()?.();
    }
  }

  #nextTurn(): void {
    this.#answeredThisTurn = 0;
    this.#answerSome();
  }
}
