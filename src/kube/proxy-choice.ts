// Which proxy the environment names for a server. The rules are those of Go's `net/http`, and so of kubectl.
import { BlockList, isIP } from 'node:net';
import type { Proxy } from './access.ts';

const SCHEMES = /^(https?|socks|socks4a?|socks5h?):$/;
const LOOPBACK = ['127.0.0.0/8', '::1'];

/** Null unless the text is the URL of a proxy that we can use. */
export function parseProxyUrl(text: string): URL | null {
  const url = URL.canParse(text) ? new URL(text) : null;
  return url !== null && SCHEMES.test(url.protocol) && url.hostname !== '' ? url : null;
}

/** Without the brackets of an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

/** `range` is an address, or a network in CIDR notation. */
function inRange(address: string, range: string): boolean {
  const [network = '', bits] = range.split('/');
  const family = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 6 ? 'ipv6' : 'ipv4');
  const allBits = isIP(network) === 6 ? 128 : 32;
  if (!isIP(network) || !/^\d+$/.test(bits ?? '0') || Number(bits) > allBits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits ?? allBits), family(network));
  return list.check(address, family(address));
}

function exempts(entry: string, host: string, port: string): boolean {
  const [, bracketed, plain, onlyPort = port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  const pattern = bracketed ?? plain ?? entry;
  if (entry === '*') return true;
  if (pattern === '' || onlyPort !== port) return false;
  if (isIP(host)) return inRange(host, pattern);
  // A leading dot leaves out the domain itself.
  const domain = pattern.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

/** A string says why the variable is of no use. It never quotes the value, which may hold a password. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): Proxy | string | null {
  const secure = server.protocol === 'https:';
  const source = (secure ? ['HTTPS_PROXY', 'https_proxy'] : ['HTTP_PROXY', 'http_proxy']).find(
    (name) => env[name],
  );
  if (source === undefined) return null;

  const [host, port] = [hostOf(server), server.port || (secure ? '443' : '80')];
  const entries = [...LOOPBACK, ...(env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',')];
  if (host === 'localhost' || entries.some((entry) => exempts(entry.trim(), host, port))) return null;

  const text = env[source]?.trim() ?? '';
  const url = parseProxyUrl(text.includes('://') ? text : `http://${text}`);
  return url === null
    ? `${source} is not the URL of a proxy, and is ignored: write it like http://host:3128`
    : { url, source, optional: true };
}
