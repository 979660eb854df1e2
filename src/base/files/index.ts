import {
  closeSync,
  fchmodSync,
  fsyncSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { orUndefined } from '../errors.ts';

export const PARTIAL_ENDING = '.tfauth-partial';

/** Replaces a file so that it has the old content or the new, even after a crash or on a full disk. */
export function writeAtomically(path: string, content: string | Uint8Array, mode?: number): void {
  const partial = join(dirname(path), `.${basename(path)}.${process.pid}${PARTIAL_ENDING}`);
  try {
    const file = openSync(partial, 'wx', mode);
    try {
      writeFileSync(file, content);
      if (mode !== undefined) {
        fchmodSync(file, mode);
        fsyncSync(file);
      }
    } finally {
      closeSync(file);
    }
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
}

/** A file's text, or an empty string if it cannot be read. */
export function readOptional(path: string): string {
  return orUndefined(() => readFileSync(path, 'utf8')) ?? '';
}
