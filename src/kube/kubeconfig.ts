// Reads kubeconfig files as kubectl does, and refuses at start what could only fail later.
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { type Cluster, KubeConfig, type User } from '@kubernetes/client-node';
import { CORE_SCHEMA, loadAll, mergeTag } from 'js-yaml';
import { codeOf, messageOf, quote, UsageError } from '../errors.ts';
import { isObject, type JsonObject, listOf, objectOf, textOf } from '../json.ts';
import type { ClusterAccess, ExecPlugin } from './access.ts';

interface KubeconfigFile {
  readonly path: string;
  readonly parsed: KubeConfig;
  readonly raw: JsonObject;
}

function refuse(path: string, problem: string): never {
  throw new UsageError(`kubeconfig ${quote(path)} ${problem}`);
}

/** A shell redirect in Windows PowerShell saves UTF-16. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xfe && bytes[1] === 0xff && bytes.length % 2 === 0) bytes.swap16();
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8').replace(/^\ufeff/, '');
}

function readFile(path: string): KubeconfigFile {
  let text: string;
  try {
    text = decode(readFileSync(path));
  } catch (error) {
    refuse(path, `cannot be read (${codeOf(error)}): give the path of a readable file`);
  }
  try {
    const raw = loadAll(text, { schema: CORE_SCHEMA.withTags(mergeTag) }).find((each) => each !== null) ?? {};
    if (!isObject(raw)) throw new Error('it is not a mapping');
    const parsed = new KubeConfig();
    parsed.loadFromString(JSON.stringify(raw), { onInvalidEntry: 'filter' });
    parsed.makePathsAbsolute(dirname(resolve(path)));
    return { path, parsed, raw };
  } catch (error) {
    // The parser's further lines quote the file, which holds secrets.
    refuse(path, `is not valid (${messageOf(error).split('\n')[0]}): correct it, or give another`);
  }
}

function execPluginOf(file: KubeconfigFile, exec: JsonObject): ExecPlugin {
  const command = textOf(exec.command) || refuse(file.path, 'has an exec plugin with no command: add one');
  const env = listOf(exec.env).map(objectOf);
  return {
    apiVersion: textOf(exec.apiVersion) ?? 'client.authentication.k8s.io/v1',
    command: command.includes('/') ? resolve(dirname(file.path), command) : command,
    args: listOf(exec.args).map(String),
    env: Object.fromEntries(env.map(({ name, value }) => [String(name), String(value)])),
    provideClusterInfo: exec.provideClusterInfo === true,
  };
}

function userNamed(
  files: readonly KubeconfigFile[],
  name: string,
): Pick<ClusterAccess, 'user' | 'tokenFile' | 'exec'> | null {
  for (const file of files) {
    const user = file.parsed.getUser(name);
    if (user === null) continue;
    const entries = listOf(file.raw.users).map(objectOf);
    const fields = objectOf(entries.find((entry) => entry.name === name)?.user);
    const tokenFile = textOf(fields.tokenFile) ?? textOf(fields['token-file']);
    return {
      user: { ...user, exec: undefined },
      tokenFile: tokenFile ? resolve(dirname(file.path), tokenFile) : null,
      exec: isObject(fields.exec) ? execPluginOf(file, fields.exec) : null,
    };
  }
  return null;
}

function checkCluster(path: string, { server, proxyUrl }: Cluster): void {
  if (!URL.canParse(server) || !/^https?:\/\//i.test(server)) {
    refuse(path, `has the server ${quote(server)}, which is not a URL: write it like https://host:6443`);
  }
  if (proxyUrl && !URL.canParse(proxyUrl)) {
    refuse(path, 'has a proxy-url that is not a URL: write it like http://host:3128');
  }
}

function checkMaterial(path: string, cluster: Cluster, user: User, tokenFile: string | null): void {
  const read = (file?: string | null, base64?: string): Buffer | undefined => {
    try {
      if (file) return readFileSync(file);
      return base64 ? Buffer.from(base64, 'base64') : undefined;
    } catch (error) {
      refuse(
        path,
        `names ${quote(file ?? 'data')}, which cannot be read (${codeOf(error)}): correct the entry`,
      );
    }
  };
  read(tokenFile);
  if (user.token && (typeof user.token !== 'string' || /[^!-~]/.test(user.token.trim()))) {
    refuse(path, 'has a token that is not one word of plain text: copy it again, on one line');
  }
  if (read(cluster.caFile, cluster.caData)?.includes('-----BEGIN') === false) {
    refuse(path, 'has a certificate authority that is not PEM: give the certificate as a file, or in base64');
  }
  const cert = read(user.certFile, user.certData);
  const key = read(user.keyFile, user.keyData);
  if (cert === undefined && key === undefined) return;
  try {
    if (cert === undefined || key === undefined) throw new Error('one of the two is missing');
    createSecureContext({ cert, key });
  } catch (error) {
    refuse(path, `has an unusable client certificate and key (${messageOf(error)}): give a matching pair`);
  }
}

/** Of several files, the first to set a name or the current context wins. */
export function loadKubeconfig(paths: readonly string[], contextName: string | undefined): ClusterAccess {
  const files = paths.map(readFile);
  const path = paths.join(', ');
  const first = <T>(find: (config: KubeConfig) => T | null): T | undefined =>
    files.map(({ parsed }) => find(parsed) ?? undefined).find(Boolean);

  const name =
    contextName ??
    first((config) => textOf(config.getCurrentContext())) ??
    refuse(path, 'has no current-context: set one, or give --context');
  const known = files.flatMap(({ parsed }) => parsed.getContexts().map((each) => quote(String(each.name))));
  const context =
    first((config) => config.getContextObject(name)) ??
    refuse(
      path,
      `has no context ${quote(name)}: ${known.length > 0 ? `give --context one of ${known.join(', ')}` : 'add it'}`,
    );
  const cluster =
    first((config) => config.getCluster(context.cluster)) ??
    refuse(
      path,
      `has no cluster ${quote(String(context.cluster))} with a server: add it, or choose another context`,
    );
  const credentials = context.user
    ? (userNamed(files, context.user) ??
      refuse(path, `has no user ${quote(String(context.user))}: add it, or choose another context`))
    : { user: { name: 'anonymous' }, tokenFile: null, exec: null };

  // YAML would read 007 as the number 7, which is another namespace.
  if (context.namespace !== undefined && typeof context.namespace !== 'string') {
    refuse(path, `has a namespace in context ${quote(name)} that is not a string: put it in quotes`);
  }
  checkCluster(path, cluster);
  checkMaterial(path, cluster, credentials.user, credentials.tokenFile);
  return { cluster, ...credentials, namespace: context.namespace ?? null };
}
