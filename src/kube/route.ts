// Makes the agents that connect to one server, directly or through its proxy.
import http from 'node:http';
import https from 'node:https';
import type { Proxy } from './access.ts';
import { hostOf } from './proxy-choice.ts';
import { type TlsSettings, trustOf } from './trust.ts';

export type NewAgent = (options: http.AgentOptions) => http.Agent;

export async function routeTo(
  server: URL,
  settings: TlsSettings & { readonly serverName?: string | undefined },
  proxy: Proxy | null,
  warn: (text: string) => void,
): Promise<NewAgent> {
  const tls =
    server.protocol === 'https:' ? await trustOf(settings.serverName || hostOf(server), settings) : null;
  if (proxy === null)
    return (options) => (tls === null ? new http.Agent(options) : new https.Agent({ ...options, ...tls }));
  const tunnel = new (await import('./tunnel.ts')).Tunnel(proxy, warn);
  return (options) => tunnel.agent(options, tls, settings.ca);
}
