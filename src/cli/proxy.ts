// The proxy's flags.
import { isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { UsageError } from '../errors.ts';
import type { Address } from '../http/listen.ts';
import type { ProxySettings } from '../proxy/settings.ts';
import type { Config } from '../sidecar/config.ts';
import type { Setting, Settings } from './flags.ts';
import { durationMs, listenAddress, refuse } from './values.ts';

const PEER_PORT = 4042;
const EVERY_ADDRESS = ['', '0.0.0.0', '::'];
const LOCALHOST = ['localhost', '127.0.0.1', '::1'];

function appOf(setting: Setting): ProxySettings['app'] {
  const url = URL.canParse(setting.text) ? new URL(setting.text) : null;
  const protocol = url?.protocol === 'http:' ? 'http' : 'tcp';
  const port = Number(url?.port || (protocol === 'http' ? 80 : 0));
  if (
    url?.protocol !== `${protocol}:` ||
    port === 0 ||
    url.username + url.search + url.hash + url.pathname.slice(1) !== ''
  ) {
    refuse(setting, "is not an app's address: write http://HOST:PORT or tcp://HOST:PORT, with no path");
  }
  return { protocol, host: url.hostname.toLowerCase().replace(/^\[|\]$/g, ''), port };
}

function peerOf(settings: Settings): ProxySettings['peer'] {
  const podIp = settings.variable('POD_IP');
  const given =
    settings.given('proxy-peer') ?? (podIp && { from: 'POD_IP', text: `${podIp.text}:${PEER_PORT}` });
  const unknown =
    'the other sidecars would not know where to reach this one: set POD_IP from the downward API, or give --proxy-peer HOST:PORT';
  if (given === undefined) throw new UsageError(unknown);
  // A manifest that writes $(POD_IP):PORT cannot know whether that needs brackets.
  const text = given.text.replace(/^(.*)(?=:\d+$)/, (host) => (isIPv6(host) ? `[${host}]` : host));
  const bind = listenAddress({ ...given, text });
  if (bind.kind === 'unix') refuse(given, 'cannot be reached from other pods: write HOST:PORT');
  if (!EVERY_ADDRESS.includes(bind.host)) return { bind, host: null };
  if (podIp === undefined) throw new UsageError(unknown);
  return { bind, host: podIp.text };
}

function reaches({ host, port }: ProxySettings['app'], listener: Address): boolean {
  if (listener.kind === 'unix' || listener.port !== port) return false;
  const isLocalhost = [...LOCALHOST, ...EVERY_ADDRESS].includes(host);
  if (!EVERY_ADDRESS.includes(listener.host))
    return host === listener.host || (isLocalhost && LOCALHOST.includes(listener.host));
  const own = Object.values(networkInterfaces()).flatMap((each) => each?.map(({ address }) => address) ?? []);
  return isLocalhost || host.startsWith('127.') || own.includes(host);
}

export function readProxy(
  settings: Settings,
  own: Pick<Config, 'listen' | 'metricsListen'>,
): ProxySettings | null {
  const [listen, to] = [settings.optional('proxy-listen', listenAddress), settings.given('proxy-to')];
  if (listen === null) {
    settings.refuseAny(
      ['proxy-to', 'proxy-peer', 'proxy-wait', 'proxy-stop-delay'],
      'needs --proxy-listen: give the address for clients too',
    );
    return null;
  }
  if (to === undefined)
    throw new UsageError("--proxy-listen needs --proxy-to: give this pod's app, like http://127.0.0.1:8080");
  const [app, peer] = [appOf(to), peerOf(settings)];
  const listeners = {
    listen: own.listen,
    'metrics-listen': own.metricsListen,
    'proxy-listen': listen,
    'proxy-peer': peer.bind,
  };
  for (const [flag, address] of Object.entries(listeners)) {
    if (reaches(app, address)) refuse(to, `is the sidecar's own --${flag}: give the app's port`);
  }
  const waitMs = durationMs(settings.get('proxy-wait'));
  return { listen, app, peer, waitMs, stopDelayMs: durationMs(settings.get('proxy-stop-delay')) };
}
