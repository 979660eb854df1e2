/** Names the files in which tfauth keeps an assertion fresh, so that any tfauth of the run knows them again. */

import { constants, type OpenMode } from 'node:fs';
import { basename, dirname } from 'node:path';

const PRIVATE_PREFIX = 'assertion-';

export function privateName(purpose: string): string {
  return PRIVATE_PREFIX + purpose.toLowerCase();
}

export function isPrivate(path = ''): boolean {
  return basename(path).startsWith(PRIVATE_PREFIX) && basename(dirname(path)).startsWith('tfauth-');
}

/** Only on Linux can tfauth read a file and leave its access time, which then shows whether anything else has. */
export const SEES_READS = constants.O_NOATIME !== undefined;

/** The flag with which to read a file that may be a private one. */
export function readingFlag(path: string): string {
  const flag: OpenMode = SEES_READS && isPrivate(path) ? constants.O_RDONLY | constants.O_NOATIME : 'r';
  // Node takes a number here too, although its types say otherwise.
  return flag as string;
}
