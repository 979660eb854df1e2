/**
 * Protects a block whose kubeconfig's path only Terraform can compute. The file may not exist until the run has
 * written it, so the override itself reads it, and gives the provider its cluster and the plugin instead.
 */
import { devNull } from 'node:os';
import { firstSet } from '../../base/environment.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { normalHost } from '../../kubernetes/api.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import { isResource, mayBeDeferred, originsOf, readingsOf } from '../../terraform/config/trace.ts';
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
import { pluginLines } from '../override/render.ts';
import { COPIES_SECRET, copiesSecret, type Protection } from '../protection/decide.ts';
import { entryBlockId } from '../protocol.ts';
import { resolveAlias } from '../providers/connection.ts';
import { KUBECONFIG_ARGUMENTS } from '../providers/dialects.ts';
import { secretsIn } from '../providers/secrets.ts';
import { fallbackIdentities, sourceIdentity } from '../providers/token-source.ts';
import { type KubeconfigContext, liveReason, UNRENEWED, unrenewed } from './context.ts';
import { specOf } from './private.ts';
import { hasNoCredential, type Reader, variableBeatsBlock } from './readers.ts';
import { CLUSTER, hasOnly, selection, USER } from './selection.ts';
import { isWriter, traceWriters, writersIn } from './writers.ts';

/** Resources that stand for a step which writes a file. Any other that gives a path, as `kind_cluster` does, has no cloud token. */
const STEPS = ['null_resource', 'terraform_data', 'time_sleep'];
/** These would fill the arguments that the kubeconfig fills now. */
const CONNECTION_VARIABLE = /^KUBE_(HOST|TOKEN|USER|PASSWORD|CLIENT_|CLUSTER_CA|INSECURE|TLS_|PROXY_)/;
const SELECTORS = {
  config_context: 'KUBE_CTX',
  config_context_cluster: 'KUBE_CTX_CLUSTER',
  config_context_auth_info: 'KUBE_CTX_AUTH_INFO',
};
const REWRITES_KUBECONFIG = /update-kubeconfig|get-credentials|kubectl config (use|set)|create cluster/;
const FROM_FILE = ['token', 'host', 'cluster_ca_certificate', 'insecure', 'tls_server_name', 'proxy_url'];
const FOUND = 'tfauth_kubeconfig';

/** `before` is what the block has without regard to its kubeconfig, and keeps if that needs nothing. */
export function protectComputedPath(
  reader: Reader,
  before: Protection,
  context: KubeconfigContext,
): Protection {
  const { block, dialect, connection, paths } = reader;
  const { configuration, env } = context;
  const own = before.kind === 'live' ? before.conditions : undefined;
  const isDeferred = (expressions: readonly Expression[]) =>
    mayBeDeferred(expressions, block.module, configuration);
  const origins = originsOf(paths, block.module, configuration);
  const managed = origins.filter(isResource).filter(({ mode }) => mode === 'resource');
  const writers = origins.filter(isWriter);
  if (!managed.every((origin) => STEPS.includes(origin.type) || isWriter(origin))) return before;
  // A credential that is unknown at plan would make the host unknown with it.
  const credentials = ['token', 'client_certificate', 'username', 'password'].flatMap(
    (name) => connection.get(name) ?? [],
  );
  if (hasNoCredential(reader) === 'false' || isDeferred(own ? [...credentials, ...paths] : credentials))
    return before;

  const isFromOutside = writers.length === 0 || writers.length < origins.length || own !== undefined;
  const rewriters =
    dialect.rereadsKubeconfig && managed.length === 0 ? writersOfSamePath(reader, context) : [];
  const { source, mayHaveToken } = traceWriters([...writers, ...rewriters], configuration);
  const leaveAlone = (obstacle: string) => (mayHaveToken && !own ? unrenewed(block, obstacle) : before);
  const mayBeUnknown = dialect.rejectsUnknown !== undefined && isUnknownAtPlan(reader, context);
  const obstacle =
    variableObstacle(reader, context) ??
    (rewriters.length > 0 || (dialect.rereadsKubeconfig && managed.length === 0 && mayRewrite(context))
      ? "the run may rewrite that after the provider has started; take the path from the writer's `filename`"
      : undefined) ??
    (mayBeUnknown && (dialect.rejectsUnknown === 'any-value' || !source || isFromOutside)
      ? `the ${block.type} provider fails on an exec plugin while its path is not known yet`
      : undefined);
  if (obstacle) return leaveAlone(obstacle);

  const found = selectionFor(reader, context);
  const applies = `can(${found})`;
  const identities =
    source && !isFromOutside
      ? sourceIdentity(source, block.module, configuration)
      : fallbackIdentities(configuration, ALL_CLOUDS);
  const base =
    own?.pluginArgs ?? buildPluginArgs(block, connection, { identities, cloud: undefined }, configuration);
  const pluginArgs = withCluster(base, reader, found, isFromOutside, context);
  const original = `try(${found}.token, ${connection.get('token')?.text ?? '""'})`;
  const token = `(${choose(isEntry(`${found}.host`, reader, context), '""', original)})`;
  const conditions: OverrideConditions = {
    dialect,
    connection: { ...connection, get: (name) => (name === 'token' ? computed(token) : connection.get(name)) },
    hasCloudToken: own?.hasCloudToken ?? 'false',
    hasNoConflict: own?.hasNoConflict ?? 'true',
    condition: any([own?.condition ?? 'false', applies]),
    // A token or a certificate in the file switches off a plugin that turns out not to apply.
    declaresPlugin: mayBeUnknown ? 'true' : any([own?.declaresPlugin ?? 'false', applies]),
    changes: changesFor(reader, found, own?.changes ?? [], context),
    pluginArgs,
    killsOnFailure: dialect.dropsStateOnError && whyNotOnDisk(configuration, env, true) !== undefined,
  };
  const lines = pluginLines(conditions);
  if (copiesSecret(lines, secretsIn(connection))) return leaveAlone(COPIES_SECRET);
  if (before.kind === 'live') return { ...before, pluginArgs, lines, conditions };
  const isNeeded = managed.length === 0 && block.module === configuration.root ? applies : undefined;
  const otherwise = mayHaveToken ? UNRENEWED : ({ kind: 'unneeded' } as const);
  return { block, kind: 'live', reason: liveReason(isFromOutside), pluginArgs, lines, isNeeded, otherwise };
}

