import { existsSync } from 'node:fs';
import { delimiter } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { trustedRoots } from '../../base/http/trust.ts';
import { clusterUrl } from '../../base/http/url.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import { kubeconfigArguments } from '../../kubernetes/kubeconfig.ts';
import { PLUGIN_COMMAND, TOKEN_VARIABLE } from '../../live/protocol.ts';
import type { Dialect } from '../../live/providers/dialects.ts';
import type { Arguments, ConnectionArgs, Exec } from './connection-args.ts';

/** How a provider reaches its cluster, and the credential that it shows there. */
export interface ResolvedConnection {
  /** Undefined unless all that decides where requests go, and whom they trust, is known. */
  readonly access?: ClusterAccess | undefined;
  readonly token?: string | undefined;
  /** The user's own plugin, when no other credential switches it off. */
  readonly exec?: Exec | undefined;
  /** Why the host or the credential is not known. */
  readonly gap?: string | undefined;
  /** The provider lacks the same thing as tfauth, so it cannot reach any cluster. */
  readonly isBroken?: boolean | undefined;
  /** For a provider with no host, the files in which it looks for one. */
  readonly kubeconfigs?: readonly string[] | undefined;
}

const VARIABLES = {
  host: 'KUBE_HOST',
  cluster_ca_certificate: 'KUBE_CLUSTER_CA_CERT_DATA',
  insecure: 'KUBE_INSECURE',
  tls_server_name: 'KUBE_TLS_SERVER_NAME',
  proxy_url: 'KUBE_PROXY_URL',
  token: 'KUBE_TOKEN',
  client_certificate: 'KUBE_CLIENT_CERT_DATA',
  client_key: 'KUBE_CLIENT_KEY_DATA',
  password: 'KUBE_PASSWORD',
  config_context: 'KUBE_CTX',
  config_context_auth_info: 'KUBE_CTX_AUTH_INFO',
  config_context_cluster: 'KUBE_CTX_CLUSTER',
  load_config_file: 'KUBE_LOAD_CONFIG_FILE',
} as const;
const CREDENTIALS = ['token', 'exec', 'password'];

/** The block's arguments take precedence over the environment, and the environment over a kubeconfig. */
export function resolveConnection(
  { values, unknown }: ConnectionArgs,
  dialect: Dialect,
  env: Environment,
  cwd: string,
): ResolvedConnection {
  const gap = unknown.length > 0 ? `Terraform cannot evaluate its ${unknown.join(', ')} yet` : undefined;
  if (unknown.some((name) => !CREDENTIALS.includes(name))) return { gap };
  const variables = Object.entries(dialect.readsVariables ? VARIABLES : {})
    .filter(([name]) => !unknown.includes(name))
    .map(([name, variable]) => [name, firstSet(env, variable)]);
  const given = layered(Object.fromEntries(variables), values);
  const paths = kubeconfigPaths(given, dialect, env).map((path) => resolveUserPath(path, cwd, env));
  const loaded = kubeconfigArguments(paths, given);
  if ('gap' in loaded) return paths.some(existsSync) ? loaded : { ...loaded, kubeconfigs: paths };

  // In tfauth's copy of a kubeconfig, the plugin stands for the user's token.
  const original = loaded.exec?.command === PLUGIN_COMMAND ? loaded.exec.env[TOKEN_VARIABLE] : undefined;
  const all = layered(original ? { ...loaded, token: original } : loaded, given);
  const url = all.host ? clusterUrl(all.host) : undefined;
  // In a pod, a provider with no host uses the pod's own cluster and service account.
  if (!all.host) return { gap: 'it has no host', isBroken: !env.KUBERNETES_SERVICE_HOST, kubeconfigs: paths };
  if (!url) return { gap: 'its host is not a URL', isBroken: true };
  const { client_certificate: cert, client_key: key } = all;
  const route = {
    ca: all.cluster_ca_certificate,
    insecure: /^(true|1)$/.test(all.insecure ?? ''),
    serverName: all.tls_server_name,
    proxy: all.proxy_url ?? proxyFor(url, proxySettings(env)),
    clientCertificate: cert && key ? { cert, key } : undefined,
  };
  const access = { host: all.host, route, roots: () => trustedRoots(env, cwd) };
  if (gap) return { access, gap };
  if (all.password && !all.token && !cert) return { access, gap: 'tfauth does not try passwords' };
  return { access, token: all.token, exec: (!all.token && !cert && all.exec) || undefined };
}

function kubeconfigPaths(given: Arguments, dialect: Dialect, env: Environment): readonly string[] {
  const isOff = /^(false|0)$/.test(given.load_config_file ?? '') || given.exec;
  if (dialect.hasLoadSwitch && isOff) return [];
  if (given.config_path) return [given.config_path];
  if (given.config_paths?.length) return given.config_paths;
  const named = firstSet(env, ...dialect.kubeconfigVariables)?.split(delimiter);
  return named ?? (dialect.loadsHomeKubeconfig ? ['~/.kube/config'] : []);
}

function layered(below: Arguments, above: Arguments): Arguments {
  return { ...below, ...Object.fromEntries(Object.entries(above).filter(([, value]) => value)) };
}
