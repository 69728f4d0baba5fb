// `--proxy-listen`: carries every pod's traffic to the leader's app, and keeps it through a handover (rule 27).
import type { Server as HttpServer } from 'node:http';
import { createServer, type Server, type Socket } from 'node:net';
import type { Election } from '../election/view.ts';
import { formatAddress, listenWith } from '../http/listen.ts';
import { limits } from '../limits.ts';
import type { Metrics } from '../outputs/metrics.ts';
import { AppRoute } from './app-route.ts';
import { Clients } from './clients.ts';
import { TCP_KEEP_ALIVE_MS } from './connections.ts';
import { sendProblem } from './exchange.ts';
import { answerGreeting, greetingFor } from './greeting.ts';
import { createHttpServer, RETRY_SOON, serveHttpClient, serveHttpPeer } from './http.ts';
import { Peers } from './peers.ts';
import { type Outcome, OUTCOMES, type Route } from './route.ts';
import { Router } from './router.ts';
import type { ProxySettings } from './settings.ts';
import { serveTcpClient, serveTcpPeer } from './tcp.ts';

export interface Proxy {
  readonly addresses: { readonly proxyListen: readonly string[]; readonly proxyPeer: readonly string[] };
  /** Call it once the election has been told to stop. That goes on until the clients have gone. */
  seeClientsOff(): void;
  stop(): Promise<void>;
}

interface Parts {
  readonly app: Route;
  readonly router: Router;
  readonly clients: Clients;
  readonly count: (outcome: Outcome) => void;
}

/** What differs between HTTP and TCP. */
interface Protocol {
  createClientServer(): Server;
  servePeer(socket: Socket): void;
  closeIdle(sockets: ReadonlySet<Socket>): void;
}

function http({ app, router, clients, count }: Parts, { waitMs }: ProxySettings): Protocol {
  const servers: HttpServer[] = [];
  const forPeers = createHttpServer(false, (exchange) => serveHttpPeer(exchange, app));
  return {
    createClientServer() {
      const server = createHttpServer(true, async (exchange) => {
        const { request, response } = exchange;
        if (!clients.isOverLimit(request.socket)) {
          return count(await clients.during(response, () => serveHttpClient(exchange, router, waitMs)));
        }
        const message = `the limit of ${limits.proxyConnections} connections is reached`;
        sendProblem(response, 503, message, { ...RETRY_SOON, connection: 'close' });
        count('over-limit');
      });
      servers.push(server);
      return server;
    },
    servePeer(socket) {
      answerGreeting(socket, 'yes');
      forPeers.emit('connection', socket);
    },
    closeIdle(sockets) {
      for (const server of servers) server.closeIdleConnections();
      // Node takes a connection that has never sent anything for a busy one.
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    },
  };
}

function tcp({ app, router, clients, count }: Parts): Protocol {
  const options = {
    pauseOnConnect: true,
    allowHalfOpen: true,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: TCP_KEEP_ALIVE_MS,
  };
  return {
    createClientServer: () =>
      createServer(options, (socket) => {
        socket.on('error', () => {});
        if (!clients.isOverLimit(socket)) return void serveTcpClient(socket, router).then(count);
        socket.destroy();
        count('over-limit');
      }),
    servePeer: (socket) => void serveTcpPeer(socket, app),
    closeIdle: () => {},
  };
}

export async function startProxy(
  settings: ProxySettings,
  election: Election,
  metrics: Metrics,
): Promise<Proxy> {
  const app = new AppRoute(election, settings);
  const router = new Router(election, settings, app);
  const clients = new Clients(election);
  const help = "Requests and TCP connections of this sidecar's own clients, by what became of them.";
  const add = metrics.counter('leasehold_proxy_requests_total', help, 'outcome', OUTCOMES);
  metrics.gauge('leasehold_proxy_waiting', 'Requests that wait here for a leader.', () => router.waiting);
  const parts = { app, router, clients, count: (outcome: Outcome) => add(outcome, 1) };
  const protocol = settings.app.protocol === 'http' ? http(parts, settings) : tcp(parts);

  const greeting = greetingFor(election.subject, election.details().id, settings);
  const peers = new Peers(greeting, app, (socket) => protocol.servePeer(socket));
  const peerPort = await listenWith('--proxy-peer', settings.peer.bind, () => peers.createServer());
  const [bound = ''] = peerPort.addresses;
  const { host } = settings.peer;
  const port = Number(bound.slice(bound.lastIndexOf(':') + 1));
  election.command({
    type: 'proxy',
    address: host === null ? bound : formatAddress({ kind: 'tcp', host, port }),
  });
  const clientPort = await listenWith('--proxy-listen', settings.listen, () =>
    clients.countOn(protocol.createClientServer()),
  );

  return {
    addresses: { proxyListen: clientPort.addresses, proxyPeer: peerPort.addresses },
    seeClientsOff() {
      const closeIdle = (sockets: ReadonlySet<Socket>): void => {
        router.cutStreams();
        protocol.closeIdle(sockets);
      };
      void clients.seeOff(closeIdle, settings.waitMs + election.timings.drainTimeoutMs);
    },
    stop: () => peers.stop(),
  };
}
