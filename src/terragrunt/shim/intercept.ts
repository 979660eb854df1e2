import { resolve } from 'node:path';
import { firstSet } from '../../base/environment.ts';
import type { CommandLine } from '../../terraform/command-line/arguments.ts';
import { findProgram } from '../../terraform/process/binary.ts';
import { flagValue, readArguments } from '../flags.ts';
import { PATH_VARIABLES } from '../protocol.ts';
import { isPath, isTfauth } from './binary-attribute.ts';
import type { Shims } from './shims.ts';

/**
 * Puts a shim in the place of every program that Terragrunt could choose, and leaves the choice to Terragrunt:
 * a name is found first on the PATH, and a path in a flag or variable is swapped where it stands.
 */
export function intercept(
  { args, env }: CommandLine,
  root: string,
  shims: Shims,
  configured: readonly (string | undefined)[],
): CommandLine {
  const chosen = [flagValue(args, 'tf-path'), ...PATH_VARIABLES.map((name) => firstSet(env, name))];
  for (const name of new Set(['terraform', 'tofu', ...chosen, ...configured])) {
    if (name === undefined || isPath(name) || isTfauth(name)) continue;
    const real = findProgram(name, env);
    if (real) shims.addToPath(name, real);
  }

  const swap = (value: string) => {
    const real = isPath(value) && !isTfauth(value) && findProgram(resolve(root, value), env);
    return real ? shims.standIn(real) : value;
  };
  const swapped = PATH_VARIABLES.map((name) => [name, env[name] && swap(env[name])]);
  return {
    args: readArguments(args).flatMap(({ words, name, flag, value }) =>
      flag?.modern === 'tf-path' && value ? `--${name}=${swap(value)}` : words,
    ),
    env: shims.environment({ ...env, ...Object.fromEntries(swapped) }),
  };
}
