// Finds what a kubeconfig says that has no effect, so that nothing is dropped in silence.
import { quote } from '../errors.ts';
import { type JsonObject, objectOf } from '../json.ts';

const fileOrData = (name: string): string[] => [name, `${name}-data`];

/** `disable-compression` needs no code, since we never ask for compression. */
const KNOWN = {
  context: ['cluster', 'user', 'namespace', 'extensions'],
  cluster: [
    ...fileOrData('certificate-authority'),
    ...'server tls-server-name insecure-skip-tls-verify proxy-url disable-compression extensions'.split(' '),
  ],
  user: [
    ...fileOrData('client-certificate'),
    ...fileOrData('client-key'),
    ...'token tokenFile token-file username password auth-provider exec extensions'.split(' '),
    ...'as as-uid as-groups as-user-extra'.split(' '),
  ],
  exec: 'apiVersion command args env installHint provideClusterInfo interactiveMode'.split(' '),
};

/** `oidc` is ours, and the others are client-node's. */
function isKnownProvider({ name, config }: JsonObject): boolean {
  const { exec, tokenFile } = objectOf(config);
  return ['oidc', 'gcp', 'azure', 'exec'].includes(String(name)) || Boolean(exec || tokenFile);
}

/** Each result completes a sentence that starts with the file's name. */
export function ignoredFields(context: JsonObject, cluster: JsonObject, user: JsonObject): string[] {
  const entries: Record<string, JsonObject> = { context, cluster, user, exec: objectOf(user.exec) };
  const ignored = Object.entries(KNOWN).flatMap(([entry, known]) =>
    Object.keys(entries[entry] ?? {})
      .filter((key) => !known.includes(key))
      // A missing space after a colon can make a secret part of the key.
      .map((key) => `has the unknown ${entry} field ${quote(key.split(':')[0] ?? '')}, which is ignored`),
  );
  const provider = objectOf(user['auth-provider']);
  if (provider.name !== undefined && !isKnownProvider(provider))
    ignored.push(`has the auth-provider ${JSON.stringify(provider.name)}, which is not supported`);
  return ignored;
}
