import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { describe, expect } from 'vitest';
import { UsageError } from '../../src/errors.ts';
import { KubeClient } from '../../src/kube/client.ts';
import type { ClusterAccess } from '../../src/kube/access.ts';
import { findClusterAccess } from '../../src/kube/config.ts';
import { Credentials } from '../../src/kube/credentials.ts';
import { test } from '../harness/fixtures.ts';
import { base64, createAuthority, freePort, kubeconfigDocument, Sandbox, tempDir } from '../harness/index.ts';
import {
  STEADY_TIMINGS,
  until,
  writeYaml,
  type KubeconfigOptions,
  type SidecarOptions,
} from '../harness/index.ts';

async function start(sandbox: Sandbox, kubeconfig: string | undefined, options: SidecarOptions = {}) {
  await sandbox.seedReleased();
  return sandbox.sidecar('a', {
    timings: STEADY_TIMINGS,
    ...options,
    flags: { kubeconfig, ...options.flags },
  });
}

async function expectToLead(sandbox: Sandbox, kubeconfig: string | undefined, options?: SidecarOptions) {
  const sidecar = await start(sandbox, kubeconfig, options);
  await sidecar.untilLeader();
  expect((await sandbox.record()).holderIdentity).toBe('a');
  return sidecar;
}

function documentFor({ cluster, account, namespace }: Sandbox, options?: Partial<KubeconfigOptions>) {
  const user = { token: account.token };
  return kubeconfigDocument({ server: cluster.url, ca: cluster.ca.cert, namespace, user, ...options });
}

async function deadEnd() {
  return kubeconfigDocument({
    name: 'dead',
    server: `https://127.0.0.1:${await freePort()}`,
    user: { token: 'x' },
  });
}

describe.concurrent('kinds of credentials', () => {
  test('a token, which never reaches the log', async ({ sandbox }) => {
    const a = await expectToLead(sandbox, sandbox.kubeconfig, { flags: { 'log-level': 'debug' } });
    expect(a.stderr).not.toContain(sandbox.account.token);
  });

  test('a token file and a CA file, named relative to the kubeconfig', async ({ sandbox }) => {
    const dir = tempDir();
    writeFileSync(join(dir, 'token'), `${sandbox.account.token}\n`);
    writeFileSync(join(dir, 'ca.crt'), sandbox.cluster.ca.cert);
    const files = {
      ca: undefined,
      cluster: { 'certificate-authority': 'ca.crt' },
      user: { tokenFile: 'token' },
    };
    await expectToLead(sandbox, writeYaml(documentFor(sandbox, files), join(dir, 'config')));
  });

  test.for(['in files', 'inline'])('a client certificate %s', async (form, { sandbox }) => {
    const { cert, key, certFile, keyFile } = await sandbox.account.clientCertificate();
    const user =
      form === 'inline'
        ? { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) }
        : { 'client-certificate': certFile, 'client-key': keyFile };
    await expectToLead(sandbox, sandbox.account.kubeconfig({ user }));
  });

  test('a refused token is named in the log, and is no reason to exit', async ({ sandbox }) => {
    const a = await start(sandbox, sandbox.account.kubeconfig({ user: { token: 'not-a-real-token' } }));
    await a.untilLog(/401|unauthorized/i);
    expect(await a.status()).toMatchObject({ state: 'unknown' });
    expect(a.stderr).not.toContain('not-a-real-token');
    expect((await a.stop()).code).toBe(0);
  });
});

/** A plugin that notes each call, then does what the test last told it to. */
function execPlugin() {
  const dir = tempDir();
  const [command, action, calls] = [join(dir, 'plugin'), join(dir, 'action'), join(dir, 'calls')];
  writeFileSync(command, '#!/bin/sh\necho $$ >> "$CALLS"\n. "$1"\n', { mode: 0o755 });
  const apiVersion = 'client.authentication.k8s.io/v1';
  const env = [{ name: 'CALLS', value: calls }];
  const act = (script: string) => writeFileSync(action, script);
  return {
    dir,
    user: { exec: { apiVersion, command, args: [action], env, interactiveMode: 'Never' } },
    act,
    answer: (status: object) =>
      act(`printf %s '${JSON.stringify({ apiVersion, kind: 'ExecCredential', status })}'`),
    pids: () => (existsSync(calls) ? readFileSync(calls, 'utf8').trim().split('\n').map(Number) : []),
  };
}

