import { rmSync } from 'node:fs';
import { messageOf, TfauthError } from '../../../base/errors.ts';
import { TempFolder } from '../../../base/files/temp-folder.ts';
import { createReporter } from '../../../base/reporter.ts';
import type { Options } from '../../../base/settings/index.ts';
import { parseInvocation } from '../../../terraform/command-line/arguments.ts';
import { locateBinary } from '../../../terraform/process/binary.ts';
import { SignalRelay } from '../../../terraform/process/signals.ts';
import { Tool } from '../../../terraform/process/tool.ts';
import { entryAddress } from '../../../terraform/state/entries.ts';
import { putBack } from './put-back.ts';
import { readRecoveryFile } from './recovery-file.ts';

/** `tfauth restore`: puts kept releases into the state as it is now, and removes their file. */
export async function restore(path: string, flags: readonly string[], options: Options): Promise<void> {
  const { binary, folder, stateFile, entries, env: chosen } = readRecoveryFile(path);
  const env = { ...process.env, ...chosen };
  const words = [`-chdir=${folder}`, 'apply', ...(stateFile ? [`-state=${stateFile}`] : []), ...flags];
  const invocation = parseInvocation(words, env);
  if (!invocation) throw new TfauthError(`a flag in "${flags.join(' ')}" lacks its value.`);
  const tool = new Tool(locateBinary(options.binary ?? binary, [], env), new SignalRelay(), env);
  try {
    await putBack({ tool, invocation, folder, env, scratch: new TempFolder() }, entries);
  } catch (error) {
    throw new TfauthError(`cannot put the releases back: ${messageOf(error)}. They are still in ${path}.`);
  }
  rmSync(path, { force: true });
  const reporter = createReporter(options.log ?? 'normal', process.stderr, env);
  for (const entry of entries.resources) reporter.note(`${entryAddress(entry)} is in the state`);
}
