// The ways to reach an app: through leasehold's proxy, or through HAProxy.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, request, tempDir, which } from '../test/harness/index.ts';
import { Replicas } from './replicas.ts';
import type { Server, Stage } from './stage.ts';

export const PROTOCOLS = ['http', 'tcp'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

const freeAddress = async () => `127.0.0.1:${await freePort()}`;

export const proxyUrl = ({ flags }: Server) => `http://${flags['proxy-listen']}/`;

/** A leader and a follower. `app` is HOST:PORT, and speaks HTTP whatever the proxy takes it for. */
export function proxiedPair(stage: Stage, protocol: Protocol, app: string): Promise<Replicas> {
  return Replicas.start(stage, 'leasehold', 2, async () => ({
    'proxy-listen': await freeAddress(),
    'proxy-peer': await freeAddress(),
    'proxy-to': `${protocol}://${app}`,
  }));
}

/** With one thread, as a sidecar has. Returns its URL. */
export async function startHaproxy(stage: Stage, protocol: Protocol, app: string): Promise<string> {
  const program = which('haproxy');
  if (!program) throw new Error('haproxy is not on PATH: install it (Debian: apt-get install haproxy)');
  const address = await freeAddress();
  const config = join(tempDir(), 'haproxy.cfg');
  writeFileSync(
    config,
    `global
  nbthread 1
  maxconn 256
listen app
  mode ${protocol}
  timeout connect 5s
  timeout client 30s
  timeout server 30s
  bind ${address}
  server app ${app}
`,
  );
  const url = `http://${address}/`;
  await stage.spawn(program, ['-db', '-f', config]).until(() => request(url), 'its first answer');
  return url;
}
