import { readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import type { Environment } from '../../../base/environment.ts';
import { codeOf, TfauthError } from '../../../base/errors.ts';
import { homeFolder, resolvePath } from '../../../base/files/paths.ts';
import { decodeText } from '../../../base/text.ts';
import { readingFlag } from '../../private-file.ts';
import type { Context } from '../http.ts';

/** Reads `credentials` or `access_token` as the provider does: as a file if there is one, else as the text itself. */
export async function pathOrContents(value: string, origin: string, context: Context): Promise<string> {
  const file = /^~[/\\]/.test(value) ? path.join(homeFolder(context.env), value.slice(2)) : value;
  return (await exists(file, context)) ? readText(file, origin, context) : value;
}

export async function readText(file: string, origin: string, context: Context): Promise<string> {
  if (!path.isAbsolute(file)) context.folderBound = true;
  try {
    const resolved = resolvePath(context.cwd, file);
    return decodeText(await readFile(resolved, { signal: context.signal, flag: readingFlag(resolved) }));
  } catch (error) {
    context.signal.throwIfAborted();
    throw new TfauthError(
      `cannot read ${shownPath(file)}, named by ${origin} (${codeOf(error)}); check the path and its permissions`,
    );
  }
}

export function exists(file: string, context: Context): Promise<boolean> {
  return stat(resolvePath(context.cwd, file)).then(Boolean, () => false);
}

/** Where `gcloud auth application-default login` writes. Like the provider, this ignores CLOUDSDK_CONFIG. */
export function gcloudDefaultsFile(env: Environment): string {
  const config = process.platform === 'win32' ? (env.APPDATA ?? '') : path.join(homeFolder(env), '.config');
  return path.join(config, 'gcloud', 'application_default_credentials.json');
}

/** People put keys where paths belong, so only what is plainly a path is shown. */
export function shownPath(value: string): string {
  return /^[^\n"{]{1,250}(\.\w{1,5}|[/\\]token)$/.test(value) ? value : 'the file';
}
