import { readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { firstSet } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import type { ClusterEntry } from '../../base/settings/cluster-entry.ts';
import { clientOf } from '../../clouds/registry.ts';
import { readKubeconfig } from '../../kubernetes/kubeconfig.ts';
import { requestFor } from '../../live/broker/minter.ts';
import { type KubeconfigCluster, privateKubeconfig } from '../../live/kubeconfig/private.ts';
import {
  readersOf,
  staysOnItsCluster,
  takesConfigPath,
  type VariableReaders,
} from '../../live/kubeconfig/variables.ts';
import { findKubernetesBlocks } from '../../live/providers/blocks.ts';
import type { Run } from '../context.ts';
import { forEntries, targetOf } from './cluster-entries.ts';
import type { LoadedConfiguration } from './read-configuration.ts';

const HOME_KUBECONFIG = '~/.kube/config';

/** Writes the private kubeconfig, and returns its clusters and the variables that point to it. */
export async function provideKubeconfig(run: Run, { configuration }: LoadedConfiguration) {
  const { env, scratch } = run;
  const clusters = await forEntries(run, (entry) => kubeconfigCluster(run, entry));
  run.broker.entryProcess = { env, cwd: run.folder };
  if (clusters.length === 0) return { env: {}, clusters };
  const writePrivate = (name: string, paths: string) =>
    scratch.write(name, privateKubeconfig(clusters, kubeconfigAt(run, paths).contexts));
  const stays = (readers: VariableReaders, paths: string) =>
    staysOnItsCluster(readers, kubeconfigAt(run, paths), clusters, env);
  const blocks = configuration ? findKubernetesBlocks(configuration) : [];

  const usual = env.KUBECONFIG || HOME_KUBECONFIG;
  const variables: Record<string, string> = { KUBECONFIG: writePrivate('kubeconfig', usual) };
  const readers = readersOf(blocks, 'KUBE_CONFIG_PATH');
  if (env.KUBE_CONFIG_PATH) {
    if (stays(readers, env.KUBE_CONFIG_PATH))
      variables.KUBE_CONFIG_PATH = writePrivate('provider-kubeconfig', env.KUBE_CONFIG_PATH);
  } else if (configuration && takesConfigPath(readers, configuration, env)) {
    variables.KUBE_CONFIG_PATH = writePrivate('kubeconfig', usual);
  }
  // The kubectl provider reads KUBECONFIG too, unless KUBE_CONFIG is set.
  const kubectl = readersOf(blocks, 'KUBE_CONFIG');
  const theirs = firstSet(env, 'KUBECONFIG', 'KUBE_CONFIG_PATH') ?? HOME_KUBECONFIG;
  if (kubectl.length > 0 && !env.KUBE_CONFIG && !stays(kubectl, theirs)) variables.KUBE_CONFIG = theirs;
  return { env: variables, clusters };
}

function kubeconfigAt({ folder, env }: Run, paths: string) {
  return readKubeconfig(paths.split(delimiter).map((path) => resolveUserPath(path, folder, env)));
}

async function kubeconfigCluster(run: Run, entry: ClusterEntry): Promise<KubeconfigCluster | undefined> {
  if (!entry.kubeconfig) return undefined;
  const target = targetOf(run, entry);
  const written = entry.caFile && readFileSync(resolveUserPath(entry.caFile, run.folder, run.env), 'utf8');
  const [described] = await Promise.all([
    entry.host && written ? undefined : (await clientOf(target.cloud)).describe(requestFor(target)),
    run.broker.minter.obtain(target, true),
  ]);
  const host = entry.host ?? described?.host;
  const ca = written ?? described?.ca;
  if (!host || !ca)
    throw new TfauthError('the cloud has no endpoint for it. Check its name, or add host and caFile.');
  return { name: entry.name ?? described?.name ?? host, host, ca, target };
}
