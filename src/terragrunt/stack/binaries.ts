import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { locateBinary } from '../../terraform/process/binary.ts';
import { isNamedTerragrunt } from '../route.ts';
import { dependsOnVersion, type Syntax, syntaxOf, translate } from '../translate.ts';

export interface Programs {
  readonly terragrunt: string;
  /** Set when `--binary` names the Terraform for Terragrunt to use. */
  readonly terraform: string | undefined;
}

const MAX_SCRIPT_BYTES = 16 * 1024;

/** `--binary` may name either program. */
export function locatePrograms(chosen: string | undefined, env: Environment): Programs {
  if (chosen === undefined || chosen === 'terragrunt')
    return { terragrunt: onPath(env), terraform: undefined };
  const program = locateBinary(chosen, [], env);
  return isTerragrunt(program, env)
    ? { terragrunt: program, terraform: undefined }
    : { terragrunt: onPath(env), terraform: program };
}

/** The arguments in the syntax of the installed Terragrunt. */
export function argumentsFor(
  terragrunt: string,
  args: readonly string[],
  env: Environment,
): readonly string[] {
  return dependsOnVersion(args) ? translate(args, installedSyntax(terragrunt, env)) : args;
}

export function installedSyntax(terragrunt: string, env: Environment): Syntax {
  return syntaxOf(outputOf(terragrunt, '--help', env));
}

/** Skips any script named terragrunt that calls tfauth, which would loop. */
function onPath(env: Environment, skip: readonly string[] = []): string {
  const found = locateBinary(undefined, ['terragrunt'], env, skip);
  const callsTfauth =
    statSync(found).size < MAX_SCRIPT_BYTES && /^[^#\n]*\btfauth\s/m.test(readFileSync(found, 'utf8'));
  return callsTfauth ? onPath(env, [...skip, found]) : found;
}

function isTerragrunt(program: string, env: Environment): boolean {
  if (isNamedTerragrunt(program)) return true;
  return (
    !/terraform|tofu/i.test(basename(program)) && /^terragrunt/im.test(outputOf(program, '--version', env))
  );
}

function outputOf(program: string, flag: string, env: Environment): string {
  return (
    spawnSync(program, [flag], { env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] }).stdout ?? ''
  );
}
