import { dirname, resolve } from 'node:path';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { clusterUrl } from '../../base/http/url.ts';
import { type ClusterAccess, isSameHost } from '../../kubernetes/api.ts';
import { type Entry, entryArguments, readKubeconfig } from '../../kubernetes/kubeconfig.ts';
import { isPlainFile } from '../../terraform/command-line/named-files.ts';
import type { ExecPlugin } from '../broker/session.ts';
import type { CallRequest } from './messages.ts';

/** How one call of kubectl or helm logs in, once its flags are laid over its kubeconfig. */
export interface ToolConnection {
  readonly access: ClusterAccess;
  readonly token: string | undefined;
  /** The file that holds the token, unless it came by a flag, a variable or a pipe. */
  readonly tokenFile: string | undefined;
  readonly exec: ExecPlugin | undefined;
  /** A certificate that is meant for another cluster, which the program offers beside the token. */
  readonly certificate: { readonly cert: string; readonly key: string } | undefined;
  /** The cluster's name in the kubeconfig. */
  readonly clusterName: string;
  readonly namespace: string | undefined;
  /** A kubeconfig with only what the call selects. Undefined if a plugin could not stand in the token's place. */
  readonly selected: string | undefined;
}

const UNNAMED = 'tfauth';
const IMPERSONATION = /^as(-|$)/;
const FILE_KEYS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** Returns undefined if the program will reject its kubeconfig, or sends no credential to a host that it names. */
export function toolConnection(call: CallRequest): ToolConnection | undefined {
  const { options, kubeconfigs, env, cwd } = call;
  const selection = select(call);
  if (!selection) return undefined;
  const { context, cluster, user, clusterName, userName } = selection;
  const theirs = entryArguments(cluster, user);
  const host = options.server ?? theirs?.host;
  const url = host ? clusterUrl(host) : undefined;
  if (!theirs || !host || url?.protocol !== 'https:') return undefined;

  // Either of these flags discards what the kubeconfig says of both.
  const isInsecure = /^(1|t|true)$/i.test(options.insecure ?? '');
  const overridesTrust = isInsecure || call.ca !== undefined;
  const route = {
    ca: overridesTrust ? call.ca : theirs.cluster_ca_certificate,
    insecure: overridesTrust ? isInsecure : theirs.insecure === 'true',
    serverName: options.serverName ?? (options.server ? undefined : theirs.tls_server_name),
    proxy: theirs.proxy_url ?? proxyFor(url, proxySettings(env)),
  };
  const roots = async () => (await import('../../base/http/trust.ts')).trustedRoots(env, cwd);
  const token = options.token ?? theirs.token;
  const { client_certificate: cert, client_key: key } = theirs;
  const fields = user?.fields ?? {};
  const obstacles = [
    options.rival,
    fields.username,
    fields['auth-provider'],
    // Which of the two wins depends on the program's version.
    options.token && fields.tokenFile,
    // A cluster that knows the certificate never looks at the token.
    cert && (!key || isSameHost(host, theirs.host)),
    // The program rejects the pair.
    isInsecure && call.ca,
  ];

  // helm 3 may mix the fields of two entries of one name, and has no flag that names either of these.
  const keepsNames = call.program !== 'helm';
  const names = {
    context: context?.name ?? UNNAMED,
    cluster: (keepsNames && clusterName) || UNNAMED,
    user: (keepsNames && userName) || UNNAMED,
  };
  const trust = {
    'certificate-authority': undefined,
    'certificate-authority-data': route.ca && Buffer.from(route.ca).toString('base64'),
    'insecure-skip-tls-verify': route.insecure,
  };
  const impersonation = Object.entries(fields).filter(([name]) => IMPERSONATION.test(name));
  const { namespace } = context ?? {};
  const selected = JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': names.context,
    contexts: [{ name: names.context, context: { cluster: names.cluster, user: names.user, namespace } }],
    clusters: [{ name: names.cluster, cluster: { server: host, ...cluster?.fields, ...trust } }],
    users: [{ name: names.user, user: { ...Object.fromEntries(impersonation), token } }],
  });
  const holder = kubeconfigs.find(({ path, isPiped }) => path === user?.file && !isPiped)?.path;
  return {
    access: { host, route, roots },
    token,
    tokenFile: options.token ? undefined : (pathIn(user, 'tokenFile') ?? holder),
    exec: (!token && theirs.exec) || undefined,
    certificate: cert && key ? { cert, key } : undefined,
    clusterName,
    namespace,
    selected: obstacles.some(Boolean) ? undefined : selected,
  };
}

function select({ options, kubeconfigs }: CallRequest) {
  const paths = kubeconfigs.map(({ path }) => path);
  const kubeconfig = readKubeconfig(paths, (path) => kubeconfigs[paths.indexOf(path)]?.text ?? '');
  const context = kubeconfig.context(options.context);
  const clusterName = options.cluster ?? context?.clusterName ?? '';
  const userName = options.user ?? context?.userName ?? '';
  const [cluster, user] = [kubeconfig.clusters.get(clusterName), kubeconfig.users.get(userName)];
  const files = [cluster, user].flatMap((entry) => FILE_KEYS.flatMap((key) => pathIn(entry, key) ?? []));
  const faults = [
    kubeconfig.invalidFile,
    (options.context ?? kubeconfig.current) && !context,
    options.cluster && !cluster,
    options.user && !user,
    // A pipe that the kubeconfig names is the program's to read.
    !files.every(isPlainFile),
  ];
  return faults.some(Boolean) ? undefined : { context, cluster, user, clusterName, userName };
}

function pathIn(entry: Entry | undefined, key: string): string | undefined {
  const path = entry?.fields[key];
  return entry && path ? resolve(dirname(entry.file), String(path)) : undefined;
}
