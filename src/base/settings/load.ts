import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { resolvePath, workingFolder } from '../files/paths.ts';
import { DEFAULT_SETTINGS, type Options, type Settings } from './index.ts';

const NAMES = ['.tfauth.yaml', '.tfauth.yml'];
const DOWNLOAD_FOLDERS = new Set(['.terragrunt-cache', '.terraform']);

/** Options beat the settings file, which beats the defaults. */
export async function loadSettings(options: Options, folder: string): Promise<Settings> {
  const { binary: _binary, report: _report, log: _log, config, ...chosen } = options;
  const path = config === undefined ? findSettingsFile(folder) : resolvePath('.', config);
  const saved = path ? (await import('./file.ts')).readSettingsFile(path) : {};
  return { ...DEFAULT_SETTINGS, ...saved, ...chosen };
}

/** Searches above the real folder first, and then above the symbolic link that leads to it. */
export function findSettingsFile(folder: string): string | undefined {
  return nearestFile(workingFolder(folder)) ?? nearestFile(resolvePath('.', folder));
}

/** Searches from the folder up to the repository's root. */
function nearestFile(folder: string): string | undefined {
  const paths: string[] = [];
  for (let at = usersFolder(folder); ; at = dirname(at)) {
    paths.push(...NAMES.map((name) => join(at, name)));
    if (existsSync(join(at, '.git'))) return paths.find((path) => existsSync(path));
    // With no repository the search passes through shared folders, where anybody may have left a file.
    if (dirname(at) === at)
      return paths.find((path, index) => existsSync(path) && (index < NAMES.length || isOwn(path)));
  }
}

function isOwn(path: string): boolean {
  return !process.getuid || statSync(path).uid === process.getuid();
}

/** Steps out of a downloaded module, which is somebody else's and must not choose the identity. */
function usersFolder(folder: string): string {
  const steps = folder.split(sep);
  const download = steps.findIndex((step) => DOWNLOAD_FOLDERS.has(step));
  return download === -1 ? folder : resolve(steps.slice(0, download).join(sep) + sep);
}
