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

/** What the decision on protection goes by. A run and `doctor` share it. */
export interface Grounds extends Pick<Run, 'folder' | 'settings'> {
  readonly configuration: Configuration;
  /** Terraform's, with what the settings file hands out. */
  readonly env: Environment;
  /** Absent where only files may be read. */
  readonly online?: { readonly run: Run; readonly evaluate: Evaluator } | undefined;
}

/** What each block would get from an override. */
export async function possibleProtections(grounds: Grounds): Promise<Protection[]> {
  const { configuration, folder, env, settings, online } = grounds;
  const planned = await planProtection(configuration, hostEnvironmentOf(folder, env));
  if (!online) return planned;
  // What the override decides as it runs is decided too late to stop.
  const protections = settings.strict ? await evaluateConditions(planned, online.evaluate) : planned;
  if (!settings.clusters.some(({ kubeconfig }) => kubeconfig)) return protections;
  const { protectKubeconfigBlocks } = await import('./kubeconfig-env.ts');
  return protectKubeconfigBlocks(online.run, protections, configuration, online.evaluate);
}

/** What is left of those where the override must lie in the modules' folders. `cwd` is Terraform's before `-chdir`. */
export function protectionsOnDisk(
  possible: readonly Protection[],
  { configuration, env, settings }: Grounds,
  { cwd, writesPlan }: { readonly cwd: string; readonly writesPlan: boolean },
): Protection[] {
  if (settings.live !== undefined) return demote(possible, () => !settings.live && LIVE_IS_OFF);
  const hazard = whyNotOnDisk(configuration, env, writesPlan);
  if (hazard) return demote(possible, () => hazard);
  const isRead = readFolders(configuration, cwd);
  return demote(
    possible,
    ({ block }) =>
      isRead(block.module) &&
      'the configuration lists or archives its folder, and would see the override; add --live if that is harmless',
  );
}
