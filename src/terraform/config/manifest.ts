import { join } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isRecord, parseJson } from '../../base/json.ts';

export interface ModuleRecord {
  readonly key: string;
  readonly folder: string;
}

export function dataFolder(root: string, env: Environment): string {
  return resolvePath(root, firstSet(env, 'TF_DATA_DIR') ?? '.terraform');
}

/** The child modules that `init` installed. */
export function installedModules(root: string, env: Environment): ModuleRecord[] {
  const manifest = parseJson(readOptional(join(dataFolder(root, env), 'modules', 'modules.json')));
  return moduleRecords(isRecord(manifest) && manifest.Modules)
    .filter(({ key }) => key !== '')
    .map(({ key, folder }) => ({ key, folder: resolvePath(root, folder) }));
}

export function moduleRecords(records: unknown): ModuleRecord[] {
  return (Array.isArray(records) ? records : []).filter(isRecord).flatMap(({ Key, Dir }) => {
    return typeof Key === 'string' && typeof Dir === 'string' ? [{ key: Key, folder: Dir }] : [];
  });
}

/** The backend that `init` set up. */
export function initialisedBackend(root: string, env: Environment): string | undefined {
  const state = parseJson(readOptional(join(dataFolder(root, env), 'terraform.tfstate')));
  const type = isRecord(state) && isRecord(state.backend) ? state.backend.type : undefined;
  return typeof type === 'string' ? type : undefined;
}

/** The text that names each provider's version: the lock file, or what Terraform 0.13 has in its place. */
export function readLockFile(root: string, env: Environment): string {
  return (
    readOptional(join(root, '.terraform.lock.hcl')) ||
    readOptional(join(dataFolder(root, env), 'plugins', 'selections.json'))
  );
}

/** Versions by `namespace/type`. */
export function lockedVersions(lockFile: string): Map<string, string> {
  const entries = lockFile.matchAll(/([\w-]+\/[\w-]+)":?\s*\{[^{}]*?\bversion"?\s*[=:]\s*"(\d[^"]*)/g);
  return new Map([...entries].map(([, source = '', version = '']) => [source.toLowerCase(), version]));
}
