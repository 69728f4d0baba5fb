import { once } from 'node:events';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import https from 'node:https';
import { createServer, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { KeyPair } from './certificates.ts';
import { open } from './http.ts';
import type { Sandbox } from './sandbox.ts';
import { until, type UntilOptions } from './until.ts';

export interface Connection {
  readonly socket: Socket;
  /** Nothing comes back on it ever again, as when a NAT has forgotten it. */
  silent: boolean;
}

/** One request from the client, and what has become of it so far. */
export class Exchange {
  readonly at = performance.now();
  readonly method: string;
  /** With the query. */
  readonly path: string;
  readonly isWatch: boolean;
  /** The API server's status, once it has answered. */
  status?: number;
  /** Bytes of body passed to the client. */
  bytesSent = 0;
  #reply?: { response: IncomingMessage; body: Buffer };

  constructor(
    readonly connection: Connection,
    readonly request: IncomingMessage,
    readonly body: string,
    private readonly response: ServerResponse,
    private readonly upstream: { url: string; agent: https.Agent },
  ) {
    this.method = request.method ?? '';
    this.path = request.url ?? '';
    this.isWatch = /[?&]watch=(true|1)\b/.test(this.path);
  }

  get json() {
    return JSON.parse(this.body);
  }

  /** Whether the client is still waiting or reading. */
  get isOpen(): boolean {
    return !this.connection.socket.destroyed && !this.response.writableEnded;
  }

  /** Sends the request on, whether or not the client still waits, and keeps the reply for `deliver`. */
  async land(): Promise<number> {
    const response = await this.#forward();
    this.#reply = { response, body: await buffer(response) };
    return (this.status = response.statusCode ?? 0);
  }

  deliver(): void {
    if (!this.#reply) throw new Error(`${this.method} ${this.path} has not landed`);
    const { response, body } = this.#reply;
    this.#reply = undefined;
    this.#head(response.statusCode ?? 0, response.headers);
    this.end(body);
  }

  /** What a proxy without faults does. */
  async pass(): Promise<void> {
    if (!this.isWatch) return this.land().then(() => this.deliver());
    const response = await this.#forward();
    this.status = response.statusCode ?? 0;
    if (!this.isOpen) return void response.destroy();
    this.response.once('close', () => response.destroy());
    this.#head(this.status, response.headers);
    for await (const chunk of response) this.#write(chunk);
    this.end();
  }

  /** Answers in the API server's place, with a Status object. */
  refuse(code: number, headers: OutgoingHttpHeaders = {}): void {
    this.#head(code, { 'content-type': 'application/json', ...headers });
    this.end(JSON.stringify(failureStatus(code, this.path)));
  }

  /** Answers as a gateway or a firewall might. */
  answer(code: number, body: string | object, headers: OutgoingHttpHeaders = {}): void {
    const isText = typeof body === 'string';
    this.#head(code, { 'content-type': isText ? 'text/html' : 'application/json', ...headers });
    this.end(isText ? body : JSON.stringify(body));
  }

  /** Answers 200 with one line of JSON that does not end before the client hangs up. */
  async flood(): Promise<void> {
    this.#head(200, { 'content-type': 'application/json' });
    this.#write('{"padding":"');
    const chunk = Buffer.alloc(1 << 16, 'x');
    const closed = new Promise((resolve) => this.response.once('close', resolve));
    while (this.isOpen && !this.connection.silent) {
      if (!this.#write(chunk)) await Promise.race([once(this.response, 'drain'), closed]);
    }
  }

  end(last: string | Uint8Array = ''): void {
    this.#write(last);
    if (this.#audible) this.response.end();
  }

  reset(): void {
    if (!this.connection.silent) this.connection.socket.destroy();
  }

  get #audible() {
    return this.isOpen && !this.connection.silent;
  }

  #forward() {
    const headers = endToEnd(this.request.headers);
    const { url, agent } = this.upstream;
    return open(url + this.path, { method: this.method, headers, body: this.body || undefined, agent });
  }

  #head(code: number, headers: OutgoingHttpHeaders) {
    if (this.#audible) this.response.writeHead(code, endToEnd(headers)).flushHeaders();
  }

  #write(chunk: string | Uint8Array) {
    if (!this.#audible || chunk.length === 0) return true;
    this.bytesSent += chunk.length;
    return this.response.write(chunk);
  }
}

function endToEnd(headers: OutgoingHttpHeaders): OutgoingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => name !== 'connection'));
}

function failureStatus(code: number, path = 'a watch') {
  const reason = { 403: 'Forbidden', 410: 'Expired', 429: 'TooManyRequests' }[code] ?? 'InternalError';
  return {
    kind: 'Status',
    apiVersion: 'v1',
    status: 'Failure',
    message: `injected ${code} on ${path}`,
    reason,
    code,
  };
}

/** Every given field must match. A string is looked for in the path. */
export type Match =
  { method?: string | string[]; path?: string | RegExp; watch?: boolean } | ((exchange: Exchange) => unknown);

export const EVERYTHING: Match = {};
export const WATCHES: Match = { watch: true };
const LOCKS = /\/(leases|configmaps|endpoints)\b/;
export const LOCK_READS: Match = { method: 'GET', path: LOCKS, watch: false };
export const LOCK_CREATES: Match = { method: 'POST', path: LOCKS };
export const LOCK_UPDATES: Match = { method: 'PUT', path: LOCKS };
export const LOCK_WRITES: Match = { method: ['POST', 'PUT'], path: LOCKS };

