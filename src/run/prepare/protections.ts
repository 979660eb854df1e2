import type { Environment } from '../../base/environment.ts';
import { mayReadKubeconfig } from '../../live/kubeconfig/gate.ts';
import type { KubeconfigCluster } from '../../live/kubeconfig/private.ts';
import type { Protection } from '../../live/protection/decide.ts';
import { evaluateConditions, withoutNeedless } from '../../live/protection/evaluate-conditions.ts';
import { readFolders } from '../../live/protection/folder-readers.ts';
import { demote, hasOverride, planProtection } from '../../live/protection/index.ts';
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
  readonly online?: Online | undefined;
}

interface Online {
  readonly run: Run;
  readonly evaluate: Evaluator;
  /** The clusters that have `kubeconfig: true` in the settings file. */
  readonly clusters?: readonly KubeconfigCluster[];
  /** A run saves a console by leaving it to the override whether a kubeconfig has a cloud's token. */
  readonly isRunning?: true;
}

/** What each block would get from an override. */
export async function possibleProtections(inputs: ProtectionInputs): Promise<Protection[]> {
  const { configuration, folder, env, settings, online } = inputs;
  const planned = await planProtection(configuration, hostEnvironmentOf(folder, env));
  // The override's conditions are evaluated during the run, which is too late for `--strict` to stop it.
  const protections =
    online && settings.strict ? await evaluateConditions(planned, online.evaluate) : planned;
  if (!mayReadKubeconfig(configuration, folder, env)) return protections;
  const { protectKubeconfigs } = await import('../../live/kubeconfig/index.ts');
  const withKubeconfigs = await protectKubeconfigs(
    protections,
    {
      configuration,
      folder,
      env,
      clusters: online?.clusters ?? [],
      privatePath: (name) => online?.run.scratch.path(name) ?? `PRIVATE_FOLDER/${name}`,
    },
    online?.evaluate,
  );
  return online && !online.isRunning ? withoutNeedless(withKubeconfigs, online.evaluate) : withKubeconfigs;
}

/** Demotes the blocks whose override is unsafe on disk. `cwd` is Terraform's directory before `-chdir`. */
export function protectionsOnDisk(
  possible: readonly Protection[],
  { configuration, env, settings }: ProtectionInputs,
  { cwd, writesPlan }: { readonly cwd: string; readonly writesPlan: boolean },
): Protection[] {
  if (settings.live !== undefined) return demote(possible, () => !settings.live && LIVE_IS_OFF);
  const obstacle = whyNotOnDisk(configuration, env, writesPlan);
  if (obstacle) return demote(possible, (live) => hasOverride(live) && obstacle);
  const isRead = readFolders(configuration, cwd);
  return demote(
    possible,
    (live) =>
      hasOverride(live) &&
      isRead(live.block.module) &&
      'the configuration lists or archives its folder, and would see the override; add --live if that is harmless',
  );
}
