import { readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { firstSet } from '../base/environment.ts';
import type { CommandLine } from '../terraform/arguments.ts';
import { findProgram } from '../terraform/binary.ts';
import { flagValue, readArguments } from './flags.ts';
import { entriesOf, foldersAbove, foldersBelow } from './folders.ts';
import type { Shims } from './shims.ts';

/** Each version reads one or both. */
export const PATH_VARIABLES = ['TG_TF_PATH', 'TERRAGRUNT_TFPATH'];

export interface Intercepted extends CommandLine {
  /** The files whose `terraform_binary` is a path, which Terragrunt will call past any shim. */
  readonly bypassedIn: readonly string[];
}

/**
 * Puts a shim in the place of every program that Terragrunt could choose, and leaves the choice to Terragrunt:
 * a name is found first on the PATH, and a path in a flag or variable is swapped where it stands.
 */
export function intercept({ args, env }: CommandLine, root: string, shims: Shims): Intercepted {
  const chosen = [flagValue(args, 'tf-path'), ...PATH_VARIABLES.map((name) => firstSet(env, name))].filter(
    (value) => value !== undefined,
  );
  const configured = configuredBinaries(root);
  for (const name of new Set(['terraform', 'tofu', ...chosen, ...configured.map(({ value }) => value)])) {
    const real = isPath(name) || isTfauth(name) ? undefined : findProgram(name, env);
    if (real) shims.addToPath(name, real);
  }

  const swap = (value: string) => {
    const real = isPath(value) && !isTfauth(value) && findProgram(resolve(root, value), env);
    return real ? shims.standIn(real) : value;
  };
  const swapped = PATH_VARIABLES.map((name) => [name, env[name] && swap(env[name])]);
  const bypasses = configured.filter(({ value }) => chosen.length === 0 && isPath(value) && !isTfauth(value));
  return {
    args: readArguments(args).flatMap(({ words, name, flag, value }) =>
      flag?.modern === 'tf-path' && value ? `--${name}=${swap(value)}` : words,
    ),
    env: shims.environment({ ...env, ...Object.fromEntries(swapped) }),
    bypassedIn: bypasses.map(({ file }) => file),
  };
}

/** The `terraform_binary` strings in the stack's files and above them. Only Terragrunt could evaluate others. */
function configuredBinaries(root: string): { file: string; value: string }[] {
  return [...foldersBelow(root), ...foldersAbove(root)]
    .flatMap((folder) =>
      entriesOf(folder)
        .filter(({ name }) => /^[^.].*\.hcl$/.test(name))
        .map(({ name }) => join(folder, name)),
    )
    .flatMap((file) => {
      const value = /^[ \t]*terraform_binary[ \t]*=[ \t]*"(.+)"/m.exec(textOf(file))?.[1];
      return value === undefined ? [] : { file, value };
    });
}

function textOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

function isPath(program: string): boolean {
  return /[/\\]/.test(program);
}

function isTfauth(program: string): boolean {
  return /^tfauth(\.\w+)?$/.test(basename(program));
}
