import { execa } from 'execa';
import { ROOT } from './paths.ts';

/** Packs the built package as `npm run package` does, and returns the archive's path. */
export async function packRelease(into: string): Promise<string> {
  return (await execa({ cwd: ROOT })`${process.execPath} scripts/package/index.js ${into}`).stdout;
}

export async function unpackRelease(archive: string, into: string): Promise<string> {
  await execa`tar -xzf ${archive} -C ${into} --strip-components=1`;
  return into;
}
