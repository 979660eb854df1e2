import { basename } from 'node:path';
import { type Environment, firstSet } from '../base/environment.ts';
import { tokenExpressions, tokenOrigins } from '../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import { type Connection, connectionOf } from '../live/providers/connection.ts';
import { tokenSourceOf } from '../live/providers/token-source.ts';
import type { Configuration } from '../terraform/config/index.ts';
import { isResource } from '../terraform/config/trace.ts';
import { literalString } from '../terraform/hcl/syntax.ts';

/** How a block authenticates as it is written, in a word or two. */
export function authenticationOf(
  block: KubernetesBlock,
  configuration: Configuration,
  env: Environment,
): string {
  const { dialect } = block;
  const connection = dialect && connectionOf(block, dialect);
  if (tokenExpressions(block).length > 0) {
    const [cloud] = tokenOrigins(block, configuration)
      .filter(isResource)
      .flatMap((origin) => tokenSourceOf(origin)?.cloud ?? []);
    return cloud ? `${cloud.name.toUpperCase()} token` : 'token';
  }
  if (!connection) return 'unknown';
  if (connection.get('client_certificate')) return 'certificate';
  if (connection.get('password')) return 'password';
  if (dialect.readsVariables && env.KUBE_TOKEN) return 'KUBE_TOKEN';
  if (connection.exec.length > 0 || connection.get('exec'))
    return `exec ${basename(commandOf(connection) ?? '')}`.trim();
  const hasKubeconfig = ['config_path', 'config_paths'].some((name) => connection.get(name));
  return hasKubeconfig || dialect.loadsHomeKubeconfig || firstSet(env, ...dialect.kubeconfigVariables)
    ? 'kubeconfig'
    : 'none';
}

function commandOf({ exec, get }: Connection): string | undefined {
  const attribute = get('exec');
  const entry =
    attribute?.kind === 'object' ? attribute.entries.find(([key]) => key === 'command') : undefined;
  return literalString(exec[0]?.body.attribute('command') ?? entry?.[1]);
}
