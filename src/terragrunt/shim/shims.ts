import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { entryPoint, ownProgram, packageRoot } from '../../base/assets.ts';
import { type Environment, firstSet } from '../../base/environment.ts';
import { TempFolder } from '../../base/files/temp-folder.ts';
import type { CommandLine } from '../../terraform/command-line/arguments.ts';
import { findProgram, withPathPrefix } from '../../terraform/process/binary.ts';
import { flagValue, readArguments } from '../flags.ts';
import { PATH_VARIABLES, REAL_ENDING, SHIM_VARIABLE, SHIMS_VARIABLE, STACK_VARIABLE } from '../protocol.ts';
import { isPath, isTfauth } from './binary-attribute.ts';

/**
 * Shims take the place of the programs that Terragrunt may call. Each is a link to a script in the package, so it runs
 * even where the temporary folder is mounted noexec.
 */
export class Shims {
  readonly #folder: TempFolder;
  readonly #onPath: string;
  readonly #script: string;
  #count = 0;

  constructor(
    private readonly env: Environment,
    parent?: string,
  ) {
    this.#folder = new TempFolder(parent);
    this.#onPath = this.#folder.path('path');
    this.#script = this.#chooseScript();
  }

  /** Adds a shim for a program that Terragrunt looks up by name. */
  addToPath(name: string, real: string): void {
    this.#write(join(this.#onPath, name), real, this.#script);
  }

  /** Adds a shim for a program given by its path. The shim has the same name, which Terragrunt's log shows. */
  shimFor(real: string, script = this.#script): string {
    const name = basename(real).replace(/\.exe$/i, '');
    return this.#write(join(this.#folder.path(String(this.#count++)), name), real, script);
  }

  /** The variables that have Terragrunt call one shim, whatever its units configure. */
  perUnitVariables(): Environment {
    const path = this.#write(perUnitShimPath(this.#onPath), '', this.#script);
    return Object.fromEntries(PATH_VARIABLES.map((name) => [name, path]));
  }

  environment(env: Environment): Environment {
    return {
      ...withPathPrefix(env, this.#onPath),
      [SHIMS_VARIABLE]: this.#onPath,
      TFAUTH_NODE: process.execPath,
      TFAUTH_ENTRY: entryPoint,
    };
  }

  /** Where bin/shim/sh looks for the stack's worker. */
  get workerFolder(): string {
    return this.#folder.path('worker');
  }

  /** Without a shell, each shim is a tfauth of its own. */
  get canUseWorker(): boolean {
    return this.#script !== ownProgram;
  }

  remove(): void {
    this.#folder.remove();
  }

  /** A shell starts far sooner than Node, but it must pass on every variable and print nothing. */
  #chooseScript(): string {
    if (process.platform === 'win32') return ownProgram;
    const env = { ...this.environment(this.env), 'TFAUTH_a-b': 'kept' };
    const keepsVariables = (script: string) => {
      const { status, stdout, stderr } = spawnSync(this.shimFor('/usr/bin/env', script), { env });
      return status === 0 && stdout.includes('TFAUTH_a-b=kept') && stderr.length === 0;
    };
    return (
      ['sh', 'bash'].map((shell) => join(packageRoot, 'bin', 'shim', shell)).find(keepsVariables) ??
      ownProgram
    );
  }

  #write(path: string, real: string, script: string): string {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path + REAL_ENDING, `${real}\n`);
    if (process.platform !== 'win32') {
      symlinkSync(script, path);
      return path;
    }
    writeFileSync(
      `${path}.cmd`,
      `@set "${SHIM_VARIABLE}=%~dpn0"\r\n@"%TFAUTH_NODE%" "%TFAUTH_ENTRY%" %*\r\n`,
    );
    return `${path}.cmd`;
  }
}

/** The environment as it would be if the user had started Terragrunt without tfauth. */
export function withoutShims(env: Environment): Environment {
  const folder = env[SHIMS_VARIABLE];
  const entries = Object.entries(env)
    .filter(([name]) => ![SHIM_VARIABLE, SHIMS_VARIABLE, STACK_VARIABLE].includes(name))
    .filter(
      ([name, value]) => !(folder && PATH_VARIABLES.includes(name) && value === perUnitShimPath(folder)),
    )
    .map(([name, value]) => {
      if (name.toUpperCase() !== 'PATH') return [name, value];
      const others = value?.split(delimiter).filter((each) => each !== folder);
      return [name, others?.join(delimiter)];
    });
  return Object.fromEntries(entries);
}

function perUnitShimPath(folder: string): string {
  return join(dirname(folder), 'per-unit', 'terraform');
}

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
    return real ? shims.shimFor(real) : value;
  };
  const swapped = PATH_VARIABLES.map((name) => [name, env[name] && swap(env[name])]);
  return {
    args: readArguments(args).flatMap(({ words, name, flag, value }) =>
      flag?.modern === 'tf-path' && value ? `--${name}=${swap(value)}` : words,
    ),
    env: shims.environment({ ...env, ...Object.fromEntries(swapped) }),
  };
}
