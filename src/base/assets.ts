import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Defined by the build. */
declare const BUNDLED: true | undefined;

const here = dirname(fileURLToPath(import.meta.url));
const bundled = typeof BUNDLED !== 'undefined';

export const packageRoot = bundled ? dirname(here) : dirname(dirname(here));
export const entryPoint = join(packageRoot, 'bin', 'tfauth.js');

/** A dependency's data file, which the build copies beside the bundle. */
export function assetPath(specifier: string): string {
  return bundled ? join(here, basename(specifier)) : createRequire(import.meta.url).resolve(specifier);
}
