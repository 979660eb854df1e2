import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The running file of the bundle. It is undefined where the source itself runs, as in unit tests. */
declare const BUNDLE_FILE: string | undefined;

const dist = typeof BUNDLE_FILE === 'undefined' ? undefined : dirname(BUNDLE_FILE);

export const packageRoot = dist ? dirname(dist) : join(dirname(fileURLToPath(import.meta.url)), '..', '..');
export const entryPoint = join(packageRoot, 'bin', 'tfauth.js');
/** In a release, Node lies in the package's own folder, and starts tfauth whatever its name. */
export const isRelease = dirname(process.execPath) === packageRoot;
/** The file that runs as tfauth. */
export const ownProgram = isRelease ? process.execPath : entryPoint;

/** A dependency's data file, which the build copies beside the bundle. */
export function assetPath(specifier: string): string {
  return dist ? join(dist, basename(specifier)) : createRequire(import.meta.url).resolve(specifier);
}