function computed(text: string): Expression {
  return { kind: 'other', text, parts: [] };
}

/** Writers that are given the block's path by the same expression, so that the provider does not wait for them. */
function writersOfSamePath({ block: { module }, paths }: Reader, { configuration }: KubeconfigContext) {
  const textOf = (expression: Expression | undefined) => expression && resolveAlias(expression, module).text;
  return writersIn(configuration).filter(
    (writer) =>
      writer.module === module && paths.map(textOf).includes(textOf(writer.block.body.attribute('filename'))),
  );
}

function mayRewrite({ configuration }: KubeconfigContext): boolean {
  return configuration.modules.some(({ files }) => files.some(({ text }) => REWRITES_KUBECONFIG.test(text)));
}

/** A writer's `filename` is known before the file is written, unless it is itself computed from a resource. */
function isUnknownAtPlan(
  { block, connection, paths }: Reader,
  { configuration }: KubeconfigContext,
): boolean {
  const selectors = [...Object.keys(SELECTORS), 'load_config_file'].flatMap(
    (name) => connection.get(name) ?? [],
  );
  if (mayBeDeferred(selectors, block.module, configuration)) return true;
  if (!mayBeDeferred(paths, block.module, configuration)) return false;
  return !readingsOf(paths, block.module, configuration).every(({ origin, path }) => {
    const filename = isWriter(origin) && path[0] === 'filename' && origin.block.body.attribute('filename');
    return filename && !mayBeDeferred([filename], origin.module, configuration);
  });
}

/** A variable with which the provider would not do what the override means. */
function variableObstacle(reader: Reader, context: KubeconfigContext): string | undefined {
  const { dialect, connection } = reader;
  const set = Object.keys(context.env).filter((name) => context.env[name] && name.startsWith('KUBE_'));
  const keepsLoading = set.some((name) => name.startsWith('KUBE_CONFIG_PATH'));
  const variable = set.find(
    (name) =>
      (dialect.readsVariables && CONNECTION_VARIABLE.test(name)) ||
      (/^KUBE_(CTX|CONFIG_PATH)/.test(name) && variableBeatsBlock(reader, context)) ||
      (name.startsWith('KUBE_CTX') && dialect.emptyIsUnset && keepsLoading) ||
      (name === 'KUBE_CONFIG_PATH' && !connection.get('config_path')),
  );
  return variable && `${variable} is set too`;
}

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
  for (const name of FROM_FILE.slice(1, hasRouteArguments ? undefined : -2))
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
