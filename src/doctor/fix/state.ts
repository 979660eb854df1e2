import { TfauthError } from '../../base/errors.ts';
import type { Run } from '../../run/context.ts';
import { prepareRun } from '../../run/prepare/index.ts';
import { flag, flagsNamed, type Invocation, withFlags } from '../../terraform/command-line/arguments.ts';
import { keepPrivately } from '../../terraform/private-file.ts';
import { withoutInstances } from '../../terraform/state/entries.ts';
import { parseState, stateCommand, stateText, stateVersion } from '../../terraform/state/index.ts';
import { failureOf, pushState, type StateLocation } from '../../terraform/state/write.ts';

/** The state that repairs were found in. It changes only while it is still as they saw it. */
export class RepairedState {
  readonly location: StateLocation;
  #backup: string | undefined;

  constructor(
    private readonly run: Run,
    invocation: Invocation,
    private text: string,
    private readonly backupFolder: string,
  ) {
    // A `-lock=false` that is meant for plans must not reach a write.
    const flags = flagsNamed(invocation, 'var', 'var-file', 'state', 'lock-timeout');
    this.location = { ...run, invocation: { ...invocation, flags } };
  }

  /** Saves a backup before the first repair, and returns its path that once. */
  backUp(): string | undefined {
    if (this.#backup || this.text.trim() === '') return undefined;
    this.#backup = this.keep({ name: 'backup', ending: '.tfstate', text: this.text });
    return this.#backup;
  }

  /** Saves a private file beside the backup, and returns its path. */
  keep(file: Parameters<typeof keepPrivately>[1]): string {
    return keepPrivately({ folder: this.backupFolder, env: this.run.env }, file);
  }

  /** Rejects if another run holds the lock, or has written since the evidence was gathered. */
  async expectUnused(): Promise<void> {
    await this.expectUnlocked();
    if (stateVersion(await this.#read()) !== stateVersion(this.text))
      throw new TfauthError('another run has changed the state meanwhile');
  }

  /** Rejects if a run holds the lock of this state, or of the workspace that is named. */
  async expectUnlocked(workspace?: string): Promise<void> {
    const { tool, invocation } = this.location;
    const env = { ...this.location.env, ...(workspace && { TF_WORKSPACE: workspace }) };
    const kept = flagsNamed(invocation, 'lock-timeout', ...(workspace ? [] : ['state']));
    // This takes the lock and gives it back, and is the cheapest command that does so on every version.
    const flags = [...kept, flag('dry-run'), flag('no-color')];
    const command = { ...invocation, command: 'state rm', flags, operands: ['tfauth_lock.check'] };
    const result = await stateCommand(tool, command, flagsNamed(invocation, 'var', 'var-file'), { env });
    // A state that has never been written is found missing only once the lock is held.
    if (result.exitCode === 0 || /No state file was found/.test(result.stderr)) return;
    const failure = failureOf(tool, result);
    throw workspace ? new TfauthError(`in workspace ${workspace}, ${failure.message}`) : failure;
  }

  /** `state rm` would take the objects out of whatever state it finds, while a push fails if that has changed. */
  async forget(addresses: readonly string[]): Promise<void> {
    const next = withoutInstances(this.text, addresses);
    if (next === undefined) throw new TfauthError('the state is in a format that tfauth does not know');
    const result = await pushState(this.location, next);
    if (result.exitCode !== 0) throw failureOf(this.run.tool, result);
    this.text = await this.#read();
  }

  /** Imports with live credentials, as `tfauth import` would. */
  async import(address: string, id: string): Promise<void> {
    const { run } = this;
    const quiet = withFlags(this.location.invocation, flag('input', 'false'), flag('no-color'));
    const invocation = { ...quiet, command: 'import', operands: [address, id] };
    const { env, overrides, close } = await prepareRun(run, invocation);
    const { blocks } = overrides;
    run.broker.begin({
      startedAt: Date.now(),
      blocks,
      usesStoredTokens: true,
    });
    const result = await run.tool.capture(invocation, { env }).finally(close);
    if (result.exitCode !== 0) throw failureOf(run.tool, result);
    this.text = await this.#read();
    if (!parseState(this.text)?.some((object) => object.address === address))
      throw new TfauthError(`${run.tool.name} reported an import, and the state does not have it`);
  }

  async #read(): Promise<string> {
    const { tool, invocation, folder, env } = this.location;
    const text = await stateText(tool, invocation, folder, { env, evenIfStopped: true });
    if (text === undefined) throw new TfauthError(`${tool.name} cannot read the state`);
    return text;
  }
}
