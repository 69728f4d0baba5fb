import { generateKeyPairSync, randomInt } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { output } from './process.ts';
import { tempDir } from './reaper.ts';

/** PEM text, and files that hold the same. */
export interface KeyPair {
  cert: string;
  key: string;
  certFile: string;
  keyFile: string;
}

export const LOOPBACK_HOSTS = ['127.0.0.1', '::1', 'localhost'];

export function createAuthority(name = 'test-ca', parent?: KeyPair): Promise<KeyPair> {
  return certify(
    name,
    ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign,digitalSignature'],
    parent,
  );
}

export function servingCertificate(ca: KeyPair, hosts = LOOPBACK_HOSTS): Promise<KeyPair> {
  const names = hosts.map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`).join(',');
  return certify('test-server', ['extendedKeyUsage=serverAuth', `subjectAltName=${names}`], ca);
}

export function clientCertificate(ca: KeyPair, user: string): Promise<KeyPair> {
  return certify(user, ['extendedKeyUsage=clientAuth'], ca);
}

export function privateKey(): string {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return pair.privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}

/** Keeps to the options that macOS's LibreSSL has too. */
async function certify(name: string, extensions: string[], ca?: KeyPair): Promise<KeyPair> {
  const cwd = tempDir();
  const [keyFile, certFile, key] = [join(cwd, 'tls.key'), join(cwd, 'tls.crt'), privateKey()];
  writeFileSync(keyFile, key, { mode: 0o600 });
  const config = [
    '[req]',
    'prompt=no',
    'distinguished_name=dn',
    '[dn]',
    `CN=${name}`,
    '[ext]',
    ...extensions,
  ];
  writeFileSync(join(cwd, 'config'), `${config.join('\n')}\n`);
  await output('openssl', ['req', '-new', '-config', 'config', '-key', keyFile, '-out', 'request'], { cwd });
  const signer = ca ? ['-CA', ca.certFile, '-CAkey', ca.keyFile] : ['-signkey', keyFile];
  const fixed = 'x509 -req -in request -sha256 -days 30 -extfile config -extensions ext'.split(' ');
  const serial = String(randomInt(1, 2 ** 47));
  await output('openssl', [...fixed, ...signer, '-set_serial', serial, '-out', certFile], { cwd });
  return { cert: readFileSync(certFile, 'utf8'), key, certFile, keyFile };
}
