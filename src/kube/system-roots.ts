// The authorities to trust where none is named: Node's own, and the system's.
import { readdir, readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import tls from 'node:tls';

/** Where Debian and Alpine, Red Hat, SUSE and the BSDs keep their bundle. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** From Node 22.15. It adds the stores of macOS and Windows, which are not files. */
const { getCACertificates }: { rootCertificates: unknown; getCACertificates?: (store: string) => string[] } =
  tls;

async function filesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
}

export async function systemRoots(): Promise<string[]> {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : FOLDERS;
  const files = [
    ...(SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES),
    ...(await Promise.all(folders.map(filesIn))).flat(),
    ...(NODE_EXTRA_CA_CERTS ? [NODE_EXTRA_CA_CERTS] : []),
  ];
  const roots = new Set([...tls.rootCertificates, ...(getCACertificates?.('system') ?? [])]);
  for (const file of files) {
    // Most of these places do not exist on any one system.
    const text = await readFile(file, 'utf8').catch(() => '');
    for (const [pem] of text.matchAll(CERTIFICATE)) roots.add(pem);
  }
  return [...roots];
}
