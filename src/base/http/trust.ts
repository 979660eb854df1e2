import { readdir, readFile } from 'node:fs/promises';
import path from 'node:path';
import tls from 'node:tls';
import type { Environment } from '../environment.ts';
import { resolvePath } from '../files/paths.ts';

/** Where a system keeps its roots. Go reads the first bundle that exists, and every folder. */
export interface SystemStore {
  readonly bundles: readonly string[];
  readonly folders: readonly string[];
}

const UNIX_STORE: SystemStore = {
  bundles: [
    '/etc/ssl/certs/ca-certificates.crt',
    '/etc/pki/tls/certs/ca-bundle.crt',
    '/etc/ssl/ca-bundle.pem',
    '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
    '/etc/ssl/cert.pem',
  ],
  folders: ['/etc/ssl/certs', '/etc/pki/tls/certs'],
};
const STORE = ['darwin', 'win32'].includes(process.platform) ? { bundles: [], folders: [] } : UNIX_STORE;

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The roots that a Go program trusts, as PEM. Node's built-in list differs. */
export async function trustedRoots(env: Environment, cwd: string, store = STORE): Promise<string> {
  const folders = (env.SSL_CERT_DIR ?? '').split(path.delimiter).filter(Boolean);
  const entries = await entriesIn(
    folders.length > 0 ? folders.map((folder) => resolvePath(cwd, folder)) : store.folders,
  );
  // The links in the system's folders repeat its bundle. A file that was copied there may be in no bundle.
  const inFolders = entries.filter(({ isLink }) => folders.length > 0 || !isLink).map(({ file }) => file);
  const files = env.SSL_CERT_FILE ? [resolvePath(cwd, env.SSL_CERT_FILE), ...inFolders] : inFolders;
  // Each variable replaces only its own half of the system's store, and either half holds all of it.
  const system = env.SSL_CERT_FILE && env.SSL_CERT_DIR ? '' : systemRoots(store);
  const texts = await Promise.all([...files.map(readOrNothing), system]);
  // The result is never empty, because Node would then use its own roots.
  return `${[...new Set(texts.join('\n').match(CERTIFICATE))].join('\n')}\n`;
}

async function systemRoots({ bundles }: SystemStore): Promise<string> {
  for (const bundle of bundles) {
    const roots = await readOrNothing(bundle);
    if (roots) return roots;
  }
  // Node can read the keychain and the Windows store since 22.15.
  const { getCACertificates: roots } = tls as { getCACertificates?: (store: string) => string[] };
  return (roots ? [...roots('default'), ...roots('system')] : tls.rootCertificates).join('\n');
}

async function entriesIn(folders: readonly string[]): Promise<{ file: string; isLink: boolean }[]> {
  const lists = folders.map(async (folder) => {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    return entries.map((entry) => ({ file: path.join(folder, entry.name), isLink: entry.isSymbolicLink() }));
  });
  return (await Promise.all(lists)).flat();
}

function readOrNothing(file: string): Promise<string> {
  return readFile(file, 'utf8').catch(() => '');
}
