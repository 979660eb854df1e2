import { authSources, isInRepeatedModule, tokenOrigins } from '../../live/providers/auth-sources.ts';
import { destroys, flag, flagsNamed, type Invocation, isOn } from '../../terraform/command-line/arguments.ts';
import { singleUseFile } from '../../terraform/command-line/named-files.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { addressOf } from '../../terraform/config/trace.ts';
import { errorsIn } from '../../terraform/output/parser.ts';
import { readState, withoutKeys } from '../../terraform/state/index.ts';
import type { TerraformVersion } from '../../terraform/version.ts';
import type { Run } from '../context.ts';
import type { PreparedRun } from './index.ts';

const VARIABLE_FLAGS = ['var', 'var-file'];
const STATE_FLAGS = ['state', 'state-out', 'backup', 'lock', 'lock-timeout', 'ignore-remote-version'];

/** Whether Terraform takes data sources from state for this command, rather than reading them. */
export async function reusesStoredValues(
  invocation: Invocation,
  askVersion: () => Promise<TerraformVersion | undefined>,
): Promise<boolean> {
  const version = async () => (await askVersion())?.version ?? 0;
  const skipsRefresh = !isOn(invocation, 'refresh', true);
  if (invocation.command === 'import') return (await version()) < 1003;
  if (destroys(invocation)) return skipsRefresh || (await version()) === 14;
  return skipsRefresh && (await version()) < 14;
}

/** Reads the auth data sources again where the settings call for it. Resolves to whether it wrote state. */
export async function refreshAuth(
  run: Run,
  { invocation, loaded, overrides, env }: PreparedRun,
  whyUnsafe: () => Promise<string | undefined> | undefined,
): Promise<boolean> {
  const { configuration, plan } = loaded;
  const { tool, settings, reporter } = run;
  // A refresh writes state: a plan must not, and a saved plan would go stale.
  const mayWrite = !plan && ['apply', 'destroy', 'import', 'refresh'].includes(invocation.command);
  if (!configuration || !mayWrite || settings.refreshAuth === 'never') return false;
  const blocks = overrides.protections.filter(({ kind }) => kind !== 'unneeded').map(({ block }) => block);
  if (authSources(blocks, configuration).length === 0) return false;
  const isNeeded = await reusesStoredValues(invocation, () => tool.version());
  if (settings.refreshAuth === 'auto' && !isNeeded) return false;

  const pipe = singleUseFile(run.folder, invocation);
  const obstacle = pipe ? `${pipe} cannot be read a second time` : await whyUnsafe();
  if (obstacle) {
    reporter.warn(`not refreshing the auth data sources: ${obstacle}`);
    return false;
  }

  const targets = await targetsFor(run, invocation, blocks, configuration);
  // With no target, Terraform would refresh everything, on a token that may have expired.
  if (targets.length === 0) return false;
  const stored = isNeeded ? await readState(tool, invocation, run.folder) : undefined;
  if (run.stopped.aborted) return false;
  reporter.note(`refreshing ${targets.join(', ')}`);
  const flags = [
    ...flagsNamed(invocation, ...VARIABLE_FLAGS, ...STATE_FLAGS),
    ...targets.map((target) => flag('target', target)),
    flag('input', 'false'),
    flag('no-color'),
  ];
  const operands = invocation.command === 'import' ? [] : invocation.operands;
  const { exitCode, stderr } = await tool.capture(
    { ...invocation, command: 'refresh', flags, operands },
    { env },
  );
  if (exitCode !== 0 && !run.stopped.aborted) {
    reporter.warn(
      `the refresh failed, so Terraform will use the stored values: ${errorsIn(stderr)[0]?.summary ?? `exit code ${exitCode}`}`,
    );
  }
  if (exitCode === 0 && stored) {
    const { hasExpiredToken } = await import('../stored-tokens.ts');
    const origins = blocks.flatMap((block) => tokenOrigins(block, configuration));
    // Only a live block shows whether it uses its token.
    const isSeen = overrides.protections.every(({ kind }) => kind === 'live' || kind === 'unneeded');
    if (hasExpiredToken(run, stored, origins))
      run.broker.rescues[isSeen ? 'addIfUsed' : 'add']({ kind: 'refresh' });
  }
  return exitCode === 0;
}

export async function targetsFor(
  run: Run,
  invocation: Invocation,
  blocks: Parameters<typeof authSources>[0],
  configuration: Configuration,
): Promise<string[]> {
  const sources = authSources(blocks, configuration);
  const repeated = sources.filter((source) => isInRepeatedModule(source, configuration)).map(addressOf);
  const state = repeated.length > 0 ? await readState(run.tool, invocation, run.folder) : [];
  return [
    ...sources.map(addressOf).filter((address) => !repeated.includes(address)),
    ...(state ?? [])
      .map(({ address }) => address)
      .filter((address) => repeated.includes(withoutKeys(address))),
  ];
}
