import type { Environment } from '../../base/environment.ts';
import type { Protection } from '../../live/protection/decide.ts';
import { evaluateConditions } from '../../live/protection/evaluate-conditions.ts';
import { readFolders } from '../../live/protection/folder-readers.ts';
import { demote, planProtection } from '../../live/protection/index.ts';
import { hostEnvironmentOf } from '../../live/protection/precedence.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Evaluator } from '../../terraform/query/console.ts';
import type { Run } from '../context.ts';

export const LIVE_IS_OFF = 'live credentials are off';

/** The inputs of the decision on protection, which a run and `doctor` share. */
export interface ProtectionInputs extends Pick<Run, 'folder' | 'settings'> {
  readonly configuration: Configuration;
  /** Terraform's environment, with the variables that the settings file adds. */
  readonly env: Environment;
  /** Absent under `doctor --offline`, which may only read files. */
  readonly online?: { readonly run: Run; readonly evaluate: Evaluator } | undefined;
}

/** What each block would get from an override. */
export async function possibleProtections(inputs: ProtectionInputs): Promise<Protection[]> {
  const { configuration, folder, env, settings, online } = inputs;
  const planned = await planProtection(configuration, hostEnvironmentOf(folder, env));
  if (!online) return planned;
  // The override's conditions are evaluated during the run, which is too late for `--strict` to stop it.
  const protections = settings.strict ? await evaluateConditions(planned, online.evaluate) : planned;
  if (!settings.clusters.some(({ kubeconfig }) => kubeconfig)) return protections;
  const { protectKubeconfigBlocks } = await import('./kubeconfig-env.ts');
  return protectKubeconfigBlocks(online.run, protections, configuration, online.evaluate);
}

/** Demotes the blocks whose override is unsafe on disk. `cwd` is Terraform's directory before `-chdir`. */
export function protectionsOnDisk(
  possible: readonly Protection[],
  { configuration, env, settings }: ProtectionInputs,
  { cwd, writesPlan }: { readonly cwd: string; readonly writesPlan: boolean },
): Protection[] {
  if (settings.live !== undefined) return demote(possible, () => !settings.live && LIVE_IS_OFF);
  const obstacle = whyNotOnDisk(configuration, env, writesPlan);
  if (obstacle) return demote(possible, () => obstacle);
  const isRead = readFolders(configuration, cwd);
  return demote(
    possible,
    ({ block }) =>
      isRead(block.module) &&
      'the configuration lists or archives its folder, and would see the override; add --live if that is harmless',
  );
}
