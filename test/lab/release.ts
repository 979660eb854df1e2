import { existsSync, mkdtempSync, readFileSync, realpathSync } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import type { TestContext } from 'vitest';
import { lazily } from '../../src/base/cached.ts';
import type { Lab } from './lab.ts';
import { ROOT } from './paths.ts';
import { serve } from './serve.ts';

export const VERSION: string = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version;

/** Packs the built package as `npm run package` does, and returns the archive's path. */
export async function packRelease(into: string): Promise<string> {
  return (await execa({ cwd: ROOT })`${process.execPath} scripts/package/index.js ${into}`).stdout;
}

export async function unpackRelease(archive: string, into: string): Promise<string> {
  await execa`tar -xzf ${archive} -C ${into} --strip-components=1`;
  return into;
}

/** Packing is slow, so a worker takes the archive that another has finished. */
const packOnce = lazily(async () => {
  const folder = String(process.env.TFAUTH_LAB_CLUSTERS);
  const finished = join(folder, 'release');
  if (existsSync(finished)) return realpathSync(finished);
  const archive = await packRelease(mkdtempSync(`${finished}-`));
  await symlink(archive, finished).catch(() => {});
  return archive;
});

/** The archive of this run of the suite. A Node that cannot make one skips the test, or fails it in CI. */
export function sharedRelease(skip: TestContext['skip']): Promise<string> {
  return packOnce().catch((error) => {
    if (String(error.stderr).startsWith('Cannot bundle') && process.env.CI !== 'true') skip(error.stderr);
    throw error;
  });
}

/** Serves an archive and its SHA-256 where GitHub would, as a release of OWNER/tfauth. */
export async function serveRelease(lab: Lab, archive: string) {
  const files = new Map<string, string | Uint8Array>(
    [archive, `${archive}.sha256`].map((file) => [
      `/OWNER/tfauth/releases/download/v${VERSION}/${basename(file)}`,
      readFileSync(file),
    ]),
  );
  const { url, close } = await serve(({ url: { pathname } }) =>
    files.has(pathname) ? { body: files.get(pathname) } : { status: 404, body: '' },
  );
  lab.defer(close);
  return { url, files };
}
