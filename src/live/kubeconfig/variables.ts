import type { Environment } from '../../base/environment.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import type { Kubeconfig } from '../../kubernetes/kubeconfig.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { originsOf } from '../../terraform/config/trace.ts';
import { literalString } from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import { type Connection, connectionOf } from '../providers/connection.ts';
import type { KubeconfigCluster } from './private.ts';

/** Blocks that load the kubeconfig that a variable names: they name none, or the variable beats theirs. */
export type VariableReaders = readonly { readonly block: KubernetesBlock; readonly connection: Connection }[];

export function readersOf(blocks: readonly KubernetesBlock[], variable: string): VariableReaders {
  return blocks.flatMap((block) => {
    if (!block.dialect?.kubeconfigVariables.includes(variable)) return [];
    const connection = connectionOf(block, block.dialect);
    return namesKubeconfig(connection) && !block.dialect.variablesWin ? [] : [{ block, connection }];
  });
}

/** Whether every reader would still reach the same cluster with the private kubeconfig in place of the user's. */
export function staysOnItsCluster(
  readers: VariableReaders,
  kubeconfig: Kubeconfig,
  clusters: readonly KubeconfigCluster[],
  env: Environment,
): boolean {
  if (kubeconfig.invalidFile || env.KUBE_CTX_CLUSTER || env.KUBE_CTX_AUTH_INFO) return false;
  if (kubeconfig.contexts.length === 0) return true;
  const isOurs = (name: string | undefined) =>
    clusters.some(({ host }) => isSameHost(host, kubeconfig.context(name)?.server));
  // A provider with no block at all reads the variable too.
  if (readers.length === 0) return isOurs(env.KUBE_CTX);
  return readers.every(({ connection: { get } }) => {
    if (get('config_context_cluster') || get('config_context_auth_info')) return false;
    const context = get('config_context');
    return context
      ? literalString(context) !== undefined && isOurs(literalString(context))
      : isOurs(env.KUBE_CTX);
  });
}

/** Whether to set KUBE_CONFIG_PATH where the user has not: some block needs it, and it would redirect no other. */
export function takesConfigPath(
  readers: VariableReaders,
  configuration: Configuration,
  env: Environment,
): boolean {
  if (env.KUBE_HOST || env.KUBE_CONFIG_PATHS) return false;
  const isSelfSufficient = ({ block, connection: { get, exec } }: VariableReaders[number]) => {
    const host = get('host');
    if (!host) return true;
    // While its host is unknown, a block would fall back on the variable and plan against the wrong cluster.
    const origins = originsOf([host], block.module, configuration);
    const isKnownEarly = origins.every(({ mode }) => mode === 'variable' || mode === 'data');
    const hasCredential = exec.length > 0 || ['token', 'exec', 'client_certificate'].some(get);
    return isKnownEarly && hasCredential && get('cluster_ca_certificate') !== undefined;
  };
  const isNeeded = readers.length === 0 || readers.some(({ connection }) => !connection.get('host'));
  const wouldBeOverruled = readers.some(({ connection }) => namesKubeconfig(connection));
  return isNeeded && !wouldBeOverruled && readers.every(isSelfSufficient);
}

function namesKubeconfig({ get }: Connection): boolean {
  return ['config_path', 'config_paths'].some(get);
}
