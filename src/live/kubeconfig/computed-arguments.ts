/** The override of a block whose kubeconfig Terraform reads: the file's cluster and the plugin, in place of its path. */
import { devNull } from 'node:os';
import { firstSet } from '../../base/environment.ts';
import { normalHost } from '../../kubernetes/api.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import {
  all,
  any,
  bind,
  choose,
  type Entries,
  isEmpty,
  isTrue,
  matches,
  not,
  object,
  orNull,
} from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';
import { isCloudToken, type OverrideConditions } from '../override/conditions.ts';
import { buildPluginArgs, type PluginArgs } from '../override/plugin-args.ts';
import { entryBlockId } from '../protocol.ts';
import { KUBECONFIG_ARGUMENTS } from '../providers/dialects.ts';
import type { ProviderIdentity } from '../providers/token-source.ts';
import type { KubeconfigContext } from './context.ts';
import { specOf } from './private.ts';
import { hasNoCredential, type Reader } from './readers.ts';
import { CLUSTER, hasOnly, selection, USER } from './selection.ts';

export const SELECTORS = {
  config_context: 'KUBE_CTX',
  config_context_cluster: 'KUBE_CTX_CLUSTER',
  config_context_auth_info: 'KUBE_CTX_AUTH_INFO',
};
const FROM_FILE = ['host', 'cluster_ca_certificate', 'insecure', 'tls_server_name', 'proxy_url'];
const FOUND = 'tfauth_kubeconfig';

interface Options {
  /** What the block does with a `token` of its own, where it may have one. */
  readonly own: OverrideConditions | undefined;
  readonly identities: readonly ProviderIdentity[];
  readonly isFromOutside: boolean;
  /** The path may be unknown at plan, and so must not decide whether the plugin is declared. */
  readonly mayBeUnknown: boolean;
}

export function conditionsFor(
  reader: Reader,
  options: Options,
  context: KubeconfigContext,
): OverrideConditions {
  const { block, dialect, connection } = reader;
  const { own, identities, isFromOutside, mayBeUnknown } = options;
  const { configuration, env } = context;
  const found = selectionFor(reader, context);
  const applies = `can(${found})`;
  const base =
    own?.pluginArgs ?? buildPluginArgs(block, connection, { identities, cloud: undefined }, configuration);
  const original = `try(${found}.token, ${connection.get('token')?.text ?? '""'})`;
  const text = `(${choose(isEntry(`${found}.host`, reader, context), '""', original)})`;
  const token: Expression = { kind: 'other', text, parts: [] };
  return {
    dialect,
    connection: { ...connection, get: (name) => (name === 'token' ? token : connection.get(name)) },
    hasCloudToken: own?.hasCloudToken ?? 'false',
    hasNoConflict: own?.hasNoConflict ?? 'true',
    condition: any([own?.condition ?? 'false', applies]),
    // A token or a certificate in the file switches off a plugin that turns out not to apply.
    declaresPlugin: mayBeUnknown ? 'true' : any([own?.declaresPlugin ?? 'false', applies]),
    changes: changesFor(reader, found, own?.changes ?? [], context),
    pluginArgs: withCluster(base, reader, found, isFromOutside, context),
    killsOnFailure: dialect.dropsStateOnError && whyNotOnDisk(configuration, env, true) !== undefined,
  };
}

/** HCL for what the block's kubeconfig gives it. It is an error unless the plugin is to take over. */
function selectionFor(reader: Reader, context: KubeconfigContext): string {
  const { block, dialect, connection } = reader;
  const [path, list] = [connection.get('config_path'), connection.get('config_paths')];
  const lists = [
    path && `[${path.text}]`,
    list && `try([for tfauth_item in ${list.text} : tfauth_item], [])`,
  ];
  const [name, cluster, user] = Object.entries(SELECTORS).map(([argument, variable]) => {
    const [written, fallback] = [
      connection.get(argument)?.text,
      dialect.readsVariables && context.env[variable],
    ];
    if (!fallback) return written;
    return written ? `(${written} != null ? ${written} : ${quote(fallback)})` : quote(fallback);
  });
  const hasRouteArguments = dialect.hasRouteArguments?.test(block.version ?? '');
  const test = all([
    hasNoCredential(reader),
    matches('"^https://"', `${CLUSTER}.server`),
    any([
      all([isCloudToken(`${USER}.token`), hasOnly(USER, ['token', 'exec', 'extensions'])]),
      all([isEntry(`${CLUSTER}.server`, reader, context), hasOnly(USER, ['extensions'])]),
    ]),
    ...(hasRouteArguments
      ? []
      : ['proxy-url', 'tls-server-name'].map((key) => isEmpty(`${CLUSTER}["${key}"]`))),
  ]);
  return selection(
    { paths: `concat(${lists.filter(Boolean).join(', ')})`, context: name, cluster, user },
    test,
  );
}

