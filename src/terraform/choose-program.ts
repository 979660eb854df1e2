import type { Environment } from '../base/environment.ts';
import { orUndefined } from '../base/errors.ts';
import { workingFolder } from '../base/files/paths.ts';
import { findCommand } from './command-line/command.ts';
import { findProgram, locateBinary } from './process/binary.ts';

/** The program for a command: the chosen one, else terraform, unless that is missing or cannot run the folder. */
export async function chooseProgram(
  chosen: string | undefined,
  args: readonly string[],
  env: Environment,
  skip: readonly string[] = [],
): Promise<string> {
  const usual = locateBinary(chosen, ['terraform', 'tofu'], env, skip);
  const tofu = chosen === undefined ? findProgram('tofu', env, skip) : undefined;
  if (!tofu || tofu === usual) return usual;
  const { command, chdir, rest } = findCommand(args);
  const folder = orUndefined(() => workingFolder(chdir));
  const { needsTofu } = await import('./config/needs-tofu.ts');
  return folder && (await needsTofu(folder, [command, ...rest]).catch(() => false)) ? tofu : usual;
}
