import { statSync } from 'node:fs';
import { resolvePath } from '../../base/files/paths.ts';
import { flagsNamed, type Invocation } from './arguments.ts';

const DESCRIPTOR = /^\/(dev\/(stdin$|fd\/)|proc\/)/;

/** The files that a command's flags have it read. */
export function namedFiles(invocation: Invocation): string[] {
  return flagsNamed(invocation, 'var-file', 'target-file', 'exclude-file').map(({ value = '' }) => value);
}

/** Finds a file that can be read only once, such as `<(sops -d secrets)`. A second command would find it empty. */
export function singleUseFile(folder: string, invocation: Invocation): string | undefined {
  return namedFiles(invocation).find(
    (name) => !opensAnew(name) && (DESCRIPTOR.test(name) || kindOf(resolvePath(folder, name)) === 'stream'),
  );
}

/** On Linux, a descriptor of a plain file is opened from its start each time. A child has its own first three. */
function opensAnew(name: string): boolean {
  if (name === '/dev/null') return true;
  const isPassedOn = process.platform === 'linux' && /^\/dev\/fd\/([3-9]|[1-9]\d\d?)$/.test(name);
  return isPassedOn && statSync(name, { throwIfNoEntry: false })?.isFile() === true;
}

export function isPlainFile(path: string): boolean {
  return kindOf(path) === 'file';
}

function kindOf(path: string): 'file' | 'stream' | undefined {
  if (DESCRIPTOR.test(path)) return 'stream';
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) return undefined;
    return stats.isFile() ? 'file' : 'stream';
  } catch {
    return undefined;
  }
}
