import { readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import type { Environment } from '../../../base/environment.ts';
import { codeOf, TfauthError } from '../../../base/errors.ts';
import { homeFolder, resolvePath } from '../../../base/files/paths.ts';
import { decodeText } from '../../../base/text.ts';
import type { Session } from '../session.ts';

/** The provider's rule for `credentials` and `access_token`: a file if there is one, else the text itself. */
export async function pathOrContents(value: string, origin: string, session: Session): Promise<string> {
  const file = /^~[/\\]/.test(value) ? path.join(homeFolder(session.env), value.slice(2)) : value;
  return (await exists(file, session)) ? readText(file, origin, session) : value;
}

export async function readText(file: string, origin: string, session: Session): Promise<string> {
  if (!path.isAbsolute(file)) session.folderBound = true;
  try {
    return decodeText(await readFile(resolvePath(session.cwd, file), { signal: session.signal }));
  } catch (error) {
    session.signal.throwIfAborted();
    throw new TfauthError(
      `cannot read ${shownPath(file)}, named by ${origin} (${codeOf(error)}); check the path and its permissions`,
    );
  }
}

export function exists(file: string, session: Session): Promise<boolean> {
  return stat(resolvePath(session.cwd, file)).then(Boolean, () => false);
}

/** Where `gcloud auth application-default login` writes. Like the provider, this ignores CLOUDSDK_CONFIG. */
export function gcloudDefaultsFile(env: Environment): string {
  const settings = process.platform === 'win32' ? (env.APPDATA ?? '') : path.join(homeFolder(env), '.config');
  return path.join(settings, 'gcloud', 'application_default_credentials.json');
}

/** People put keys where paths belong, so only what is plainly a path is shown. */
export function shownPath(value: string): string {
  return /^[^\n"{]{1,250}(\.\w{1,5}|[/\\]token)$/.test(value) ? value : 'the file';
}
