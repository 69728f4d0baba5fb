// The fields of a kubeconfig's user that client-node drops, or cannot work with.
import { dirname, resolve } from 'node:path';
import { quote, UsageError } from '../errors.ts';
import { isObject, type JsonObject, listOf, objectOf, textOf } from '../json.ts';
import type { ClusterAccess, ExecPlugin, OidcProvider } from './access.ts';

export function refuse(path: string, problem: string): never {
  throw new UsageError(`kubeconfig ${quote(path)} ${problem}`);
}

function execPluginOf(path: string, exec: JsonObject, cluster: JsonObject): ExecPlugin {
  const command = textOf(exec.command) || refuse(path, 'has an exec plugin with no command: add one');
  const env = listOf(exec.env).map(objectOf);
  const extensions = listOf(cluster.extensions).map(objectOf);
  return {
    apiVersion: textOf(exec.apiVersion) ?? 'client.authentication.k8s.io/v1',
    command: command.includes('/') ? resolve(dirname(path), command) : command,
    args: listOf(exec.args).map(String),
    env: Object.fromEntries(env.map(({ name, value }) => [String(name), String(value)])),
    installHint: textOf(exec.installHint),
    needsTerminal: exec.interactiveMode === 'Always',
    provideClusterInfo: exec.provideClusterInfo === true,
    clusterExtras: {
      'disable-compression': cluster['disable-compression'],
      config: extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
    },
  };
}

function oidcProviderOf(path: string, config: JsonObject): OidcProvider {
  const field = (name: string): string => textOf(config[name])?.trim() ?? '';
  const [issuer, caFile] = [field('idp-issuer-url'), field('idp-certificate-authority')];
  return {
    issuer: URL.canParse(issuer) ? new URL(issuer) : null,
    clientId: field('client-id'),
    clientSecret: field('client-secret'),
    idToken: field('id-token'),
    refreshToken: field('refresh-token'),
    caFile: caFile && resolve(dirname(path), caFile),
    caData: field('idp-certificate-authority-data'),
    proxy: null,
  };
}

function impersonationOf(path: string, user: JsonObject): ClusterAccess['impersonation'] {
  const fields: [field: string, header: string, value: unknown][] = [
    ['as', 'User', user.as],
    ['as-uid', 'Uid', user['as-uid']],
    ['as-groups', 'Group', user['as-groups']],
  ];
  for (const [key, values] of Object.entries(objectOf(user['as-user-extra']))) {
    // The API server undoes this escaping. No header's name may have brackets.
    const escaped = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
    fields.push(['as-user-extra', `Extra-${escaped}`, values]);
  }
  const headers: Record<string, string[]> = {};
  for (const [field, header, value] of fields) {
    const values = [value ?? []].flat().map(String).filter(Boolean);
    if (values.length === 0) continue;
    if (!user.as) refuse(path, `has ${field} without as: name the user to act as, or remove ${field}`);
    if (values.some((each) => /\p{Cc}/u.test(each)))
      refuse(path, `has a control character in ${field}: remove it`);
    // Node sends each character of a header as one byte.
    headers[`Impersonate-${header}`] = values.map((each) => Buffer.from(each).toString('latin1'));
  }
  return headers;
}

/** `user` and `cluster` are the entries as they stand in the file. */
export function readUser(
  path: string,
  user: JsonObject,
  cluster: JsonObject,
): Pick<ClusterAccess, 'tokenFile' | 'exec' | 'oidc' | 'impersonation'> {
  const tokenFile = textOf(user.tokenFile) ?? textOf(user['token-file']);
  const provider = objectOf(user['auth-provider']);
  const hasToken = Boolean(user.token || tokenFile);
  return {
    tokenFile: tokenFile ? resolve(dirname(path), tokenFile) : null,
    exec: isObject(user.exec) ? execPluginOf(path, user.exec, cluster) : null,
    oidc: provider.name === 'oidc' && !hasToken ? oidcProviderOf(path, objectOf(provider.config)) : null,
    impersonation: impersonationOf(path, user),
  };
}
