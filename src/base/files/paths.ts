import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, parse, relative, resolve } from 'node:path';
import { type Environment, firstSet } from '../environment.ts';
import { orUndefined } from '../errors.ts';

/** Resolves a path as the system does. After a symbolic link, `..` is the parent of the link's target. */
export function resolvePath(folder: string, path: string): string {
  // Windows removes `..` from the text, as Node does.
  if (process.platform === 'win32') return resolve(folder, path);
  const { root } = parse(path);
  return path
    .split('/')
    .reduce(
      (at, step) => (step === '..' ? dirname(realPath(at)) : resolve(at, step)),
      resolve(root || folder),
    );
}

/** The folder that a process is in once it has changed to this path. */
export function workingFolder(path = '.'): string {
  return realPath(resolvePath('.', path));
}

/** The working folder as Terraform's `path.cwd` gives it: the shell's `PWD`, which may contain a symbolic link. */
export function shellFolder({ PWD = '' }: Environment): string {
  return isAbsolute(PWD) && realPath(PWD) === workingFolder() ? PWD : workingFolder();
}

/** A path that does not exist stays as it is, for its reader to report. */
function realPath(path: string): string {
  return orUndefined(() => realpathSync(path)) ?? path;
}

/** The home folder of a process that has this environment. */
export function homeFolder(env: Environment): string {
  return firstSet(env, 'HOME', 'USERPROFILE') ?? homedir();
}

/** Resolves a path as a provider does: `~` is the home folder. */
export function resolveUserPath(path: string, cwd: string, env: Environment): string {
  const expanded = path.replace(/^~(?=$|[/\\])/, () => homeFolder(env));
  return resolvePath(cwd, expanded);
}

/** The path relative to `from`, if that is shorter than the absolute path. */
export function displayPath(path: string, from: string): string {
  const short = relative(from, path) || '.';
  return isAbsolute(short) || short.length > path.length ? path : short.replaceAll('\\', '/');
}
