import { accessSync, constants, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { entryPoint, isRelease, packageRoot } from '../../base/assets.ts';
import { TfauthError } from '../../base/errors.ts';
import { SHORT_PARENT, TempFolder } from '../../base/files/temp-folder.ts';
import { PLUGIN_COMMAND, SHELL } from '../protocol.ts';

/** A folder for the PATH, in which `tfauth` starts this very copy on this very Node. */
export interface Launcher {
  readonly folder: string;
  remove(): void;
}

/** Older kernels read no more of a `#!` line, and none takes a space in its path. */
const INTERPRETER = /^\S{1,125}$/;

export function provideLauncher(): Launcher {
  const packaged = join(packageRoot, 'bin', 'plugin');
  if (process.platform === 'win32' || (canRun(SHELL) && isUsable(packaged)))
    return { folder: packaged, remove() {} };
  if (isRelease && isUsable(packageRoot)) return { folder: packageRoot, remove() {} };
  for (const parent of [undefined, SHORT_PARENT]) {
    const scratch = new TempFolder(parent);
    const folder = writeLauncher(scratch);
    if (folder) return { folder, remove: scratch.remove };
    scratch.remove();
  }
  throw new TfauthError(`the plugin needs ${SHELL}, or a temporary folder in which programs may run`);
}

/** Writes a script that needs no shell. Returns undefined if programs cannot run from the folder. */
function writeLauncher(scratch: TempFolder): string | undefined {
  try {
    const node = scratch.path('tfauth-node');
    if (!INTERPRETER.test(node)) return undefined;
    symlinkSync(process.execPath, node);
    // A package.json above the folder may make this an ES module, and `import()` works in both kinds.
    const script = `#!${node}\nimport(${JSON.stringify(pathToFileURL(entryPoint))});\n`;
    writeFileSync(scratch.path(PLUGIN_COMMAND), script, { mode: 0o700 });
    return isUsable(dirname(node)) ? dirname(node) : undefined;
  } catch {
    return undefined;
  }
}

function isUsable(folder: string): boolean {
  return !folder.includes(delimiter) && canRun(join(folder, PLUGIN_COMMAND));
}

/** Also detects a `noexec` mount. */
function canRun(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
