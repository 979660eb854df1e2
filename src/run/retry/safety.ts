import { existsSync } from 'node:fs';
import { resolvePath } from '../../base/files/paths.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import { resourceAt } from '../../diagnosis/evidence/owners.ts';
import {
  destroys,
  flag,
  flagsNamed,
  flagValue,
  type Invocation,
  isOn,
  withFlags,
  withoutFlags,
} from '../../terraform/command-line/arguments.ts';
import { singleUseFile } from '../../terraform/command-line/named-files.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { bareName, expressionsIn } from '../../terraform/hcl/syntax.ts';
import {
  parseState,
  type StateObject,
  stateText,
  stateVersion,
  withoutKeys,
} from '../../terraform/state/index.ts';
import type { ProgressLog } from '../attempt/progress-log.ts';
import type { Run } from '../context.ts';
import { hidesProgress, isAutoApproved } from '../invocation.ts';
import { changedInputs, type Inputs, inputsOf } from '../prepare/inputs.ts';
import { loadConfiguration } from '../prepare/read-configuration.ts';

const ALWAYS_NEW = /\b(?:timestamp|plantimestamp|uuid)\(/;

/** The command without its finished `-replace`s. It refreshes, as some providers record a failed update as done. */
export function rerunOf(invocation: Invocation, progressLog: ProgressLog): Invocation {
  const isDone = (address = '') => progressLog.has('completed', 'create', normalAddress(address));
  const flags = invocation.flags.filter(({ name, value }) => name !== 'replace' || !isDone(value));
  // Waiting for another run's lock would end in undoing that run's work.
  const rest = withoutFlags(
    { ...invocation, flags },
    ...(isAutoApproved(invocation) ? ['lock-timeout'] : []),
  );
  return isOn(rest, 'refresh', true)
    ? rest
    : withFlags(withoutFlags(rest, 'refresh'), flag('refresh', 'true'));
}

/** Why a command may have made changes that tfauth did not see, so that running it again unasked is unsafe. */
export function whyItMayHaveActed(invocation: Invocation, isSavedPlan: boolean): string | undefined {
  const isUnseen = hidesProgress(invocation) && (isSavedPlan || isAutoApproved(invocation));
  return isUnseen ? '-concise hides what has been done' : undefined;
}

/** Why the same command line would not do the same thing a second time. */
export function whyUnrepeatable(folder: string, invocation: Invocation): string | undefined {
  const pipe = singleUseFile(folder, invocation);
  if (pipe) return `${pipe} cannot be read a second time`;
  const generated = flagValue(invocation, 'generate-config-out');
  if (generated && existsSync(resolvePath(folder, generated))) return `${generated} has been written already`;
  if (isAutoApproved(invocation) && flagValue(invocation, 'invoke'))
    return 'it would invoke the action again';
  return flagValue(invocation, 'replace') ? whyItMayHaveActed(invocation, false) : undefined;
}

/** Why running again without a prompt could do what the user did not approve. */
export async function whyUnapproved(
  run: Run,
  invocation: Invocation,
  inputs: Inputs | undefined,
  objects: readonly StateObject[] | undefined,
  progressLog: ProgressLog,
): Promise<string | undefined> {
  const mayReplace = !destroys(invocation) && !isOn(invocation, 'refresh-only');
  const state = mayReplace ? objects : [];
  return (
    (await whyInputsDiffer(run, invocation, inputs)) ??
    whyItWouldReplace(state, progressLog) ??
    whyReplacementIsUnclear(invocation, state ?? [], progressLog)
  );
}

export async function whyInputsDiffer(
  run: Run,
  invocation: Invocation,
  before: Inputs | undefined,
): Promise<string | undefined> {
  if (!before) return undefined;
  const { sources } = await loadConfiguration(run, invocation);
  const changed = changedInputs(before, inputsOf(run, invocation, sources));
  if (changed.length > 0) return `since the run began, ${changed.join(', ')} changed`;
  return sources ? undefined : 'tfauth cannot read the configuration, to see that it is unchanged';
}

export function whyItWouldReplace(
  state: readonly StateObject[] | undefined,
  progressLog: ProgressLog,
): string | undefined {
  if (!state) return 'tfauth cannot read the state, to see what a second apply would replace';
  const tainted = state.find(
    ({ address, isTainted }) => isTainted && !progressLog.has('started', 'create', address),
  );
  return (
    tainted &&
    `it would replace ${tainted.address}, which is tainted, and which this run was not seen to create`
  );
}

/** A second attempt destroys again what the first could not, and replaces again what has a trigger that always changes. */
export function whyProvisionerWouldRepeat(
  configuration: Configuration,
  progressLog: ProgressLog,
): string | undefined {
  const runsAgain = (address: string, isAtDestroy: boolean) => {
    const block = resourceAt(address, configuration)?.block;
    const provisioners = block?.body.blocks('provisioner') ?? [];
    if (!block || provisioners.length === 0) return false;
    if (isAtDestroy) return provisioners.some(({ body }) => bareName(body.attribute('when')) === 'destroy');
    const isIgnored = block.body
      .blocks('lifecycle')
      .some(({ body }) => body.names.includes('ignore_changes'));
    const triggers = expressionsIn(block.body, (name) => name.startsWith('triggers'));
    return !isIgnored && triggers.some(({ text }) => ALWAYS_NEW.test(text));
  };
  const address =
    progressLog.history.undeleted.find((each) => runsAgain(each, true)) ??
    [...progressLog.created].find((each) => runsAgain(each, false));
  return address && `it would run a provisioner of ${address} a second time`;
}

/** A `-replace` address can be spelt in ways that tfauth does not know, and a retry would then replace it twice. */
export function whyReplacementIsUnclear(
  invocation: Invocation,
  state: readonly StateObject[],
  progressLog: ProgressLog,
): string | undefined {
  const isKnown = (address: string) =>
    state.some((object) => object.address === address) ||
    progressLog.has('started', 'create', address) ||
    progressLog.has('started', 'delete', address);
  // Terragrunt gives the flag to every unit, and Terraform ignores it where there is no such resource.
  const resources = new Set(state.map(({ address }) => withoutKeys(address)));
  const isUnclear = (address: string) => resources.has(withoutKeys(address)) && !isKnown(address);
  const unclear = flagsNamed(invocation, 'replace').find(({ value = '' }) => isUnclear(normalAddress(value)));
  return unclear && `tfauth cannot tell whether -replace=${unclear.value} has been carried out`;
}

/** Terraform allows spaces around a key's brackets and `resource.` before a type, and prints neither. */
function normalAddress(address: string): string {
  return address
    .replace(/("(?:[^"\\]|\\.)*")|\s+/g, '$1')
    .replace(/^((?:module\.[^.[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.)*)resource\.(?=[^.[]+\.)/, '$1');
}

/** The state as a failed attempt left it. It is unlocked until the retry, so another run may change it. */
export interface StateAfterAttempt {
  readonly objects: readonly StateObject[] | undefined;
  /** Why going on could undo somebody else's work. */
  whyStale(): Promise<string | undefined>;
}

export async function readStateAfterAttempt(
  { tool, folder }: Run,
  invocation: Invocation,
): Promise<StateAfterAttempt> {
  const read = () => stateText(tool, invocation, folder, { timeout: BACKEND_TIMEOUT });
  const before = await read();
  return {
    objects: before === undefined ? undefined : parseState(before),
    whyStale: async () => whyStateDiffers(before, await read()),
  };
}

export function whyStateDiffers(before: string | undefined, now: string | undefined): string | undefined {
  if (before === undefined || now === undefined)
    return 'tfauth cannot read the state, to see that no other run has changed it';
  return stateVersion(before) === stateVersion(now)
    ? undefined
    : 'another run has changed the state meanwhile';
}
