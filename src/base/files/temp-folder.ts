import { lstatSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { whenGuestEnds } from '../process/guest.ts';
import { ownerState, ownerTag } from '../process/id.ts';

const PREFIX = 'tfauth-';
/** The fallback for when the user's temporary folder is unusable, or its path is too long for a socket. */
export const SHORT_PARENT = '/tmp';

/** A temporary folder that only this user can enter. It is made on first use, and removed at exit. */
export class TempFolder {
  #path: string | undefined;
  #outliveGuest = () => {};

  constructor(private readonly parent = resolve(tmpdir())) {}

  path(name: string): string {
    if (this.#path === undefined) {
      this.#path = mkdtempSync(join(this.parent, `${PREFIX}${ownerTag()}-`));
      process.once('exit', this.remove);
      this.#outliveGuest = whenGuestEnds(this.remove);
    }
    return join(this.#path, name);
  }

  write(name: string, content: string | Uint8Array): string {
    const path = this.path(name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  readonly remove = (): void => {
    if (this.#path !== undefined) removeQuietly(this.#path);
    this.#path = undefined;
    this.keep();
  };

  /** Lets the folder outlive the command. */
  keep(): void {
    process.off('exit', this.remove);
    this.#outliveGuest();
  }
}

/** The temporary folders of this user's runs that were killed outright. */
export function abandonedFolders(): string[] {
  const parents = new Set([resolve(tmpdir()), ...(process.platform === 'win32' ? [] : [SHORT_PARENT])]);
  return [...parents].flatMap((parent) => {
    try {
      return readdirSync(parent)
        .filter((name) => name.startsWith(PREFIX) && ownerState(name) === 'gone')
        .map((name) => join(parent, name))
        .filter(isOwnFolder);
    } catch {
      // A temporary folder need not be listable.
      return [];
    }
  });
}

function isOwnFolder(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats?.isDirectory() === true && stats.uid === (process.getuid?.() ?? stats.uid);
}

export function removeQuietly(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    // The next run tries again.
  }
}
