// Whatever kubectl connects through, and every field of its kubeconfig.
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import type { ClusterAccess } from '../../src/kube/access.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { findClusterAccess } from '../../src/kube/config.ts';
import { Credentials } from '../../src/kube/credentials.ts';
import { test } from '../harness/fixtures.ts';
import { base64, createAuthority, freePort, type KubeconfigOptions, type Sandbox } from '../harness/index.ts';
import { servingCertificate, STEADY_TIMINGS, tempDir } from '../harness/index.ts';
import { FaultProxy } from '../harness/proxy.ts';

/** No resolver knows this name, so only a proxy leads to it. */
const HIDDEN = 'api.invalid';

const accessOf = ({ account }: Sandbox, options: Partial<KubeconfigOptions>) =>
  findClusterAccess({ kubeconfig: account.kubeconfig(options) }, {});

/** Whom the API server takes us for, or why it could not be asked. */
async function whoAmI({ scope }: Sandbox, access: ClusterAccess, warn?: (text: string) => void) {
  const client = new KubeClient(new Credentials(access, warn), { timeoutMs: 30_000 });
  scope.defer(() => client.close());
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  const reply: any = await client.request({ verb: 'create', path, body: {} });
  return reply.body?.status.userInfo ?? reply.failure.message;
}

async function expectToLead(sandbox: Sandbox, options: Partial<KubeconfigOptions>, env = {}) {
  await sandbox.seedReleased();
  const flags = { kubeconfig: sandbox.account.kubeconfig(options) };
  await (await sandbox.sidecar('a', { timings: STEADY_TIMINGS, flags, env })).untilLeader();
}

/** The API server, behind a certificate for this name. Returns its port. */
async function serveAs(sandbox: Sandbox, name: string, ca = sandbox.cluster.ca) {
  const front = await FaultProxy.open(sandbox);
  front.useCertificate(await servingCertificate(ca, [name]));
  return Number(new URL(front.url).port);
}

function relay(client: Duplex, port: number) {
  const server = connect(port, '127.0.0.1');
  client
    .on('error', () => {})
    .on('close', () => server.destroy())
    .pipe(server);
  server.on('error', () => client.destroy()).pipe(client);
}

/** Leads every tunnel to one port, and notes what was asked for. */
function tunnelTo(proxy: Server, port: number) {
  const asked = new Set<string>();
  proxy.on('connect', ({ url, headers }, client) => {
    asked.add(`${url} ${atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '')}`.trim());
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    relay(client, port);
  });
  return asked;
}

describe.concurrent('trust', () => {
  test('an intermediate certificate is enough, without its root', async ({ sandbox }) => {
    const intermediate = await createAuthority('intermediate', await createAuthority('root'));
    const server = `https://127.0.0.1:${await serveAs(sandbox, '127.0.0.1', intermediate)}`;
    await expectToLead(sandbox, { server, ca: intermediate.cert });
  });

  test.for(['SSL_CERT_FILE', 'SSL_CERT_DIR', 'NODE_EXTRA_CA_CERTS'])(
    'where no authority is named, those in %s count',
    async (name, { sandbox }) => {
      const dir = tempDir();
      writeFileSync(join(dir, 'corp.pem'), sandbox.cluster.ca.cert);
      await expectToLead(
        sandbox,
        { ca: undefined },
        { [name]: name.endsWith('DIR') ? dir : join(dir, 'corp.pem') },
      );
    },
  );

  test('an unknown authority, and a certificate for another address, are refused', async ({ sandbox }) => {
    expect(await whoAmI(sandbox, accessOf(sandbox, { ca: undefined }))).toMatch(/certificate/);
    const as = (name: string) => whoAmI(sandbox, accessOf(sandbox, { cluster: { 'tls-server-name': name } }));
    expect(await as('::2')).toMatch(/certificate is for .* not for ::2/);
    expect(await as('::1')).toMatchObject({ username: sandbox.account.user });
  });
});

describe.concurrent('proxies', () => {
  test('socks5 resolves the name, and the certificate must bear it', async ({ sandbox, scope }) => {
    let port = await serveAs(sandbox, HIDDEN);
    const names = new Set<string>();
    const socks = createTcpServer((client) => {
      client
        .on('error', () => {})
        .once('data', () => {
          client.write(Buffer.from([5, 0]));
          client.once('data', (request: Buffer) => {
            names.add(request.subarray(5, -2).toString());
            client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            relay(client, port);
          });
        });
    });
    const cluster = { 'proxy-url': `socks5://127.0.0.1:${await scope.serve(socks)}` };
    await expectToLead(sandbox, { server: `https://${HIDDEN}`, cluster });
    expect(names).toEqual(new Set([HIDDEN]));

    port = await serveAs(sandbox, 'localhost');
    const elsewhere = accessOf(sandbox, { server: 'https://192.0.2.1', cluster });
    expect(await whoAmI(sandbox, elsewhere)).toMatch(/not for 192\.0\.2\.1/);
  });

  test('HTTPS_PROXY is used, with its password', async ({ sandbox, scope }) => {
    const proxy = createServer();
    const asked = tunnelTo(proxy, await serveAs(sandbox, HIDDEN));
    const HTTPS_PROXY = `http://me:p%40ss@127.0.0.1:${await scope.serve(proxy)}`;
    await expectToLead(sandbox, { server: `https://${HIDDEN}` }, { HTTPS_PROXY });
    expect(asked).toEqual(new Set([`${HIDDEN}:443 me:p@ss`]));
  });

  test('an HTTPS proxy leads to an IPv6 address', async ({ sandbox, scope }) => {
    const proxy = createHttpsServer(sandbox.cluster.serving);
    const asked = tunnelTo(proxy, sandbox.cluster.port);
    const cluster = { 'proxy-url': `https://127.0.0.1:${await scope.serve(proxy)}` };
    await expectToLead(sandbox, { server: 'https://[::1]:6443', cluster });
    expect(asked).toEqual(new Set(['[::1]:6443']));
  });

  test("a proxy that fails is named, and only a variable's is gone without", async ({ sandbox }) => {
    const cluster = { 'proxy-url': `http://me:secret@127.0.0.1:${await freePort()}` };
    const access = accessOf(sandbox, { cluster });
    expect(await whoAmI(sandbox, access)).toMatch(/^the proxy 127\S+ \(proxy-url\) .*ECONNREFUSED/);

    const warnings: string[] = [];
    const proxy = { ...access.proxy!, source: 'HTTPS_PROXY', optional: true };
    const me = await whoAmI(sandbox, { ...access, proxy }, (warning) => warnings.push(warning));
    expect(me).toMatchObject({ username: sandbox.account.user });
    expect(warnings).toEqual([expect.stringMatching(/^the proxy 127\S+ \(HTTPS_PROXY\).* to NO_PROXY$/)]);
  });
});

