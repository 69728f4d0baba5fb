// Requests that a client sends before it has read the last answer. Node parses all that have arrived, on every
// connection, before any timer runs. So both reading and answering them go in turns, or a renewal would wait.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { limits } from '../limits.ts';

/** How many are answered before timers and other connections get their turn. */
const ANSWERS_PER_TURN = 64;
/** Past this many in one turn, no connection is read until it is its turn again. */
const READS_PER_TURN = 128;
const RESUMES_PER_TURN = 4;
/** About what Node keeps for a request, besides its text. */
const REQUEST_BYTES = 2048;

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
  readonly #sockets = new Set<Socket>();
  /** In the order in which they are read again. */
  readonly #paused = new Set<Socket>();
  #turn: { read: number; answered: number } | null = null;

  add(socket: Socket): void {
    this.#sockets.add(socket);
    socket.once('close', () => {
      this.#sockets.delete(socket);
      this.#paused.delete(socket);
    });
  }

  /** Calls `answer` once the earlier answers on the connection are written. Past a limit, closes the connection. */
  defer(request: IncomingMessage, response: ServerResponse, answer: () => void): void {
    const { socket } = request;
    if (++this.#thisTurn().read === READS_PER_TURN) this.#pauseAll();
    if (socket.destroyed) return;
    const backlog = this.#backlogOf(socket);
    const bytes = bytesOf(request);
    if (backlog.requests >= limits.pipelinedRequests || this.#bytes + bytes > limits.pipelinedBytes)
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

  #pauseAll(): void {
    for (const socket of this.#sockets) this.#paused.add(socket.pause());
  }

  #answerSome(): void {
    while (this.#ready.length > 0 && this.#thisTurn().answered++ < ANSWERS_PER_TURN) this.#ready.shift()?.();
  }

  #thisTurn(): { read: number; answered: number } {
    if (this.#turn === null) setImmediate(() => this.#nextTurn());
    return (this.#turn ??= { read: 0, answered: 0 });
  }

  #nextTurn(): void {
    const hadRoom = (this.#turn?.answered ?? 0) < ANSWERS_PER_TURN;
    this.#turn = null;
    this.#answerSome();
    if (this.#paused.size === 0) return;
    this.#thisTurn();
    if (!hadRoom) return;
    for (const socket of [...this.#paused].slice(0, RESUMES_PER_TURN)) this.#paused.delete(socket.resume());
  }
}