function hostKey(host: string): string {
  return `replace(lower(${host}), "/(:443)?[/]?$/", "")`;
}

/** HCL for one argument, by client-go's rules for what the block says on top of what the file says. */
function merged(name: string, found: string, { connection: { get } }: Reader): string {
  const isUnset = (other: string) => {
    const text = get(other)?.text;
    return !text ? 'true' : other === 'insecure' ? not(isTrue(text)) : isEmpty(text);
  };
  const trust = ['cluster_ca_certificate', 'insecure'];
  const rivals: Record<string, string[]> = {
    host: ['host'],
    cluster_ca_certificate: trust,
    insecure: trust,
    tls_server_name: ['host', 'tls_server_name'],
  };
  const written = get(name)?.text ?? 'null';
  return choose(
    all((rivals[name] ?? []).map(isUnset)),
    `try(coalesce(${found}.${name}), ${written})`,
    written,
  );
}

function changesFor(reader: Reader, found: string, own: Entries, { env }: KubeconfigContext): Entries {
  const { block, dialect, connection } = reader;
  const changes = new Map(own);
  const drop = (name: string, value: string) =>
    changes.set(
      name,
      choose(`can(${found})`, value, `(${changes.get(name) ?? connection.get(name)?.text ?? 'null'})`),
    );
  // With no path at all the provider would fall back on a variable's, so it is given an empty file.
  const empty = firstSet(env, 'KUBE_CONFIG_PATH', 'KUBE_CONFIG_PATHS') && quote(devNull);
  const dropped: Record<string, string> = {
    config_path: empty ?? 'null',
    config_paths: empty ? `[${empty}]` : 'null',
  };
  for (const [name, variable] of Object.entries(SELECTORS)) dropped[name] = env[variable] ? '""' : 'null';
  if (dialect.hasLoadSwitch) drop('load_config_file', 'false');
  else
    for (const name of KUBECONFIG_ARGUMENTS)
      if (connection.get(name) || dropped[name] === '""') drop(name, dropped[name] ?? 'null');
  const hasRouteArguments = dialect.hasRouteArguments?.test(block.version ?? '');
  for (const name of FROM_FILE.slice(0, hasRouteArguments ? undefined : -2))
    changes.set(name, merged(name, found, reader));
  return [...changes];
}

/** The plugin's arguments, with the cluster that the block and its kubeconfig give between them. */
function withCluster(
  base: PluginArgs,
  reader: Reader,
  found: string,
  isFromOutside: boolean,
  context: KubeconfigContext,
): PluginArgs {
  const value = (name: string) => orNull(merged(name, FOUND, reader));
  const applies = `${FOUND} != null`;
  const spec = `merge(${base.spec}, ${object([
    ['host', value('host')],
    ['ca', value('cluster_ca_certificate')],
    ['insecure', value('insecure')],
    ['serverName', value('tls_server_name')],
    [isFromOutside ? 'outside' : 'lenient', applies],
  ])})`;
  const secrets = `merge(${base.secrets ?? '{}'}, ${object([['proxy', value('proxy_url')]])})`;
  const entries = entrySpecs(reader, context);
  const chosen = entries ? `try(${entries}[${hostKey(`${FOUND}.host`)}], ${spec})` : spec;
  return { ...base, spec: bind(FOUND, orNull(found), chosen), secrets: bind(FOUND, orNull(found), secrets) };
}

/** HCL for the specs of the clusters that have `kubeconfig: true`, by host. They log in as their entries say. */
function entrySpecs({ block, connection }: Reader, { clusters }: KubeconfigContext): string | undefined {
  if (clusters.length === 0 || connection.get('host')) return undefined;
  const id = entryBlockId(block.provider.key);
  const specs = clusters.map((cluster) => [normalHost(cluster.host), { ...specOf(cluster), block: id }]);
  return `jsondecode(${quote(JSON.stringify(Object.fromEntries(specs.toReversed())))})`;
}

/** HCL: the host is that of a cluster with `kubeconfig: true`. */
function isEntry(host: string, reader: Reader, context: KubeconfigContext): string {
  const entries = entrySpecs(reader, context);
  return entries ? `can(${entries}[${hostKey(host)}])` : 'false';
}