describe.concurrent('exec plugins', () => {
  test('one is run once while its token lasts, and is found relative to the kubeconfig', async ({
    sandbox,
  }) => {
    const plugin = execPlugin();
    plugin.answer({ token: sandbox.account.token });
    const user = { exec: { ...plugin.user.exec, command: './plugin' } };
    await expectToLead(sandbox, writeYaml(documentFor(sandbox, { user }), join(plugin.dir, 'config')));
    await sandbox.untilRenewed(2);
    expect(plugin.pids()).toHaveLength(1);
  });

  test('one is run again when its token expires, within the same spell', async ({ sandbox }) => {
    const plugin = execPlugin();
    plugin.answer({ token: sandbox.account.token, expirationTimestamp: new Date(Date.now() + 3000) });
    const a = await expectToLead(sandbox, sandbox.account.kubeconfig({ user: plugin.user }));
    const { token } = await a.status();
    await until(() => plugin.pids().length > 1, 'a second call');
    await sandbox.untilRenewed(2);
    expect((await a.status()).token).toBe(token);
  });

  test('one may answer with a client certificate', async ({ sandbox }) => {
    const plugin = execPlugin();
    const { cert, key } = await sandbox.account.clientCertificate();
    plugin.answer({ clientCertificateData: cert, clientKeyData: key });
    await expectToLead(sandbox, sandbox.account.kubeconfig({ user: plugin.user }));
  });

  test.for([
    ['fails', 'echo "please log in" >&2; exit 3', /please log in/],
    ['prints no credential', 'echo hello', /plugin/],
    [
      'gives a token that is refused',
      `echo '{"kind":"ExecCredential","status":{"token":"stale"}}'`,
      /401|unauthorized/i,
    ],
    ['hangs', 'exec sleep 100', /plugin/],
  ] as const)(
    'one that %s is reported, and tried until it works',
    async ([, script, complaint], { sandbox }) => {
      const plugin = execPlugin();
      plugin.act(script);
      const a = await start(sandbox, sandbox.account.kubeconfig({ user: plugin.user }));
      await a.untilLog(complaint);
      expect([(await a.status()).state, await a.probe('/healthz')]).toEqual(['unknown', 200]);
      plugin.answer({ token: sandbox.account.token });
      await a.untilLeader();
      expect(() => process.kill(plugin.pids()[0], 0)).toThrow('ESRCH');
    },
  );
});

/** What a kubelet gives a container. Only root could put the folder at its real path, so these tests call the modules. */
function pod({ cluster, account, namespace }: Sandbox) {
  const dir = tempDir();
  for (const [name, text] of Object.entries({ token: account.token, 'ca.crt': cluster.ca.cert, namespace })) {
    writeFileSync(join(dir, name), text);
  }
  const env = {
    KUBERNETES_SERVICE_HOST: cluster.host,
    KUBERNETES_SERVICE_PORT: String(cluster.port),
    HOME: tempDir(),
  };
  return { dir, env };
}

/** Asks the API server, through one client, whom it takes us for. A refusal gives its status. */
function whoAmI({ scope }: Sandbox, access: ClusterAccess) {
  const client = new KubeClient(new Credentials(access), { timeoutMs: 30_000 });
  scope.defer(() => client.close());
  return async () => {
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    const reply: any = await client.request({ verb: 'create', path, body: {} });
    return reply.body?.status.userInfo.username ?? reply.status;
  };
}

describe.concurrent('in a pod', () => {
  test("the service account is used, before the home folder's kubeconfig", async ({ sandbox }) => {
    const { env, dir } = pod(sandbox);
    mkdirSync(join(env.HOME, '.kube'));
    writeYaml(await deadEnd(), join(env.HOME, '.kube', 'config'));
    const access = findClusterAccess({}, env, dir);
    expect(access.namespace).toBe(sandbox.namespace);
    expect(await whoAmI(sandbox, access)()).toBe(sandbox.account.user);
  });

  test('KUBECONFIG wins over the service account', async ({ sandbox }) => {
    const { env, dir } = pod(sandbox);
    const access = findClusterAccess({}, { ...env, KUBECONFIG: sandbox.cluster.kubeconfig() }, dir);
    expect(await whoAmI(sandbox, access)()).toBe('admin');
  });

  test('the token is read again as soon as it is refused', async ({ sandbox }) => {
    const { env, dir } = pod(sandbox);
    writeFileSync(join(dir, 'token'), 'expired');
    const ask = whoAmI(sandbox, findClusterAccess({}, env, dir));
    expect(await ask()).toBe(401);
    writeFileSync(join(dir, 'token'), sandbox.account.token);
    expect(await ask()).toBe(sandbox.account.user);
  });

  test('a missing token is a usage error that names the fix', async ({ sandbox }) => {
    const find = () => findClusterAccess({}, pod(sandbox).env, tempDir());
    expect(find).toThrow(UsageError);
    expect(find).toThrow(/token.*automountServiceAccountToken/);
  });
});

