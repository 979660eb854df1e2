import { existsSync } from 'node:fs';
import { delimiter } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { trustedRoots } from '../../base/http/trust.ts';
import { clusterUrl } from '../../base/http/url.ts';
import { parseGoBoolean } from '../../base/text.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import { kubeconfigArguments } from '../../kubernetes/kubeconfig.ts';
import { PLUGIN_COMMAND, TOKEN_VARIABLE } from '../../live/protocol.ts';
import type { Dialect } from '../../live/providers/dialects.ts';
import type { Arguments, ConnectionArgs, Exec } from './connection-args.ts';

/** How a provider reaches its cluster, and the credential that it shows there. */
export interface ResolvedConnection {
  /** Undefined unless all that decides where requests go, and whom they trust, is known. */
  readonly access?: ClusterAccess | undefined;
  /** Where requests go, when `access` is not known. It has no credential, and shows only whether anything answers. */
  readonly endpoint?: ClusterAccess | undefined;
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
const TLS = ['cluster_ca_certificate', 'insecure', 'tls_server_name', 'client_certificate', 'client_key'];

/** The block's arguments take precedence over the environment, and the environment over a kubeconfig. */
export function resolveConnection(
  { values, unknown, empty = [] }: ConnectionArgs,
  dialect: Dialect,
  env: Environment,
  cwd: string,
): ResolvedConnection {
  const gap = unknown.length > 0 ? `Terraform cannot evaluate its ${unknown.join(', ')} yet` : undefined;
  if (unknown.some((name) => !CREDENTIALS.includes(name) && !TLS.includes(name))) return { gap };
  const hidden = [...unknown, ...(dialect.emptyIsUnset ? [] : empty)];
  const variables = Object.entries(dialect.readsVariables ? VARIABLES : {})
    .filter(([name]) => !hidden.includes(name))
    .map(([name, variable]) => [name, firstSet(env, variable)]);
  const given = layered(Object.fromEntries(variables), values);
  const paths = kubeconfigPaths(given, hidden, dialect, env).map((path) => resolveUserPath(path, cwd, env));
  const whole = kubeconfigArguments(paths, given);
  // A user that tfauth cannot log in as still has a cluster.
  const userGap = 'gap' in whole && !whole.isBroken ? whole.gap : undefined;
  const loaded = userGap ? kubeconfigArguments(paths, { ...given, config_context_auth_info: '' }) : whole;
  if ('gap' in loaded) return paths.some(existsSync) ? loaded : { ...loaded, kubeconfigs: paths };

  // In tfauth's copy of a kubeconfig, the plugin stands for the user's token.
  const original = loaded.exec?.command === PLUGIN_COMMAND ? loaded.exec.env[TOKEN_VARIABLE] : undefined;
  const all = layered(original ? { ...loaded, token: original } : loaded, given);
  const url = all.host ? clusterUrl(all.host) : undefined;
  // In a pod, a provider with no host uses the pod's own cluster and service account, unless its one file is missing.
  const isBroken = !env.KUBERNETES_SERVICE_HOST || (paths.length === 1 && !paths.some(existsSync));
  if (!all.host) return { gap: 'it has no host', isBroken, kubeconfigs: paths };
  if (!url) return { gap: 'its host is not a URL', isBroken: true };
  const { client_certificate: cert, client_key: key } = all;
  // As client-go merges them: a given CA or host cancels the file's setting for it, and the file's proxy wins.
  const route = {
    ca: all.cluster_ca_certificate,
    insecure: isTrue(given.insecure) || (!given.cluster_ca_certificate && isTrue(loaded.insecure)),
    serverName: given.host ? given.tls_server_name : all.tls_server_name,
    proxy: loaded.proxy_url ?? given.proxy_url ?? proxyFor(url, proxySettings(env)),
    clientCertificate: cert && key ? { cert, key } : undefined,
  };
  const { impersonation } = loaded;
  const access = { host: all.host, route, roots: () => trustedRoots(env, cwd), impersonation };
  const insecure = route.insecure || unknown.some((name) => TLS.includes(name));
  if (userGap || unknown.some((name) => TLS.includes(name)))
    return {
      gap: gap ?? userGap,
      endpoint: { ...access, route: { ...route, insecure, clientCertificate: undefined } },
    };
  if (gap) return { access, gap };
  if (all.password && !all.token && !cert) return { access, gap: 'tfauth does not try passwords' };
  return { access, token: all.token, exec: (!all.token && !cert && all.exec) || undefined };
}

function kubeconfigPaths(
  given: Arguments,
  hidden: readonly string[],
  dialect: Dialect,
  env: Environment,
): readonly string[] {
  // Version 3 of helm lets KUBE_CONFIG_PATHS beat the block, and otherwise merges the one path with the list.
  if (dialect.dropsStateOnError) {
    const first = given.config_path ?? (hidden.includes('config_path') ? '' : env.KUBE_CONFIG_PATH);
    const listed = firstSet(env, 'KUBE_CONFIG_PATHS')?.split(delimiter);
    return listed ?? [...(first ? [first] : []), ...(given.config_paths ?? [])];
  }
  const isOff = /^(false|0)$/.test(given.load_config_file ?? '') || given.exec;
  if (dialect.hasLoadSwitch && isOff) return [];
  if (given.config_path) return [given.config_path];
  if (given.config_paths?.length) return given.config_paths;
  const named = firstSet(env, ...dialect.kubeconfigVariables)?.split(delimiter);
  return named ?? (dialect.loadsHomeKubeconfig ? ['~/.kube/config'] : []);
}

function isTrue(value: string | undefined): boolean {
  return parseGoBoolean(value ?? '') === true;
}

function layered(below: Arguments, above: Arguments): Arguments {
  return { ...below, ...Object.fromEntries(Object.entries(above).filter(([, value]) => value)) };
}
