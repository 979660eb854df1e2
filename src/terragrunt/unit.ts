import { readFileSync } from 'node:fs';
import type { Environment } from '../base/environment.ts';
import type { Options } from '../base/settings.ts';
import { passThrough } from '../run/pass-through.ts';
import { locateBinary } from '../terraform/binary.ts';
import { isGuarded } from '../terraform/command.ts';
import { loopGuard } from '../terraform/loop-guard.ts';
import { SignalRelay } from '../terraform/signals.ts';
import { REAL_ENDING, SHIM_VARIABLE } from './protocol.ts';
import { isNamedTerragrunt } from './route.ts';
import { withoutShims } from './shims.ts';

/** Runs terraform or tofu for Terragrunt, whether through a shim or as its `terraform_binary`. */
export async function runUnit(
  args: readonly string[],
  given: Environment,
  options: Options,
): Promise<number> {
  // Terragrunt repeats an interrupt, and Terraform would take that as an order to quit unsaved.
  const relay = new SignalRelay({ repeats: false });
  const env = withoutShims(given);
  const binary = realBinary(given[SHIM_VARIABLE], options.binary, env);
  const loop = loopGuard(args, env);
  const command = { binary, args, env: loop.environment(binary), relay };
  if (!isGuarded(args) || loop.visited.length > 0) return passThrough(command);
  return (await import('./guard-unit.ts')).guardUnit(command, given, options);
}

function realBinary(shim: string | undefined, chosen: string | undefined, env: Environment): string {
  if (shim) return readFileSync(shim + REAL_ENDING, 'utf8').replace(/\n$/, '');
  return locateBinary(chosen && isNamedTerragrunt(chosen) ? undefined : chosen, ['terraform', 'tofu'], env);
}
