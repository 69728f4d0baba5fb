// `--proxy-to http://`: reads requests from connections that it is handed, be they clients' or other sidecars'.
import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { formatDuration } from '../duration.ts';
import { codeOf } from '../errors.ts';
import { refuseRaw } from '../http/listen.ts';
import { Pipelining } from '../http/pipelining.ts';
import { limits } from '../limits.ts';
import { type Exchange, exchangeOf, hasBody, sendProblem } from './exchange.ts';
import { forward } from './forward.ts';
import { REFUSED_HEADER } from './headers.ts';
import { isRefusal, type Outcome, type Route } from './route.ts';
import type { Router } from './router.ts';

const HEAD_TIMEOUT_MS = 30_000;
/** Above the idle limit of Go's client and of the other sidecars, so that they close first. */
const IDLE_TIMEOUT_MS = 120_000;
export const RETRY_SOON = { 'retry-after': '1' };

function refuseMalformed(error: Error, socket: Duplex): void {
  if (codeOf(error) === 'HPE_HEADER_OVERFLOW') {
    refuseRaw(
      socket,
      503,
      `the request line and headers are over the limit of ${limits.proxyHeadBytes} bytes`,
    );
  } else if (codeOf(error)?.startsWith('HPE_')) {
    refuseRaw(socket, 400, 'this is not a valid HTTP request');
  } else {
    socket.destroy();
  }
}

/** Java's client offers h2c with any request. A server may ignore an offer, so it is read again without. */
function withoutUpgrade({ method, url, httpVersion, rawHeaders }: IncomingMessage): Buffer {
  const lines = rawHeaders.flatMap((name, index) =>
    index % 2 === 1 || name.toLowerCase() === 'upgrade' ? [] : `${name}: ${rawHeaders[index + 1]}`,
  );
  return Buffer.from([`${method} ${url} HTTP/${httpVersion}`, ...lines, '', ''].join('\r\n'), 'latin1');
}

export function createHttpServer(fromClient: boolean, serve: (exchange: Exchange) => Promise<void>): Server {
  const pipelining = new Pipelining();
  const handle = async (
    request: IncomingMessage,
    response: ServerResponse,
    upgrade: Duplex | null,
  ): Promise<void> => {
    const exchange = await exchangeOf(request, response, upgrade, fromClient);
    if (!response.destroyed && !request.socket.destroyed) await serve(exchange);
  };
  const options = {
    // The client's sidecar adds a few headers.
    maxHeaderSize: (fromClient ? 1 : 3) * limits.proxyHeadBytes,
    headersTimeout: HEAD_TIMEOUT_MS,
    requestTimeout: 0,
    keepAliveTimeout: IDLE_TIMEOUT_MS,
    requireHostHeader: false,
    noDelay: true,
  };
  const server = createServer(options, (request, response) => {
    if (response.socket === null)
      pipelining.defer(request, response, () => void handle(request, response, null));
    else void handle(request, response, null);
  });
  // The limit in bytes is enough, and past this one Node would drop headers in silence.
  server.maxHeadersCount = 0;
  server.on('connection', (socket) => pipelining.add(socket)).on('clientError', refuseMalformed);
  server.on('upgrade', (request, socket, rest) => {
    socket.on('error', () => {}).unshift(rest);
    if (hasBody(request) || /^h2c$/i.test(request.headers.upgrade ?? '')) {
      socket.unshift(withoutUpgrade(request));
      server.emit('connection', socket);
    } else if (socket instanceof Socket) {
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      response.on('finish', () => socket.destroySoon()).assignSocket(socket);
      socket.on('drain', () => response.emit('drain'));
      void handle(request, response, socket);
    }
  });
  return server;
}

export async function serveHttpClient(exchange: Exchange, router: Router, waitMs: number): Promise<Outcome> {
  const { response } = exchange;
  const outcome = await router.deliver(
    (route) => forward(route, exchange),
    () => response.destroyed,
  );
  if (outcome === 'over-limit') {
    sendProblem(
      response,
      503,
      `the limit of ${limits.proxyWaiting} requests that wait for a leader is reached`,
      RETRY_SOON,
    );
  } else if (isRefusal(outcome)) {
    const message = `no app has seen this request, after a wait of ${formatDuration(waitMs)}: ${router.describe(outcome)}`;
    sendProblem(response, outcome === 'app-down' ? 502 : 503, message, RETRY_SOON);
  }
  return outcome;
}

/** Never sent further, and never kept: it waits at the sidecar that it first came to. */
export async function serveHttpPeer(exchange: Exchange, app: Route): Promise<void> {
  const attempt = await forward(app, exchange);
  if (isRefusal(attempt)) sendProblem(exchange.response, 503, attempt, { [REFUSED_HEADER]: attempt });
}