describe.concurrent('kubeconfig fields', () => {
  test('as, as-uid, as-groups and as-user-extra', async ({ sandbox }) => {
    const extra = { 'example.com/team': ['a', 'b'] };
    const as = { as: 'zoë', 'as-uid': '42', 'as-groups': ['x', 'y'], 'as-user-extra': extra };
    const me = await whoAmI(
      sandbox,
      accessOf(sandbox, { user: { token: sandbox.cluster.adminToken, ...as } }),
    );
    expect(me).toEqual({ username: 'zoë', uid: '42', groups: ['x', 'y', 'system:authenticated'], extra });
    expect(() => accessOf(sandbox, { user: { 'as-uid': '42' } })).toThrow('as-uid without as');
  });

  test('they are read from UTF-16 of either byte order', ({ sandbox }) => {
    const little = Buffer.from(`\ufeff${readFileSync(sandbox.kubeconfig, 'utf8')}`, 'utf16le');
    for (const bytes of [little, Buffer.from(little).swap16()]) {
      const kubeconfig = join(tempDir(), 'config');
      writeFileSync(kubeconfig, bytes);
      expect(findClusterAccess({ kubeconfig }, {}).user.token).toBe(sandbox.account.token);
    }
  });

  test('one that has no effect is named', ({ sandbox }) => {
    const user = { tokenfile: 'x', 'auth-provider': { name: 'openstack' } };
    expect(accessOf(sandbox, { user }).warnings).toEqual([
      expect.stringContaining('unknown user field "tokenfile"'),
      expect.stringContaining('auth-provider "openstack"'),
    ]);
  });

  test("an exec plugin gets the cluster's config, and a missing one gives its hint", async ({ sandbox }) => {
    const told = join(tempDir(), 'told');
    const credential = JSON.stringify({ status: { token: sandbox.account.token } });
    const args = ['-c', 'printf %s "$KUBERNETES_EXEC_INFO" > "$0"; printf %s "$1"', told, credential];
    const exec = { command: 'sh', args, provideClusterInfo: true, installHint: 'Ask the platform team.' };
    const cluster = {
      extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }],
    };
    expect(await whoAmI(sandbox, accessOf(sandbox, { user: { exec }, cluster }))).toHaveProperty('username');
    expect(JSON.parse(readFileSync(told, 'utf8')).spec.cluster.config).toEqual({ audience: 'x' });

    const missing = { exec: { ...exec, command: join(tempDir(), 'missing') } };
    expect(await whoAmI(sandbox, accessOf(sandbox, { user: missing }))).toContain(exec.installHint);
  });

  test('an expired oidc token is refreshed, or the cause is named', async ({ sandbox, scope }) => {
    // The API server does not care who hands out a token that it accepts.
    const issuer = createHttpsServer(sandbox.cluster.serving, async (request, response) => {
      const form = new URLSearchParams(await text(request));
      if (request.url === '/realm/.well-known/openid-configuration')
        return response.end(JSON.stringify({ token_endpoint: `${url}/token` }));
      const granted = form.get('refresh_token') === 'good' && form.get('client_secret') === 's';
      response.statusCode = granted ? 200 : 400;
      return response.end(
        JSON.stringify(granted ? { id_token: sandbox.account.token } : { error: 'invalid_grant' }),
      );
    });
    const url: string = `https://127.0.0.1:${await scope.serve(issuer)}/realm`;
    const config = {
      'idp-issuer-url': url,
      'idp-certificate-authority-data': base64(sandbox.cluster.ca.cert),
      'client-id': 'c',
      'client-secret': 's',
      'id-token': `x.${base64('{"exp":1}')}.x`,
    };
    const userWith = (token: string) => ({
      user: { 'auth-provider': { name: 'oidc', config: { ...config, 'refresh-token': token } } },
    });
    await expectToLead(sandbox, userWith('good'));
    expect(await whoAmI(sandbox, accessOf(sandbox, userWith('bad')))).toMatch(
      /oidc .*invalid_grant.*log in again/,
    );
  });
});
