import { isSameHost, normalHost } from '../../kubernetes/api.ts';
import { EXEC_API_VERSION } from '../../kubernetes/exec-credential.ts';
import type { KubeContext } from '../../kubernetes/kubeconfig.ts';
import type { Target } from '../broker/minter.ts';
import { entryBlockId, PLUGIN_COMMAND, PLUGIN_SUBCOMMAND } from '../protocol.ts';

export interface KubeconfigCluster {
  readonly name: string;
  readonly host: string;
  readonly ca: string;
  readonly target: Target;
}

/**
 * Renders a kubeconfig with no secret in it: each user is tfauth's plugin. The user's own contexts for these clusters
 * keep their names. If one of them is current it stays so, and otherwise the first cluster is.
 */
export function privateKubeconfig(
  clusters: readonly KubeconfigCluster[],
  theirs: readonly KubeContext[] = [],
): string {
  const named = clusters.map((cluster, at) => {
    const isTaken = clusters.slice(0, at).some(({ name }) => name === cluster.name);
    return { ...cluster, name: isTaken ? `${cluster.name}-${at + 1}` : cluster.name };
  });
  const kept = theirs.flatMap(({ name, isCurrent, namespace, server }) => {
    const ours = named.find(({ host }) => isSameHost(host, server))?.name;
    return ours ? [{ name, isCurrent, context: { cluster: ours, user: ours, namespace } }] : [];
  });
  const own = named.map(({ name }) => ({ name, context: { cluster: name, user: name } }));
  const base64 = (text: string) => Buffer.from(text).toString('base64');
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': kept.find(({ isCurrent }) => isCurrent)?.name ?? named[0]?.name,
    contexts: [
      ...kept.map(({ name, context }) => ({ name, context })),
      ...own.filter(({ name }) => !kept.some((context) => context.name === name)),
    ],
    clusters: named.map(({ name, host, ca }) => {
      return {
        name,
        cluster: {
          server: normalHost(host),
          'certificate-authority-data': base64(ca),
        },
      };
    }),
    users: named.map((cluster) => {
      const args = [PLUGIN_SUBCOMMAND, base64(JSON.stringify(specOf(cluster)))];
      const exec = { apiVersion: EXEC_API_VERSION, command: PLUGIN_COMMAND, args, interactiveMode: 'Never' };
      return { name: cluster.name, user: { exec } };
    }),
  };
  return `${JSON.stringify(kubeconfig, null, 2)}\n`;
}

/** The plugin's spec for this cluster, in the form that an override evaluates to. */
export function specOf({ name, host, ca, target }: KubeconfigCluster) {
  const cloud = target.cloud.name;
  const identity = {
    cloud,
    role: 'traced',
    provider: name,
    clusters: [target.cluster],
    arguments: target.identity.arguments,
  };
  return { block: entryBlockId(name), cloud, host, ca, logins: [identity] };
}
