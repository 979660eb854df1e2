import { homedir } from 'node:os';
import { isAbsolute, relative, resolve } from 'node:path';
import { type Environment, firstSet } from './environment.ts';

/** A path as a provider reads it: `~` is the home folder. */
export function resolveUserPath(path: string, cwd: string, env: Environment): string {
  const home = () => firstSet(env, 'HOME', 'USERPROFILE') ?? homedir();
  return resolve(cwd, path.replace(/^~(?=$|[/\\])/, home));
}

/** Short where the path lies near the folder. */
export function displayPath(path: string, from: string): string {
  const short = relative(from, path) || '.';
  return isAbsolute(short) || short.length > path.length ? path : short.replaceAll('\\', '/');
}
