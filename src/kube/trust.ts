// Which certificates a server may show. The rules are Go's, so that what kubectl trusts is trusted.
import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import {
  checkServerIdentity,
  type ConnectionOptions,
  createSecureContext,
  type PeerCertificate,
} from 'node:tls';

export interface TlsSettings {
  /** Without it, the system's authorities are trusted. */
  readonly ca?: Buffer | undefined;
  /** Trust the system's beside `ca`. */
  readonly alsoSystem?: boolean;
  readonly cert?: Buffer | undefined;
  readonly key?: Buffer | undefined;
  readonly skipVerify?: boolean;
}

/** Node's own check refuses every IPv6 address in 22.23, 24.17 and 24.18. */
function checkName(name: string, certificate: PeerCertificate): Error | undefined {
  if (!isIP(name)) return checkServerIdentity(name, certificate);
  if (new X509Certificate(certificate.raw).checkIP(name) !== undefined) return undefined;
  return new Error(
    `the server's certificate is for ${certificate.subjectaltname ?? 'no address'}, not for ${name}`,
  );
}

/** `name` is the host name or address that the certificate must bear. */
export async function trustOf(name: string, settings: TlsSettings): Promise<ConnectionOptions> {
  const { ca, alsoSystem, cert, key, skipVerify } = settings;
  const needsSystem = !skipVerify && (ca === undefined || alsoSystem);
  const system = needsSystem ? await (await import('./system-roots.ts')).systemRoots() : [];
  return {
    // A partial chain: an intermediate certificate in the file is trusted without its root.
    secureContext: createSecureContext({
      ca: ca ? [ca, ...system] : system,
      cert,
      key,
      allowPartialTrustChain: true,
    }),
    rejectUnauthorized: !skipVerify,
    // TLS does not allow an address as the server's name.
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_, certificate) => checkName(name, certificate),
  };
}
