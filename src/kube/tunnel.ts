// Connections by way of an HTTP or SOCKS proxy. TLS runs through the tunnel, to the server itself.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { connect, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { formatDuration } from '../duration.ts';
import { messageOf } from '../errors.ts';
import type { Proxy } from './access.ts';
import { hostOf } from './proxy-choice.ts';
import { trustOf } from './trust.ts';

const TIMEOUT_MS = 10_000;
const SOCKS_PORT = 1080;

async function throughSocks(proxy: URL, host: string, port: number): Promise<Socket> {
  const { SocksClient } = await import('socks');
  const { socket } = await SocksClient.createConnection({
    command: 'connect',
    proxy: {
      host: hostOf(proxy),
      port: Number(proxy.port) || SOCKS_PORT,
      type: proxy.protocol.startsWith('socks4') ? 4 : 5,
      userId: unescape(proxy.username),
      password: unescape(proxy.password),
    },
    // The proxy resolves the name, except in SOCKS 4, which has no room for one.
    destination: { host: proxy.protocol === 'socks4:' ? (await lookup(host, 4)).address : host, port },
    timeout: TIMEOUT_MS,
  }).catch((error: unknown) => {
    // The library's error carries its options, and so the password.
    throw new Error(messageOf(error));
  });
  return socket;
}

async function throughHttp(proxy: URL, host: string, port: number, ca: Buffer | undefined): Promise<Socket> {
  const target = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  const login = Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`).toString('base64');
  const secure = proxy.protocol === 'https:';
  const request = (secure ? https : http).request({
    ...(secure ? await trustOf(hostOf(proxy), { ca, alsoSystem: true }) : {}),
    method: 'CONNECT',
    host: hostOf(proxy),
    port: proxy.port,
    path: target,
    headers: { host: target, ...(proxy.username ? { 'proxy-authorization': `Basic ${login}` } : {}) },
    agent: false,
  });
  const late = new Error(`no answer within ${formatDuration(TIMEOUT_MS)}`);
  const timer = setTimeout(() => request.destroy(late), TIMEOUT_MS);
  return new Promise<Socket>((resolve, reject) => {
    request.on('error', reject).on('connect', ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      reject(new Error(`it answered HTTP ${statusCode}`));
    });
    request.end();
  }).finally(() => clearTimeout(timer));
}

async function directly(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port });
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** The way to one server. */
export class Tunnel {
  readonly #proxy: Proxy;
  readonly #warn: (text: string) => void;
  /** An optional proxy has failed, and the server could be reached without it. */
  #bypassing = false;
  #warned = false;

  constructor(proxy: Proxy, warn: (text: string) => void) {
    this.#proxy = proxy;
    this.#warn = warn;
  }

  /** `tls` is null for plain HTTP. `ca` may vouch for an HTTPS proxy too, as in client-go. */
  agent(options: http.AgentOptions, tls: ConnectionOptions | null, ca?: Buffer): http.Agent {
    const agent = new (tls === null ? http : https).Agent(options);
    const createConnection = (
      { host, port }: { host: string; port: number | string },
      done: (error: unknown, socket?: Duplex) => void,
    ): void => {
      this.#open(host, Number(port), ca)
        .then((socket) => (tls === null ? socket : this.#secure(socket.setNoDelay(), host, tls)))
        .then((socket) => done(null, socket), done);
    };
    return Object.assign(agent, { createConnection });
  }

  #secure(socket: Socket, host: string, tls: ConnectionOptions): Socket {
    // A firewall may accept a direct connection and go no further.
    const giveUp = (): void => void (this.#bypassing = false);
    const secure = connectTls({ ...tls, host, socket }, () => secure.off('close', giveUp));
    return secure.once('close', giveUp);
  }

  async #open(host: string, port: number, ca: Buffer | undefined): Promise<Socket> {
    const { url, source, optional } = this.#proxy;
    if (this.#bypassing) {
      const socket = await directly(host, port).catch(() => null);
      if (socket !== null) return socket;
      this.#bypassing = false;
    }
    try {
      return await (url.protocol.startsWith('socks')
        ? throughSocks(url, host, port)
        : throughHttp(url, host, port, ca));
    } catch (error) {
      const problem = `the proxy ${url.host} (${source}) did not connect to ${host}: ${messageOf(error)}`;
      const socket = optional ? await directly(host, port).catch(() => null) : null;
      if (socket === null) throw new Error(problem, { cause: error });
      if (!this.#warned) this.#warn(`${problem}. Connecting directly: add ${host} to NO_PROXY`);
      this.#bypassing = this.#warned = true;
      return socket;
    }
  }
}