describe.concurrent('reaching the server', () => {
  test('through proxy-url', async ({ sandbox, scope }) => {
    const tunnels: string[] = [];
    const proxy = createServer().on('connect', ({ url = '' }, client) => {
      tunnels.push(url);
      const server = connect(sandbox.cluster.port, sandbox.cluster.host);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.on('error', () => server.destroy()).pipe(server);
      server.on('error', () => client.destroy()).pipe(client);
    });
    const cluster = { 'proxy-url': `http://127.0.0.1:${await scope.serve(proxy)}` };
    // Nothing listens here, so only the tunnel leads to the server.
    const target = `127.0.0.1:${await freePort()}`;
    await expectToLead(sandbox, sandbox.account.kubeconfig({ server: `https://${target}`, cluster }));
    expect(new Set(tunnels)).toEqual(new Set([target]));
  });

  test('through a SOCKS proxy', async ({ sandbox, scope }) => {
    // SOCKS 4: one request, granted whatever it asks for.
    const proxy = createTcpServer((client) => {
      client
        .on('error', () => {})
        .once('data', () => {
          const server = connect(sandbox.cluster.port, sandbox.cluster.host);
          client.write(Buffer.from([0, 0x5a, 0, 0, 0, 0, 0, 0]));
          client.on('close', () => server.destroy()).pipe(server);
          server.on('error', () => client.destroy()).pipe(client);
        });
    });
    const cluster = { 'proxy-url': `socks4://127.0.0.1:${await scope.serve(proxy)}` };
    const server = `https://127.0.0.1:${await freePort()}`;
    await expectToLead(sandbox, sandbox.account.kubeconfig({ server, cluster }));
  });

  test('over IPv6, from a kubeconfig and from a pod', async ({ scope }) => {
    const sandbox = await Sandbox.open(scope, await scope.apiServer({ host: '::1' }));
    expect(sandbox.cluster.url).toContain('[::1]');
    await expectToLead(sandbox, sandbox.kubeconfig);
    const { env, dir } = pod(sandbox);
    expect(await whoAmI(sandbox, findClusterAccess({}, env, dir))()).toBe(sandbox.account.user);
  });

  test.for(['another CA', 'another name'])(
    'never, if its certificate is for %s',
    async (fault, { sandbox }) => {
      const distrust =
        fault === 'another CA'
          ? { ca: (await createAuthority('other')).cert }
          : { cluster: { 'tls-server-name': 'other.example.com' } };
      const a = await start(sandbox, sandbox.account.kubeconfig(distrust));
      await a.untilLog(/certificate/i);
      expect((await a.status()).state).toBe('unknown');
      expect((await sandbox.record()).holderIdentity).toBe('');
    },
  );

  test('with insecure-skip-tls-verify, and a slash after its URL', async ({ sandbox }) => {
    const cluster = { 'insecure-skip-tls-verify': true };
    const server = `${sandbox.cluster.url}/`;
    await expectToLead(sandbox, sandbox.account.kubeconfig({ server, ca: undefined, cluster }));
  });
});

describe.concurrent('finding the kubeconfig', () => {
  test('--kubeconfig wins over KUBECONFIG', async ({ sandbox }) => {
    await expectToLead(sandbox, sandbox.kubeconfig, { env: { KUBECONFIG: writeYaml(await deadEnd()) } });
  });

  test('~/.kube/config is the last resort', async ({ sandbox }) => {
    const HOME = tempDir();
    mkdirSync(join(HOME, '.kube'));
    copyFileSync(sandbox.kubeconfig, join(HOME, '.kube', 'config'));
    await expectToLead(sandbox, undefined, { env: { HOME } });
  });

  test('a KUBECONFIG list is merged as kubectl does: the first to set a thing wins', async ({ sandbox }) => {
    const { users, ...rest } = documentFor(sandbox);
    const dead = await deadEnd();
    const shadowed = { ...dead, users, clusters: [{ ...dead.clusters[0], name: 'test' }] };
    const KUBECONFIG = [join(tempDir(), 'missing'), '', writeYaml(rest), writeYaml(shadowed)].join(delimiter);
    await expectToLead(sandbox, undefined, { env: { KUBECONFIG } });
  });

  test('one saved with a byte order mark, CRLF, a merge key and a closing --- is read', async ({
    sandbox,
  }) => {
    const merged = readFileSync(sandbox.kubeconfig, 'utf8').replace(/token: (.*)/, '<<: { token: $1 }');
    const file = join(tempDir(), 'config');
    writeFileSync(file, `\ufeff${merged}---\n`.replaceAll('\n', '\r\n'));
    await expectToLead(sandbox, file);
  });

  test('--context picks the cluster, the user and the namespace', async ({ sandbox }) => {
    const KUBECONFIG = [writeYaml(await deadEnd()), sandbox.kubeconfig].join(delimiter);
    await expectToLead(sandbox, undefined, { env: { KUBECONFIG }, flags: { context: 'test' } });
  });
});
