// The answers that stay open: event streams, holds and long polls.
import type { ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import type { Status } from '../election/status.ts';
import type { Election } from '../election/view.ts';
import { limits } from '../limits.ts';
import { sendTooMany } from './respond.ts';

export function gateIsOpen({ validForMs }: Status, forMs: number): boolean {
  return validForMs !== null && validForMs >= forMs;
}

/** Keeps at most one socket buffer for a reader that lags, and gives it the newest event when it is back. */
function eventWriter(reply: FastifyReply, name: string, data: () => object | null): () => void {
  const response = reply.hijack().raw;
  let missed = false;
  let last = '';
  const write = (): void => {
    if (response.writableEnded || response.destroyed) return;
    const document = data();
    if (document === null) {
      // A reader that lags would learn of an orderly end only after all the stale events.
      if (response.writableNeedDrain) response.destroy();
      else response.end();
      return;
    }
    missed = response.writableNeedDrain;
    const gist = JSON.stringify({ ...document, validForMs: undefined, heldForMs: undefined });
    if (missed || gist === last) return;
    last = gist;
    response.write(`event: ${name}\ndata: ${JSON.stringify(document)}\n\n`);
  };
  response.shouldKeepAlive = false;
  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' });
  response.on('drain', () => missed && write());
  return write;
}

export class Streams {
  readonly #election: Election;
  readonly #events = new Set<() => void>();
  readonly #holds = new Set<() => void>();
  readonly #polls = new Set<() => void>();
  #ending = false;

  constructor(election: Election) {
    this.#election = election;
    election.subscribe(() => this.#update());
  }

  events(reply: FastifyReply): void {
    if (this.#events.size >= limits.eventStreams)
      return sendTooMany(reply, limits.eventStreams, 'event streams');
    const write = eventWriter(reply, 'status', () => (this.#ending ? null : this.#election.status()));
    this.#keep(this.#events, reply.raw, write);
  }

  hold(reply: FastifyReply): void {
    if (this.#holds.size >= limits.holds) return sendTooMany(reply, limits.holds, 'holds');
    const hold = this.#election.hold();
    if (hold === null) {
      const status = this.#election.status();
      return void reply
        .code(503)
        .send({ ...status, message: `only the leader grants holds: ${status.reason}` });
    }
    const write = eventWriter(reply, 'held', () => hold.read());
    this.#keep(this.#holds, reply.raw, write, () => hold.close());
  }

  /** Answers 200 as soon as the gate is open for `forMs`, or 503 after `waitMs`. */
  poll(reply: FastifyReply, forMs: number, waitMs: number): void {
    if (this.#polls.size >= limits.longPolls) return sendTooMany(reply, limits.longPolls, 'long polls');
    const answer = (last: boolean): void => {
      if (reply.sent) return;
      const status = this.#election.status();
      const open = gateIsOpen(status, forMs);
      // Reading the status can take in a lapse, which comes back here.
      if ((open || last) && !reply.sent) reply.code(open ? 200 : 503).send(status);
    };
    const timer = setTimeout(() => answer(true), waitMs);
    this.#keep(
      this.#polls,
      reply.raw,
      () => answer(this.#ending),
      () => clearTimeout(timer),
    );
  }

  /** Gives every open answer its last word. */
  stop(): void {
    this.#ending = true;
    this.#update();
  }

  #keep(set: Set<() => void>, response: ServerResponse, update: () => void, onClose?: () => void): void {
    // A pipelined request's response may never get the socket, and then never closes.
    const { socket } = response.req;
    const close = (): void => {
      socket.off('close', close);
      if (set.delete(update)) onClose?.();
    };
    set.add(update);
    if (socket.destroyed) return close();
    socket.setMaxListeners(0).on('close', close);
    response.on('close', close);
    update();
  }

  #update(): void {
    for (const set of [this.#polls, this.#holds, this.#events]) for (const update of set) update();
  }
}
