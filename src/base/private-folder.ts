import { lstatSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { ownerState, ownerTag } from './owner.ts';

const PREFIX = 'tfauth-';

/** A temporary folder that only this user can enter. It is made on first use, and removed at exit. */
export class PrivateFolder {
  #path: string | undefined;

  constructor(private readonly parent = resolve(tmpdir())) {}

  path(name: string): string {
    if (this.#path === undefined) {
      removeAbandoned(this.parent);
      this.#path = mkdtempSync(join(this.parent, `${PREFIX}${ownerTag()}-`));
      process.once('exit', this.remove);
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
    process.off('exit', this.remove);
  };
}

/** What a run left when it was killed outright. */
function removeAbandoned(parent: string): void {
  try {
    for (const name of readdirSync(parent)) {
      if (!name.startsWith(PREFIX) || ownerState(name) !== 'gone') continue;
      const stats = lstatSync(join(parent, name), { throwIfNoEntry: false });
      if (stats?.isDirectory() && stats.uid === (process.getuid?.() ?? stats.uid))
        removeQuietly(join(parent, name));
    }
  } catch {
    // A temporary folder need not be listable.
  }
}

function removeQuietly(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    // The next run tries again.
  }
}
