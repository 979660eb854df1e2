import { readdir, readFile } from 'node:fs/promises';
import path from 'node:path';
import tls from 'node:tls';
import type { Environment } from './environment.ts';
import { resolvePath } from './paths.ts';

const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The roots that a Go program trusts, as PEM; Node has a list of its own. */
export async function trustedRoots(env: Environment, cwd: string): Promise<string> {
  const files = [env.SSL_CERT_FILE ?? '', ...(await filesIn(env.SSL_CERT_DIR ?? '', cwd))].filter(Boolean);
  const named = await Promise.all(files.map((file) => readOrNothing(resolvePath(cwd, file))));
  // Each variable replaces only its own half of the system's store, and either half holds all of it.
  const system = env.SSL_CERT_FILE && env.SSL_CERT_DIR ? '' : await systemRoots();
  const certificates = [...named, system].join('\n').match(CERTIFICATE) ?? [];
  // Never empty, which would mean Node's own roots.
  return `${[...new Set(certificates)].join('\n')}\n`;
}

async function systemRoots(): Promise<string> {
  if (process.platform !== 'darwin' && process.platform !== 'win32') {
    for (const bundle of SYSTEM_BUNDLES) {
      const roots = await readOrNothing(bundle);
      if (roots) return roots;
    }
  }
  // Node can read the keychain and the Windows store since 22.15.
  const { getCACertificates: roots } = tls as { getCACertificates?: (store: string) => string[] };
  return (roots ? [...roots('default'), ...roots('system')] : tls.rootCertificates).join('\n');
}

async function filesIn(folders: string, cwd: string): Promise<string[]> {
  const lists = folders
    .split(path.delimiter)
    .filter(Boolean)
    .map(async (folder) => {
      const names = await readdir(resolvePath(cwd, folder)).catch(() => []);
      return names.map((name) => path.join(folder, name));
    });
  return (await Promise.all(lists)).flat();
}

function readOrNothing(file: string): Promise<string> {
  return readFile(file, 'utf8').catch(() => '');
}
