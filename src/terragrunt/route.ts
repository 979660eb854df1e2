import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { readOptional } from '../base/files/index.ts';
import { type Process, processesAbove } from '../base/process/tree.ts';
import { findCommand } from '../terraform/command-line/command.ts';
import { loopGuard } from '../terraform/process/loop-guard.ts';
import { isTerragruntFlag, operandsOf, readArguments } from './flags.ts';
import { SHIM_VARIABLE, STACK_VARIABLE } from './protocol.ts';

/** Whether tfauth runs Terraform for the user, runs Terragrunt, or runs Terraform for Terragrunt. */
export type Route = 'terraform' | 'terragrunt' | 'unit';

export interface Call {
  readonly args: readonly string[];
  readonly env: Environment;
  readonly folder: string;
  /** The name of the link that tfauth was started through. */
  readonly linkedAs: string | undefined;
  readonly binary: string | undefined;
}

export const CONFIG_FILES = ['terragrunt.hcl', 'terragrunt.hcl.json', 'terragrunt.stack.hcl'];

const OWN_COMMANDS = `run run-all stack exec backend catalog scaffold find fd list ls dag hcl info render
  aws-provider-patch graph-dependencies hclfmt hclvalidate output-module-groups render-json terragrunt-info
  validate-inputs`.split(/\s+/);

export function routeOf(call: Call, isCalled: () => boolean = isCalledByTerragrunt): Route {
  const { args, env, folder, linkedAs, binary } = call;
  if (env[SHIM_VARIABLE]) return 'unit';
  // A script named terraform has called tfauth again, and the first tfauth already guards the command.
  if (loopGuard(args, env).visited.length > 0) return 'terraform';
  const isTerraform = linkedAs === 'terraform' || linkedAs === 'tofu';
  if (linkedAs === 'terragrunt' || (!isTerraform && isTerragruntCommand(args))) return 'terragrunt';
  if (env[STACK_VARIABLE]) return 'unit';
  const isUnit = hasConfig(folder);
  if ((isUnit || existsSync(join(folder, '.terragrunt-module-manifest'))) && isCalled()) return 'unit';
  if (isTerraform) return 'terraform';
  if (binary !== undefined && isNamedTerragrunt(binary)) return 'terragrunt';
  const isPlainTerraform = findCommand(args).chdir !== undefined || folder.includes('.terragrunt-cache');
  return isUnit && !isPlainTerraform ? 'terragrunt' : 'terraform';
}

export function hasConfig(folder: string): boolean {
  return CONFIG_FILES.some((name) => existsSync(join(folder, name)));
}

export function isNamedTerragrunt(program: string): boolean {
  return /terragrunt/i.test(basename(program));
}

function isTerragruntCommand(args: readonly string[]): boolean {
  const list = readArguments(args);
  return OWN_COMMANDS.includes(operandsOf(list)[0] ?? '') || list.some(isTerragruntFlag);
}

/** Shells, package managers and version managers, through which Terragrunt may start tfauth. */
const LAUNCHER = /^((ba|da|z)?sh|busybox|cmd|node|pnpm|volta.*)(\.exe)?$/i;
const MAX_LAUNCHERS = 4;

/** Nothing in the environment says that Terragrunt is the caller, so this looks at the processes above. */
function isCalledByTerragrunt(): boolean {
  // Terragrunt gives a terminal to `console` alone.
  if (process.stdout.isTTY && !process.argv.includes('console')) return false;
  return /^\.?terragrunt/i.test(caller()?.name ?? '');
}

/** Whether Terragrunt ignores SIGHUP, as under `nohup`. Only Linux shows that. */
export function callerIgnoresHangUp(): boolean {
  if (process.platform !== 'linux') return false;
  // SIGHUP is the mask's lowest bit.
  return /^SigIgn:\s*\w*[13579bdf]$/m.test(readOptional(`/proc/${caller()?.pid}/status`));
}

function caller(): Process | undefined {
  let launchers = 0;
  for (const above of processesAbove()) {
    if (!LAUNCHER.test(above.name) || launchers++ === MAX_LAUNCHERS) return above;
  }
  return undefined;
}
