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

export const PARTIAL_ENDING = '.tfauth-partial';

/** A reader, a crash or a full disk sees the old content or the new, never a part. */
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

/** A file's text, or nothing where it cannot be read. */
export function readOptional(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
