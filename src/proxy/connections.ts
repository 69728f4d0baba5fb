// Making connections, and keeping them for further requests.
import { connect, type Socket } from 'node:net';
import { Pool } from 'undici';
import { limits } from '../limits.ts';
import { type Refusal, Refused } from './route.ts';
import type { Endpoint } from './settings.ts';

/** A lost pod answers nothing, and the request should go back to waiting well before the next leader is there. */
const CONNECT_TIMEOUT_MS = 2000;
export const TCP_KEEP_ALIVE_MS = 30_000;

/** `greet` runs on the new connection, within the same time limit. Any failure until it is done is a `refusal`. */
export function dial(
  endpoint: Endpoint,
  refusal: Refusal,
  greet?: (socket: Socket) => Promise<void>,
): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const { host, port } = endpoint;
    const socket = connect({
      host,
      port,
      noDelay: true,
      allowHalfOpen: true,
      keepAlive: true,
      keepAliveInitialDelay: TCP_KEEP_ALIVE_MS,
    });
    const fail = (error?: unknown): void => {
      clearTimeout(timer);
      socket.destroy();
      reject(error instanceof Refused ? error : new Refused(refusal));
    };
    const succeed = (): void => {
      clearTimeout(timer);
      // Its next owner listens for errors only after this turn.
      resolve(
        socket
          .off('end', fail)
          .off('error', fail)
          .on('error', () => {}),
      );
    };
    const timer = setTimeout(fail, CONNECT_TIMEOUT_MS);
    socket.on('error', fail).on('end', fail);
    socket.once('connect', () => void (greet?.(socket) ?? Promise.resolve()).then(succeed, fail));
  });
}

export interface PoolOptions {
  /** How long an unused connection is kept; 0 for a new one with each request. */
  readonly idleMs: number;
  readonly answerTimeoutMs: number;
}

export function openPool(open: () => Promise<Socket>, { idleMs, answerTimeoutMs }: PoolOptions): Pool {
  // The origin only fills in a Host header that the client left out.
  return new Pool('http://localhost', {
    connect: (_options, done) =>
      void open().then(
        (socket) => done(null, socket),
        (error: Error) => done(error, null),
      ),
    pipelining: idleMs === 0 ? 0 : 1,
    keepAliveTimeout: idleMs || undefined,
    keepAliveMaxTimeout: idleMs || undefined,
    headersTimeout: answerTimeoutMs,
    bodyTimeout: 0,
    maxHeaderSize: 2 * limits.proxyHeadBytes,
  });
}
