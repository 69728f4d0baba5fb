import { randomInt } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { text as readText } from 'node:stream/consumers';

export interface RequestOptions extends https.RequestOptions {
  body?: string | Buffer;
  /** For the whole exchange. */
  timeoutMs?: number;
}

export interface Reply<Body = any> {
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
  /** Undefined unless the reply says that it is JSON. */
  json: Body;
}

/** Resolves when the head of the reply is in. Uses a connection of its own unless given an `agent`. */
export function open(url: string, { body, ...options }: RequestOptions = {}): Promise<http.IncomingMessage> {
  const client = url.startsWith('https:') ? https : http;
  return new Promise((resolve, reject) => {
    client
      .request(url, { agent: false, ...options }, resolve)
      .on('error', reject)
      .end(body);
  });
}

export async function request<Body = any>(url: string, options: RequestOptions = {}): Promise<Reply<Body>> {
  const response = await open(url, { signal: AbortSignal.timeout(options.timeoutMs ?? 60_000), ...options });
  const text = await readText(response);
  const isJson = text !== '' && response.headers['content-type']?.includes('json');
  const json = isJson ? JSON.parse(text) : undefined;
  return { status: response.statusCode ?? 0, headers: response.headers, text, json };
}

export function hostPort(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Starts a server of the test's own, and returns its port. */
export function listen(server: Server, port = 0, host = '127.0.0.1'): Promise<number> {
  return new Promise((resolve, reject) => {
    server.once('error', reject).listen(port, host, () => resolve((server.address() as AddressInfo).port));
  });
}

/** A port that was handed out looks free until its server has started. */
const drawn = new Set<number>();

/** Below the ephemeral range, so that no outgoing connection takes the port while its server is down. */
export async function freePort(host = '127.0.0.1'): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 30_000);
    if (drawn.has(port)) continue;
    drawn.add(port);
    const server = createServer();
    try {
      await listen(server, port, host);
      await new Promise((resolve) => server.close(resolve));
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
