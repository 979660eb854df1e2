import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { Identity } from '../cloud.ts';

const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** The roots that a Go program trusts, as PEM. Node would use only those that it was built with. */
export function trustedRoots({ env, cwd }: Identity): string {
  const file = env.SSL_CERT_FILE ? [resolve(cwd, env.SSL_CERT_FILE)] : [];
  const folders = env.SSL_CERT_DIR?.split(delimiter).filter(Boolean) ?? [];
  const extra = env.NODE_EXTRA_CA_CERTS ? [resolve(cwd, env.NODE_EXTRA_CA_CERTS)] : [];
  const named = [...file, ...folders.flatMap((folder) => filesIn(resolve(cwd, folder))), ...extra];
  // Each variable replaces one of Go's two default places, and both places hold the system's roots.
  const system = file.length > 0 && folders.length > 0 ? '' : systemRoots();
  const certificates = [...named.map(contents), system].join('\n').match(CERTIFICATE) ?? [];
  // An empty list would mean Node's own roots.
  return [...new Set(certificates), ''].join('\n') || '\n';
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

function systemRoots(): string {
  return SYSTEM_BUNDLES.reduce((found, path) => found || contents(path), '') || rootCertificates.join('\n');
}

// Go passes over what it cannot read.
function contents(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}
