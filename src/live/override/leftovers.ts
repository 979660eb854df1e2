import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { abandonedFolders, removeQuietly } from '../../base/files/temp-folder.ts';
import { installedModules } from '../../terraform/config/manifest.ts';
import { LEASES, ourFiles, releaseLease } from './leases.ts';

/** A file in a run's private folder that lists the folders that got an override, each ended by a NUL. */
export const FOLDER_LIST = 'overrides';

/** Removes what runs that were killed outright have left, wherever they ran. */
export async function clearAbandoned(): Promise<void> {
  for (const abandoned of abandonedFolders()) {
    await clear(readOptional(join(abandoned, FOLDER_LIST)).split('\0').slice(0, -1));
    removeQuietly(abandoned);
  }
}

/** Removes overrides that no running tfauth owns, from a root module and the modules that it calls. */
export function clearLeftovers(root: string, env: Environment): Promise<void> {
  return clear([root, ...installedModules(root, env).map((module) => module.folder)]);
}

export function isInUse(folder: string): boolean {
  return existsSync(join(folder, LEASES));
}

async function clear(folders: readonly string[]): Promise<void> {
  for (const folder of new Set(folders)) {
    try {
      if (isInUse(folder) || ourFiles(folder).length > 0) await releaseLease(folder);
    } catch {
      // Terraform reports a missing or read-only folder itself, if that matters.
    }
  }
}