function matches(match: Match, exchange: Exchange): boolean {
  if (typeof match === 'function') return Boolean(match(exchange));
  const { method = exchange.method, path = '', watch = exchange.isWatch } = match;
  return (
    [method].flat().includes(exchange.method) &&
    (typeof path === 'string' ? exchange.path.includes(path) : path.test(exchange.path)) &&
    watch === exchange.isWatch
  );
}

/** A standing order for the requests that match. */
export class Fault {
  /** The requests that it has dealt with. */
  readonly hits: Exchange[] = [];

  constructor(
    readonly match: Match,
    readonly act: (exchange: Exchange) => unknown,
    /** How many more requests it will take. */
    public left: number,
  ) {}

  /** Waits for the nth hit, counting from 1. */
  hit(nth = 1, options?: UntilOptions): Promise<Exchange> {
    return until(() => this.hits[nth - 1], `request ${nth} to meet a fault`, { everyMs: 5, ...options });
  }

  remove(): void {
    this.left = 0;
  }
}

/** Stands between one client and a real API server. It ends TLS, so it passes tokens but no client certificates. */
export class FaultProxy {
  readonly requests: Exchange[] = [];
  readonly connections: Connection[] = [];
  url = '';
  /** The sandbox's account, by way of this proxy. */
  kubeconfig = '';
  readonly #tls: https.Server;
  readonly #byPort = new Map<number | undefined, Connection>();
  #faults: Fault[] = [];
  #swallowing = false;

  static async open({ scope, cluster, account }: Sandbox): Promise<FaultProxy> {
    const agent = new https.Agent({ keepAlive: true, ca: cluster.ca.cert, servername: 'localhost' });
    scope.defer(() => agent.destroy());
    const proxy = new FaultProxy({ url: cluster.url, agent }, cluster.serving);
    const port = await scope.serve(createServer({ noDelay: true }, (socket) => proxy.#accept(socket)));
    proxy.url = `https://127.0.0.1:${port}`;
    proxy.kubeconfig = account.kubeconfig({ server: proxy.url });
    return proxy;
  }

  private constructor(upstream: { url: string; agent: https.Agent }, { cert, key }: KeyPair) {
    this.#tls = https.createServer({ cert, key, keepAliveTimeout: 0 }, (request, response) => {
      const connection = this.#byPort.get(request.socket.remotePort);
      const serve = async (body: Buffer) => {
        if (connection)
          await this.#serve(new Exchange(connection, request, String(body), response, upstream));
      };
      // A client that hangs up in mid-request has asked for nothing.
      void buffer(request).then(serve, () => {});
    });
  }

  /** The requests so far that match. */
  seen(match: Match): Exchange[] {
    return this.requests.filter((exchange) => matches(match, exchange));
  }

  /** Has `act` deal with matching requests. Where several faults match, the oldest gets the request. */
  on(match: Match, act: Fault['act'], times = Infinity): Fault {
    const fault = new Fault(match, act, times);
    this.#faults.push(fault);
    return fault;
  }

  refuse(match: Match, code: number, { times = Infinity, headers = {} } = {}): Fault {
    return this.on(match, (exchange) => exchange.refuse(code, headers), times);
  }

  /** Neither forwards nor answers. Call `land()` on a hit to have it arrive late. */
  holdRequest(match: Match, times = 1): Fault {
    return this.on(match, () => {}, times);
  }

  /** Forwards, and keeps the reply back: for good, or until `deliver()` is called on the hit. */
  holdReply(match: Match, times = 1): Fault {
    return this.on(match, (exchange) => exchange.land(), times);
  }

  oversize(match: Match, times = Infinity): Fault {
    return this.on(match, (exchange) => exchange.flood(), times);
  }

  /** A partition: every connection falls silent for good, and so does each new one until `heal`. */
  swallow(): void {
    this.#swallowing = true;
    for (const connection of this.#byPort.values()) connection.silent = true;
  }

  /** The watches that are open now stay open and show nothing more. */
  silenceWatches(): void {
    for (const watch of this.openWatches()) watch.connection.silent = true;
  }

  /** Ends the open watches as the API server does when their history is gone: with a 410 in an ERROR event. */
  expireWatches(): void {
    const line = `${JSON.stringify({ type: 'ERROR', object: failureStatus(410) })}\n`;
    for (const watch of this.openWatches()) watch.end(line);
  }

  openWatches(): Exchange[] {
    return this.seen(({ isWatch, isOpen, status, connection }) => {
      return isWatch && isOpen && status === 200 && !connection.silent;
    });
  }

  /** Closes every connection, silent ones too. */
  resetConnections(): void {
    for (const { socket } of this.#byPort.values()) socket.destroy();
  }

  /** Removes every fault. */
  heal(): void {
    this.#swallowing = false;
    this.#faults = [];
  }

  /** For new connections. */
  useCertificate({ cert, key }: KeyPair): void {
    this.#tls.setSecureContext({ cert, key });
  }

  #accept(socket: Socket) {
    const connection = { socket, silent: this.#swallowing };
    const port = socket.remotePort;
    this.connections.push(connection);
    this.#byPort.set(port, connection);
    socket.on('error', () => {});
    socket.once('close', () => this.#byPort.get(port) === connection && this.#byPort.delete(port));
    if (connection.silent) socket.resume();
    else this.#tls.emit('connection', socket);
  }

  async #serve(exchange: Exchange) {
    this.requests.push(exchange);
    if (exchange.connection.silent) return;
    const fault = this.#faults.find(({ left, match }) => left > 0 && matches(match, exchange));
    if (fault) fault.left--;
    try {
      await (fault ? fault.act(exchange) : exchange.pass());
    } catch {
      // The API server is down or hung up, and the client gets to see the same.
      exchange.reset();
    }
    fault?.hits.push(exchange);
  }
}
