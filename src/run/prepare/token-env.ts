import type { Environment } from '../../base/environment.ts';
import type { ClusterEntry } from '../../base/settings/cluster-entry.ts';
import { isEphemeral } from '../../terraform/config/index.ts';
import type { Run } from '../context.ts';
import { forEntries, targetOf } from './cluster-entries.ts';
import type { LoadedConfiguration } from './read-configuration.ts';

/** Mints for the clusters in the settings file, and returns the variables that carry their tokens and kubeconfig. */
export async function mintForEntries(run: Run, loaded: LoadedConfiguration) {
  const wantsKubeconfig = run.settings.clusters.some(({ kubeconfig }) => kubeconfig);
  const [tokens, kubeconfig] = await Promise.all([
    forEntries(run, (entry) => tokenVariable(run, entry, loaded)),
    wantsKubeconfig ? (await import('./kubeconfig-env.ts')).provideKubeconfig(run, loaded) : undefined,
  ]);
  const env: Environment = Object.assign({}, ...tokens, kubeconfig?.env);
  return { env, clusters: kubeconfig?.clusters ?? [] };
}

async function tokenVariable(
  run: Run,
  entry: ClusterEntry,
  { plan, configuration }: LoadedConfiguration,
): Promise<Environment> {
  const { tokenEnv } = entry;
  if (!tokenEnv) return {};
  // A saved plan has its own variables, and OpenTofu rejects another value.
  const [, variable] = /^TF_VAR_(.+)/.exec(tokenEnv) ?? [];
  if (plan && variable && !isEphemeral(variable, configuration)) return { [tokenEnv]: undefined };
  return { [tokenEnv]: (await run.broker.minter.obtain(targetOf(run, entry), true)).token };
}
