// A request in the form in which it can be tried again, however large its body.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { JSON_TYPE } from '../http/respond.ts';
import { requestHeaders } from './headers.ts';

/** Until then no app has the request, so no app's time-out can end it. */
const FIRST_BYTES_TIMEOUT_MS = 30_000;

export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly headers: readonly string[];
  /** The body's first bytes. No more is read until an app is sure to get them. */
  readonly start: Buffer | null;
  readonly isWhole: boolean;
  /** The client's connection, if it asks to change protocol. */
  readonly upgrade: Duplex | null;
  readonly fromClient: boolean;
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

/** Null for a body that turns out to be empty, or a client that has gone. */
function firstBytes(request: IncomingMessage): Promise<Buffer | null> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => request.destroy(), FIRST_BYTES_TIMEOUT_MS);
    const read = (): void => {
      const bytes: unknown = request.read();
      if (bytes === null && !request.complete && !request.destroyed) return;
      clearTimeout(timer);
      request.off('readable', read).off('close', read);
      resolve(Buffer.isBuffer(bytes) ? bytes : null);
    };
    request.on('readable', read).on('close', read);
  });
}

/** The head goes out with the body's first bytes, so the gate is checked only once those are here. */
export async function exchangeOf(
  request: IncomingMessage,
  response: ServerResponse,
  upgrade: Duplex | null,
  fromClient: boolean,
): Promise<Exchange> {
  const headers = requestHeaders(request, fromClient);
  const start = hasBody(request) ? await firstBytes(request) : null;
  const isWhole = start === null || start.length === Number(request.headers['content-length']);
  return { request, response, headers, start, isWhole, upgrade, fromClient };
}

export function sendProblem(
  response: ServerResponse,
  status: number,
  message: string,
  headers: Record<string, string> = {},
): void {
  if (response.headersSent || response.destroyed) return void response.destroy();
  response.writeHead(status, { 'content-type': JSON_TYPE, 'cache-control': 'no-store', ...headers });
  response.end(JSON.stringify({ message }));
  // The rest of the body stands between this request and the next.
  response.req.resume();
}
