/** Names the files in which tfauth keeps an assertion fresh, so that any tfauth of the run knows them again. */

import { basename, dirname } from 'node:path';

const PRIVATE_PREFIX = 'assertion-';

export function privateName(purpose: string): string {
  return PRIVATE_PREFIX + purpose.toLowerCase();
}

export function isPrivate(path = ''): boolean {
  return basename(path).startsWith(PRIVATE_PREFIX) && basename(dirname(path)).startsWith('tfauth-');
}
