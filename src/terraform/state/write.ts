import { mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import type { TempFolder } from '../../base/files/temp-folder.ts';
import { flag, flagsNamed, flagValue, type Invocation } from '../command-line/arguments.ts';
import { errorsIn } from '../output/parser.ts';
import type { Captured, Tool } from '../process/tool.ts';
import { stateCommand } from './index.ts';

/** Where a state is, and how to reach it. */
export interface StateLocation {
  readonly tool: Tool;
  /** Its `-state`, lock and variable flags count. */
  readonly invocation: Invocation;
  readonly folder: string;
  readonly env: Environment;
  readonly scratch: TempFolder;
}

/**
 * Writes the state, even after a request to stop. `state push` takes the lock, and refuses a serial that another run
 * has used meanwhile.
 */
export function pushState({ tool, invocation, folder, env, scratch }: StateLocation, input: string) {
  const flags = [
    ...flagsNamed(invocation, 'lock', 'lock-timeout', 'ignore-remote-version'),
    flag('no-color'),
  ];
  const command = { ...invocation, command: 'state push', flags, operands: ['-'] };
  const options = { evenIfStopped: true, env, input };
  const file = flagValue(invocation, 'state');
  if (!file) return stateCommand(tool, command, flagsNamed(invocation, 'var', 'var-file'), options);
  // `state push` takes no -state. In a folder whose own state is a link to that file, it locks and writes the file.
  const chdir = mkdtempSync(scratch.path('state-'));
  symlinkSync(resolvePath(folder, file), join(chdir, 'terraform.tfstate'));
  return tool.capture(
    { ...command, global: [`-chdir=${chdir}`], chdir },
    { ...options, env: { ...env, TF_DATA_DIR: undefined, TF_WORKSPACE: undefined } },
  );
}

export function failureOf(tool: Tool, { stderr }: Captured): TfauthError {
  return new TfauthError(
    `${tool.name} says: ${errorsIn(stderr)[0]?.summary ?? stderr.trim().split('\n')[0]}`,
  );
}
