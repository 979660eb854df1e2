import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { ownProgram } from '../../base/assets.ts';
import type { Environment } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';

/** The program that `--binary` names, or else the first of the defaults on the PATH. */
export function locateBinary(
  chosen: string | undefined,
  defaults: readonly string[],
  env: Environment,
  skip: readonly string[] = [],
): string {
  const names = chosen === undefined ? defaults : [chosen];
  for (const name of names) {
    const found = findProgram(name, env, skip);
    if (found) return found;
  }
  if (chosen !== undefined && /[/\\]/.test(chosen)) {
    throw new TfauthError(
      `${chosen} is not a program that tfauth can wrap. Point --binary or TFAUTH_BINARY at terraform, tofu or terragrunt.`,
    );
  }
  if (skip.length > 0) {
    throw new TfauthError(
      `cannot find ${names.join(' or ')} on the PATH: ${skip.join(' and ')} led back to tfauth. Name the real program with --binary.`,
    );
  }
  const advice = names.includes('terragrunt')
    ? 'Terragrunt (https://terragrunt.gruntwork.io)'
    : 'Terraform (https://developer.hashicorp.com/terraform/install) or OpenTofu (https://opentofu.org)';
  throw new TfauthError(
    `cannot find ${names.join(' or ')} on the PATH. Install ${advice}, or name the program with --binary.`,
  );
}

/** Finds a program, but never tfauth itself, which may be linked under the name that it is looking for. */
export function findProgram(
  name: string,
  env: Environment,
  skip: readonly string[] = [],
): string | undefined {
  const folders = /[/\\]/.test(name) ? ['.'] : (env[pathKey(env)] ?? '').split(delimiter).filter(Boolean);
  const endings = process.platform === 'win32' ? [...(env.PATHEXT ?? '.EXE;.CMD').split(';'), ''] : [''];
  return folders
    .flatMap((folder) => endings.map((ending) => resolve(folder, name + ending)))
    .find((path) => !skip.includes(path) && isProgram(path) && realpathSync(path) !== ownProgram);
}

export function withPathPrefix(env: Environment, ...folders: readonly string[]): Environment {
  const key = pathKey(env);
  return { ...env, [key]: [...folders, env[key]].filter(Boolean).join(delimiter) };
}

/** Windows spells it `Path`, and a copy of the environment is case-sensitive. */
function pathKey(env: Environment): string {
  return (
    (process.platform === 'win32' && Object.keys(env).find((key) => key.toUpperCase() === 'PATH')) || 'PATH'
  );
}

function isProgram(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
