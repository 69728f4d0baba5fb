// The `oidc` auth-provider of a kubeconfig: an ID token, which is refreshed when it is about to expire.
import { readFile } from 'node:fs/promises';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { WallMs } from '../clock.ts';
import { messageOf, quote } from '../errors.ts';
import { type JsonObject, parseObject, textOf } from '../json.ts';
import type { OidcProvider } from './access.ts';
import type { IssuedCredential } from './exec-plugin.ts';
import { routeTo } from './route.ts';

const TIMEOUT_MS = 15_000;
const REFRESH_AHEAD_MS = 60_000;

/** Unchecked: judging the token is the API server's job. */
function expiryOf(idToken: string): WallMs {
  if (idToken === '') return -Infinity;
  const { exp } = parseObject(Buffer.from(idToken.split('.')[1] ?? '', 'base64url').toString()) ?? {};
  return typeof exp === 'number' ? exp * 1000 : Infinity;
}

/** New tokens are kept in memory. The kubeconfig is never written. */
export class OidcSession {
  readonly #provider: OidcProvider;
  readonly #warn: (text: string) => void;
  #idToken: string;
  #refreshToken: string;

  constructor(provider: OidcProvider, warn: (text: string) => void) {
    this.#provider = provider;
    this.#warn = warn;
    this.#idToken = provider.idToken;
    this.#refreshToken = provider.refreshToken;
  }

  async issue(): Promise<IssuedCredential> {
    if (Date.now() >= expiryOf(this.#idToken) - REFRESH_AHEAD_MS) {
      await this.#refresh().catch((error: unknown) => {
        if (Date.now() < expiryOf(this.#idToken)) return;
        throw new Error(
          `the oidc id-token has expired, and cannot be refreshed (${messageOf(error)}): log in again`,
        );
      });
    }
    return { user: { token: this.#idToken }, expiresAt: expiryOf(this.#idToken) };
  }

  async #refresh(): Promise<void> {
    const { issuer, clientId, clientSecret } = this.#provider;
    if (issuer === null || this.#refreshToken === '')
      throw new Error('that needs an idp-issuer-url and a refresh-token');
    const discovery = await this.#ask(`${issuer.href.replace(/\/$/, '')}/.well-known/openid-configuration`);
    const endpoint = textOf(discovery.token_endpoint);
    if (endpoint === null) throw new Error('the issuer names no token_endpoint');

    // Issuers differ in where they look for the client's name and secret, so kubectl too tries both places.
    const grant = { grant_type: 'refresh_token', refresh_token: this.#refreshToken };
    const login = btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`);
    const tokens = await this.#ask(endpoint, grant, { authorization: `Basic ${login}` }).catch(() =>
      this.#ask(endpoint, {
        ...grant,
        client_id: clientId,
        ...(clientSecret ? { client_secret: clientSecret } : {}),
      }),
    );
    this.#refreshToken = textOf(tokens.refresh_token) || this.#refreshToken;
    if (typeof tokens.id_token !== 'string') throw new Error('the issuer gave no id_token');
    this.#idToken = tokens.id_token;
  }

  async #ask(
    address: string,
    form?: Record<string, string>,
    headers: OutgoingHttpHeaders = {},
  ): Promise<JsonObject> {
    const { caFile, caData, proxy } = this.#provider;
    const url = new URL(address);
    const ca = caData ? Buffer.from(caData, 'base64') : caFile ? await readFile(caFile) : undefined;
    const options = {
      method: form ? 'POST' : 'GET',
      headers: form ? { ...headers, 'content-type': 'application/x-www-form-urlencoded' } : headers,
      agent: (await routeTo(url, { ca }, proxy, this.#warn))({}),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (url.protocol === 'https:' ? https : http).request(url, options, resolve);
      request.on('error', reject).end(form && new URLSearchParams(form).toString());
    });
    const body = parseObject(await text(response));
    if (response.statusCode === 200 && body !== null) return body;
    throw new Error(`${url.host} answered HTTP ${response.statusCode} ${quote(textOf(body?.error) ?? '')}`);
  }
}
