import { readFileSync } from 'node:fs';
import type { Environment } from '../../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { homeFolder, resolvePath } from '../../base/files/paths.ts';
import { decodeText } from '../../base/text.ts';
import { readingFlag } from '../private-file.ts';

/** The AWS SDKs ignore HOME on Windows, where Git Bash sets it. */
export function awsHome(env: Environment): string {
  return homeFolder(process.platform === 'win32' ? { USERPROFILE: env.USERPROFILE } : { HOME: env.HOME });
}

/** The provider expands `~` and variables in the paths that it is given as arguments. */
export function expandPath(path: string, env: Environment): string {
  return path
    .replace(/\$(?:(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => env[bare ?? braced ?? ''] ?? '')
    .replace(/^~(?=$|[\\/])/, () => awsHome(env));
}

export function readText(cwd: string, path: string, what: string): string {
  const text = readTextIfPresent(cwd, path, what);
  if (text !== undefined) return text;
  throw new TfauthError(`${what} ${resolvePath(cwd, path)} does not exist. Create it, or correct the path`);
}

export function readTextIfPresent(cwd: string, path: string, what: string): string | undefined {
  const file = resolvePath(cwd, path);
  try {
    return decodeText(readFileSync(file, { flag: readingFlag(file) }));
  } catch (error) {
    const code = codeOf(error);
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
    throw new TfauthError(
      `cannot read ${what} ${file} (${code ?? messageOf(error)}). Check the path and its permissions`,
    );
  }
}
