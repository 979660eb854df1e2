import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, parse, relative, resolve } from 'node:path';
import { type Environment, firstSet } from '../environment.ts';

/** A path as the system opens it from a folder. After a symbolic link, `..` is the parent of the link's target. */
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

/** This process's folder as Terraform's `path.cwd` gives it: by the shell's name for it, which may hold a link. */
export function shellFolder({ PWD = '' }: Environment): string {
  return isAbsolute(PWD) && realPath(PWD) === workingFolder() ? PWD : workingFolder();
}

/** A path that does not exist stays as it is, for its reader to report. */
function realPath(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

/** The home folder of a process that has this environment. */
export function homeFolder(env: Environment): string {
  return firstSet(env, 'HOME', 'USERPROFILE') ?? homedir();
}

/** A path as a provider reads it: `~` is the home folder. */
export function resolveUserPath(path: string, cwd: string, env: Environment): string {
  return resolvePath(
    cwd,
    path.replace(/^~(?=$|[/\\])/, () => homeFolder(env)),
  );
}

/** Short where the path lies near the folder. */
export function displayPath(path: string, from: string): string {
  const short = relative(from, path) || '.';
  return isAbsolute(short) || short.length > path.length ? path : short.replaceAll('\\', '/');
}
