// Keeps the token, the client certificate and the CA fresh.
import { readFile } from 'node:fs/promises';
import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node';
import { type Instant, msLeft, systemClock } from '../clock.ts';
import { objectOf } from '../json.ts';
import type { ClusterAccess } from './access.ts';
import { type ExecCredential, runExecPlugin } from './exec-plugin.ts';

const REREAD_MS = 60_000;
const MIN_REREAD_MS = 1000;

export interface Material {
  readonly headers: OutgoingHttpHeaders;
  readonly tls: Pick<RequestOptions, 'ca' | 'cert' | 'key' | 'rejectUnauthorized' | 'servername'>;
  /** Equal for two materials whose connections are interchangeable. */
  readonly tlsIdentity: string;
  /** The library's own agent, if the kubeconfig has a `proxy-url`. */
  readonly proxyAgent: Agent | null;
}

export class Credentials {
  readonly server: URL;
  readonly #access: ClusterAccess;
  #material: Material | null = null;
  #suspect = true;
  #rereadAt: Instant = systemClock();
  #loading: Promise<Material> | null = null;
  #fromPlugin: (ExecCredential & { readonly renewAt: number }) | null = null;

  constructor(access: ClusterAccess) {
    this.#access = access;
    this.server = new URL(access.cluster.server);
  }

  /** At once while the material is good: its successor loads in the background, and delays no renewal. */
  get(): Material | Promise<Material> {
    const expired = Date.now() >= (this.#fromPlugin?.expiresAt ?? Infinity);
    if (this.#material === null || this.#suspect || expired) return this.#load();
    if (msLeft(this.#rereadAt, systemClock()) <= 0) this.#load().catch(() => {});
    return this.#material;
  }

  /** After a 401 everything is fetched again; after a failed connection, only the files, for a new CA. */
  doubt(what: 'identity' | 'files'): void {
    // A plugin that is due to run must not hold up the retry of a mere connection.
    if (what === 'identity' || Date.now() < (this.#fromPlugin?.renewAt ?? Infinity)) this.#suspect = true;
    if (what === 'identity') this.#fromPlugin = null;
  }

  #load(): Promise<Material> {
    this.#loading ??= this.#read()
      .then(
        (material) => (this.#material = material),
        (error: unknown) => {
          // A file can be missing or half written for a moment while it is replaced, and the old content may still work.
          if (this.#material === null || this.#access.exec !== null) throw error;
          return this.#material;
        },
      )
      .then((material) => {
        this.#suspect = false;
        return material;
      })
      .finally(() => {
        const { mono, wall } = systemClock();
        const pluginDueAt = Math.max(this.#fromPlugin?.renewAt ?? Infinity, wall + MIN_REREAD_MS);
        this.#rereadAt = { mono: mono + REREAD_MS, wall: pluginDueAt };
        this.#loading = null;
      });
    return this.#loading;
  }

  async #read(): Promise<Material> {
    const { cluster, user, tokenFile, exec } = this.#access;
    if (exec !== null && Date.now() >= (this.#fromPlugin?.renewAt ?? -Infinity)) {
      const credential = await runExecPlugin(exec, cluster);
      const lifeMs = credential.expiresAt - Date.now();
      this.#fromPlugin = { ...credential, renewAt: credential.expiresAt - Math.min(lifeMs / 5, REREAD_MS) };
    }
    const token = (tokenFile === null ? user.token : await readFile(tokenFile, 'utf8'))?.trim();
    if (tokenFile !== null && token === '') throw new Error(`the token file ${tokenFile} is empty`);

    // A new KubeConfig each time, since one caches its first CA for good.
    const config = new KubeConfig();
    const plain = this.server.protocol === 'http:';
    config.loadFromClusterAndUser(
      { ...cluster, skipTLSVerify: cluster.skipTLSVerify || plain },
      { ...user, token, ...this.#fromPlugin?.user },
    );
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);

    const { ca, cert, key, rejectUnauthorized = true, servername, agent, auth } = options;
    // Throws while a rotation has written only one of the two, and the old pair then stays in use.
    if (cert !== undefined) createSecureContext({ cert, key });
    const tls = { ca, cert, key, rejectUnauthorized, ...(servername ? { servername } : {}) };
    const headers = Object.entries(objectOf(options.headers)).map(([name, value]) => [name, String(value)]);
    if (auth) headers.push(['Authorization', `Basic ${Buffer.from(auth).toString('base64')}`]);
    return {
      // Like kubectl, send no credentials over plain HTTP: a local `kubectl proxy` adds its own.
      headers: plain ? {} : Object.fromEntries(headers),
      tls,
      tlsIdentity: [ca, cert, key].map((pem) => (Buffer.isBuffer(pem) ? pem.toString() : '')).join(),
      proxyAgent: cluster.proxyUrl && typeof agent === 'object' ? agent : null,
    };
  }
}
