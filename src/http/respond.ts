import type { ServerResponse } from 'node:http';

export const JSON_TYPE = 'application/json; charset=utf-8';

export function sendText(
  response: ServerResponse,
  status: number,
  type: string,
  body: string,
  bytes: number = Buffer.byteLength(body),
): void {
  response.writeHead(status, [
    'content-type',
    type,
    'cache-control',
    'no-store',
    'content-length',
    `${bytes}`,
  ]);
  response.end(body);
}

export function sendJson(response: ServerResponse, status: number, document: object): void {
  sendText(response, status, JSON_TYPE, JSON.stringify(document));
}

export function sendError(response: ServerResponse, status: number, message: string): void {
  sendJson(response, status, { message });
}

/** Closing the connection keeps a refused client from holding on to one. */
export function sendTooMany(response: ServerResponse, limit: number, what: string): void {
  response.shouldKeepAlive = false;
  sendError(response, 429, `the limit of ${limit} open ${what} is reached: close some first`);
}
