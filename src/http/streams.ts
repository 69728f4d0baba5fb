// The answers that stay open: event streams, holds and long polls.
import type { ServerResponse } from 'node:http';
import { msLeft, wallDeadline } from '../clock.ts';
import type { Elector } from '../election/elector.ts';
import { limits } from '../limits.ts';
import { sendJson, sendTooMany } from './respond.ts';

export function gateIsOpen(leftMs: number, forMs: number): boolean {
  return leftMs > 0 && leftMs >= forMs;
}

/** Keeps at most one socket buffer for a reader that lags, and gives it the newest event when it is back. */
function eventWriter(response: ServerResponse, name: string, data: () => object | null): () => void {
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
  readonly #elector: Elector;
  readonly #events = new Set<() => void>();
  readonly #holds = new Set<() => void>();
  readonly #polls = new Set<() => void>();
  #ending = false;

  constructor(elector: Elector) {
    this.#elector = elector;
    elector.subscribe(() => this.#update());
  }

  events(response: ServerResponse): void {
    if (this.#events.size >= limits.eventStreams)
      return sendTooMany(response, limits.eventStreams, 'event streams');
    const write = eventWriter(response, 'status', () => (this.#ending ? null : this.#elector.status()));
    this.#keep(this.#events, response, write);
  }

  hold(response: ServerResponse): void {
    if (this.#holds.size >= limits.holds) return sendTooMany(response, limits.holds, 'holds');
    const elector = this.#elector;
    const hold = elector.hold();
    if (hold === null) {
      const status = elector.status();
      return sendJson(response, 503, {
        ...status,
        message: `only the leader grants holds: ${status.reason}`,
      });
    }
    const write = eventWriter(response, 'held', () => {
      const now = elector.clock();
      const { token, deadline, state } = elector.standing(now);
      if (token !== hold.token || deadline === null || msLeft(deadline, now) <= 0) return null;
      return {
        token: String(token),
        heldForMs: msLeft(deadline, now),
        heldUntil: new Date(wallDeadline(deadline, now)).toISOString(),
        draining: state === 'draining',
      };
    });
    this.#keep(this.#holds, response, write, hold.close);
  }

  /** Answers 200 as soon as the gate is open for `forMs`, or 503 after `waitMs`. */
  poll(response: ServerResponse, forMs: number, waitMs: number): void {
    if (this.#polls.size >= limits.longPolls) return sendTooMany(response, limits.longPolls, 'long polls');
    const answer = (last: boolean): void => {
      if (response.writableEnded) return;
      const status = this.#elector.status();
      const open = gateIsOpen(status.validForMs ?? 0, forMs);
      // Reading the status can take in a lapse, which comes back here.
      if ((open || last) && !response.writableEnded) sendJson(response, open ? 200 : 503, status);
    };
    const timer = setTimeout(() => answer(true), waitMs);
    this.#keep(
      this.#polls,
      response,
      () => answer(this.#ending),
      () => clearTimeout(timer),
    );
  }

  /** Gives every open answer its last word. */
  end(): void {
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
