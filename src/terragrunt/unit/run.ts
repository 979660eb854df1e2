import { readFileSync } from 'node:fs';
import type { Environment } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { ask } from '../../base/ipc/client.ts';
import type { Options } from '../../base/settings/index.ts';
import { clearLeftovers } from '../../live/override/leftovers.ts';
import { passThrough } from '../../run/pass-through.ts';
import { findCommand, isGuarded } from '../../terraform/command-line/command.ts';
import { asStep } from '../../terraform/process/action-wrapper.ts';
import { locateBinary } from '../../terraform/process/binary.ts';
import { loopGuard } from '../../terraform/process/loop-guard.ts';
import { SignalRelay } from '../../terraform/process/signals.ts';
import { unitOf } from '../folders.ts';
import type { Request } from '../messages.ts';
import { DESCRIBE_COMMAND, REAL_ENDING, readLink, SHIM_VARIABLE, type StackLink } from '../protocol.ts';
import { callerIgnoresHangUp, isNamedTerragrunt } from '../route.ts';
import { isTfauth } from '../shim/binary-attribute.ts';
import { withoutShims } from '../shim/shims.ts';
import type { UnitCommand } from './guarded.ts';

/** Runs terraform or tofu for Terragrunt, whether through a shim or as its `terraform_binary`. */
export async function runUnit(
  args: readonly string[],
  given: Environment,
  options: Options,
): Promise<number> {
  const link = readLink(given);
  // A unit's output is always a pipe, so only the processes above it can tell that this is a run under nohup.
  const ignoresHangUp = link ? link.isInBackground : callerIgnoresHangUp();
  // Terragrunt repeats an interrupt, and Terraform would take that as an order to quit without saving state.
  const relay = new SignalRelay({ repeats: false, ignoresHangUp });
  const env = withoutShims(given);
  const shim = given[SHIM_VARIABLE];
  const binary = shim
    ? readFileSync(shim + REAL_ENDING, 'utf8').replace(/\n$/, '') || (await configuredBinary(args, env, link))
    : locate(options.binary, env);
  const loop = loopGuard(args, env);
  const command = { binary, args, env: loop.environment(binary), relay };
  return asStep(binary, env, () =>
    loop.visited.length > 0 ? passThrough(command) : run(command, given, options),
  );
}

async function run(command: UnitCommand, given: Environment, options: Options): Promise<number> {
  const { args, env, relay } = command;
  const link = readLink(given);
  const describeOnly = link?.describeOnly && findCommand(args).command === DESCRIBE_COMMAND;
  if (isGuarded(args) || describeOnly)
    return (await import('./guarded.ts')).guardUnit(command, given, options);
  if (!link || findCommand(args).command !== 'init' || isScratchInit(args)) return passThrough(command);
  await clearLeftovers(process.cwd(), env);
  return relay.stopped.aborted ? 1 : (await import('./init.ts')).initUnit(command, link);
}

/** Asks the stack server for this unit's program. It falls back on a default only for a command that reads. */
async function configuredBinary(args: readonly string[], env: Environment, link: StackLink | undefined) {
  const { folder = process.cwd(), path } = unitOf(process.cwd(), link?.root ?? '.');
  const onlyReads = ['', 'output'].includes(findCommand(args).command) || isScratchInit(args);
  const request = { type: 'resolve-binary', unit: folder, onlyReads, env } satisfies Request;
  const program = link && (await ask(link, request).catch(() => undefined));
  if (typeof program === 'string') return locate(isTfauth(program) ? undefined : program, env);
  if (onlyReads) return locateBinary(undefined, ['tofu', 'terraform'], env);
  throw new TfauthError(`cannot learn the terraform_binary of ${path} from Terragrunt. Give it to --binary.`);
}

/** Terragrunt runs this `init` in a scratch folder to read a dependency's outputs, and tolerates its failure. */
function isScratchInit(args: readonly string[]): boolean {
  return args[0] === 'init' && args.includes('-get=false');
}

function locate(chosen: string | undefined, env: Environment): string {
  return locateBinary(chosen && isNamedTerragrunt(chosen) ? undefined : chosen, ['terraform', 'tofu'], env);
}
