import { mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { exactJson } from '../../../base/exact-json.ts';
import { resolvePath } from '../../../base/files/paths.ts';
import type { TempFolder } from '../../../base/files/temp-folder.ts';
import { BACKEND_TIMEOUT } from '../../../base/timeout.ts';
import { flag, flagsNamed, flagValue, type Invocation } from '../../../terraform/command-line/arguments.ts';
import { errorsIn } from '../../../terraform/output/parser.ts';
import type { Tool } from '../../../terraform/process/tool.ts';
import { type Entries, withEntries } from '../../../terraform/state/entries.ts';
import { allObjects, stateCommand, stateText, stateVersion } from '../../../terraform/state/index.ts';
import { missingFrom, releasesIn } from '../releases.ts';

/** Where a state is, and how to reach it. */
export interface StateLocation {
  readonly tool: Tool;
  /** Its `-state`, lock and variable flags count. */
  readonly invocation: Invocation;
  readonly folder: string;
  readonly env: Environment;
  readonly scratch: TempFolder;
}

/** Each further try follows a write by another run. */
const TRIES = 3;
/** tfauth's own interrupt, or the user's, is when a release is most likely to need putting back. */
const EVEN_IF_STOPPED = { evenIfStopped: true };

/**
 * Adds the releases that the state lacks. Terraform's `state push` takes the lock, and refuses a serial that
 * another run has used meanwhile, so the state is then read again.
 */
export async function putBack(location: StateLocation, entries: Entries): Promise<void> {
  const { tool, invocation, folder, env } = location;
  let failure: { version: string; error: TfauthError } | undefined;
  for (let tries = 0; tries < TRIES; tries++) {
    const text = await stateText(tool, invocation, folder, {
      ...EVEN_IF_STOPPED,
      env,
      timeout: BACKEND_TIMEOUT,
    });
    if (text === undefined) throw new TfauthError(`${tool.name} cannot read the state`);
    if (failure?.version === stateVersion(text)) break;
    const resources = missingEntries(text, entries);
    if (resources.length === 0) return;
    const next = withEntries(text, { ...entries, resources });
    if (next === undefined) throw new TfauthError('the state is not the one that the release was in');
    const { exitCode, stderr } = await push(location, next);
    if (exitCode === 0) return;
    const reason = errorsIn(stderr)[0]?.summary ?? stderr.trim().split('\n')[0];
    failure = { version: stateVersion(text), error: new TfauthError(`${tool.name} says: ${reason}`) };
  }
  throw failure?.error;
}

function missingEntries(text: string, { resources }: Entries): Entries['resources'] {
  const releasesOf = (state: string) => releasesIn(allObjects(state) ?? [], undefined);
  const present = releasesOf(text);
  return resources.filter(
    (entry) => missingFrom(present, releasesOf(exactJson({ resources: [entry] }))).length > 0,
  );
}

function push({ tool, invocation, folder, env, scratch }: StateLocation, input: string) {
  const flags = [
    ...flagsNamed(invocation, 'lock', 'lock-timeout', 'ignore-remote-version'),
    flag('no-color'),
  ];
  const command = { ...invocation, command: 'state push', flags, operands: ['-'] };
  const options = { ...EVEN_IF_STOPPED, env, input };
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
