import { createHash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Diagnostic } from '../diagnosis/diagnostic.ts';
import { withoutOverrides } from '../live/plan.ts';
import {
  afterStateWrite,
  destroys,
  flag,
  flagsNamed,
  type Invocation,
  isOn,
  withFlags,
  withoutFlags,
} from '../terraform/arguments.ts';
import { readSources, type Sources } from '../terraform/configuration.ts';
import { readOptional } from '../terraform/manifest.ts';
import { readState } from '../terraform/state.ts';
import type { Activity } from './activity.ts';
import type { Run } from './context.ts';

/** The same command, less what is done. It refreshes, because some providers record a failed update as done. */
export function rerunOf(invocation: Invocation, activity: Activity): Invocation {
  const isDone = (address = '') => activity.has('completed', 'create', normalAddress(address));
  const flags = invocation.flags.filter(({ name, value }) => name !== 'replace' || !isDone(value));
  const rest = { ...invocation, flags };
  return isOn(rest, 'refresh', true)
    ? rest
    : withFlags(withoutFlags(rest, 'refresh'), flag('refresh', 'true'));
}

/** Whether Terraform would make changes without asking. */
export function actsUnasked(invocation: Invocation): boolean {
  return ['apply', 'destroy'].includes(invocation.command) && isOn(invocation, 'auto-approve');
}

/** Why running again without a prompt could do what the user did not approve. */
export async function whyUnapproved(
  run: Run,
  invocation: Invocation,
  {
    inputs,
    activity,
    errors,
  }: { inputs: string; activity: Activity | undefined; errors: readonly Diagnostic[] },
): Promise<string | undefined> {
  if (!actsUnasked(invocation)) return undefined;
  if (flagsNamed(invocation, 'invoke').length > 0) return 'it would invoke the action a second time';
  if (fingerprint(run, invocation) !== inputs)
    return 'the configuration or its variables have changed since the run began';
  if (destroys(invocation) || isOn(invocation, 'refresh-only')) return undefined;
  const state = await readState(run.tool, invocation, run.folder);
  if (!state) return 'tfauth cannot read the state, to see what a second apply would replace';
  const wasCreating = (address: string) =>
    activity ? activity.has('started', 'create', address) : errors.some((error) => error.address === address);
  const tainted = state.find(({ address, isTainted }) => isTainted && !wasCreating(address));
  return (
    tainted && `it would replace ${tainted.address}, which is tainted, and which this run was not creating`
  );
}

/** Stands for the files that decide what a command does. */
export function fingerprint({ folder, env }: Run, invocation: Invocation, sources?: Sources): string {
  const hash = createHash('sha256');
  try {
    for (const { key, files } of (sources ?? withoutOverrides(readSources(folder, env))).modules) {
      for (const { name, text } of files) hash.update(`${key}\0${name}\0`).update(text);
    }
    const automatic = readdirSync(folder).filter((name) =>
      /^(terraform|.*\.auto)\.tfvars(\.json)?$/.test(name),
    );
    const named = flagsNamed(invocation, 'var-file', 'target-file', 'exclude-file').map(
      ({ value = '' }) => value,
    );
    // Reading a pipe such as /dev/stdin would take its content from Terraform.
    const paths = [...automatic, ...named].map((name) => resolve(folder, name)).filter(isPlainFile);
    for (const path of paths) hash.update(`${path}\0`).update(readOptional(path));
  } catch (error) {
    hash.update(String(error));
  }
  return hash.digest('hex');
}

/** With `-state-out`, a second command must read the file that the first one wrote, if it wrote one. */
export function continuing({ folder }: Run, invocation: Invocation, since: number): Invocation {
  const written = flagsNamed(invocation, 'state-out').at(-1)?.value;
  const stats = written ? statSync(resolve(folder, written), { throwIfNoEntry: false }) : undefined;
  return stats && stats.size > 0 && stats.mtimeMs >= since ? afterStateWrite(invocation) : invocation;
}

function isPlainFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

/** Terraform allows spaces around a key's brackets, and prints none. */
function normalAddress(address: string): string {
  return address.replace(/("(?:[^"\\]|\\.)*")|\s+/g, '$1');
}
