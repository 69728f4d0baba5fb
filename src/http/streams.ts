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

/** They differ in every document, and are no news. */
const COUNTDOWNS = /"(validForMs|heldForMs)":\d+/g;

/**
 * `read` gives the present document of each kind of event, or null to end the stream. A reader that lags is kept at
 * most one socket buffer, and gets the newest documents when it is back.
 */
function eventWriter(
  reply: FastifyReply,
  read: () => Readonly<Record<string, object | null>> | null,
): () => void {
  const response = reply.hijack().raw;
  let missed = false;
  const last = new Map<string, string>();
  const write = (): void => {
    if (response.writableEnded || response.destroyed) return;
    const documents = read();
    if (documents === null) {
      // A reader that lags would learn of an orderly end only after all the stale events.
      if (response.writableNeedDrain) response.destroy();
      else response.end();
      return;
    }
    missed = response.writableNeedDrain;
    for (const [name, document] of missed ? [] : Object.entries(documents)) {
      const data = JSON.stringify(document);
      const gist = data.replace(COUNTDOWNS, '');
      if (document === null || gist === last.get(name)) continue;
      last.set(name, gist);
      response.write(`event: ${name}\ndata: ${data}\n\n`);
    }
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
    const write = eventWriter(reply, () =>
      this.#ending ? null : { status: this.#election.status(), shards: this.#election.shards() },
    );
    this.#keep(this.#events, reply.raw, write);
  }

  hold(reply: FastifyReply, shard?: number): void {
    if (this.#holds.size >= limits.holds) return sendTooMany(reply, limits.holds, 'holds');
    const hold = this.#election.hold(shard);
    if (hold === null) {
      const status = this.#election.status(shard);
      return void reply
        .code(503)
        .send({ ...status, message: `only the leader grants holds: ${status.reason}` });
    }
    const write = eventWriter(reply, () => {
      const held = hold.read();
      return held && { held };
    });
    this.#keep(this.#holds, reply.raw, write, () => hold.close());
  }

  /** Answers 200 as soon as the gate is open for `forMs`, or 503 after `waitMs`. */
  poll(reply: FastifyReply, forMs: number, waitMs: number, shard?: number): void {
    if (this.#polls.size >= limits.longPolls) return sendTooMany(reply, limits.longPolls, 'long polls');
    const answer = (last: boolean): void => {
      if (reply.sent) return;
      const status = this.#election.status(shard);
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
