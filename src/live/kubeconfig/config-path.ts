import type { Environment } from '../../base/environment.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import type { KubeContext, Kubeconfig } from '../../kubernetes/kubeconfig.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { originsOf } from '../../terraform/config/trace.ts';
import { choose, matches } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { constantValue, type Expression } from '../../terraform/hcl/syntax.ts';
import type { Evaluated, Evaluator } from '../../terraform/query/console.ts';
import type { Protection } from '../protection/decide.ts';
import { entryBlockId } from '../protocol.ts';
import { type KubernetesBlock, whyNoPlugin } from '../providers/blocks.ts';
import { type Connection, connectionOf } from '../providers/connection.ts';
import type { Dialect } from '../providers/dialects.ts';
import { type KubeconfigCluster, specOf } from './private.ts';

export interface ConfigPathOptions {
  readonly configuration: Configuration;
  /** The clusters that have `kubeconfig: true` in the settings file. */
  readonly clusters: readonly KubeconfigCluster[];
  readonly env: Environment;
  readonly evaluate: Evaluator;
  kubeconfigAt(path: string): Kubeconfig;
}

/** A block whose connection comes wholly from its own `config_path`. */
interface Reader {
  readonly block: KubernetesBlock;
  readonly dialect: Dialect;
  readonly connection: Connection;
  readonly path: Expression;
}

const CHOOSING_ARGUMENTS = ['config_path', 'config_context', 'load_config_file'];
/** With one of these arguments, the kubeconfig's context alone does not decide a block's cluster or user. */
const OWN_ARGUMENTS = `host token exec username password client_certificate cluster_ca_certificate insecure
  config_paths config_context_cluster config_context_auth_info`.split(/\s+/);
const CONFLICTING_VARIABLE = /^KUBE_(HOST|TOKEN|USER|PASSWORD|CLIENT_|CLUSTER_CA|INSECURE|CTX_|CONFIG_PATHS)/;
const PLAIN_CLUSTER_KEYS = ['server', 'certificate-authority', 'certificate-authority-data', 'extensions'];

/** Makes live each block whose own `config_path` holds a cloud's token for one of the clusters. */
export async function withKubeconfigBlocks(
  protections: readonly Protection[],
  options: ConfigPathOptions,
): Promise<Protection[]> {
  const readers = protections.flatMap((each) => (options.clusters.length > 0 && readerOf(each)) || []);
  // Evaluate all at once, because two consoles would compete for the state's lock.
  const questions = [...new Set(readers.flatMap((reader) => questionsFor(reader, options.configuration)))];
  const answers = questions.length > 0 ? await options.evaluate(questions) : [];
  return protections.map((protection) => {
    const reader = readers.find(({ block }) => block === protection.block);
    if (!reader) return protection;
    const asked = questionsFor(reader, options.configuration);
    const known = (name: string): Evaluated => {
      const expression = reader.connection.get(name);
      if (!expression) return { value: undefined };
      return asked.includes(expression.text)
        ? answers[questions.indexOf(expression.text)]
        : constantValue(expression);
    };
    return protectionFor(reader, selectedContext(known, options), options) ?? protection;
  });
}

function readerOf({ block, kind }: Protection): Reader | undefined {
  const { dialect } = block;
  const connection = dialect && connectionOf(block, dialect);
  const path = connection?.get('config_path');
  if (kind !== 'unneeded' || !dialect || !connection || !path || whyNoPlugin(block)) return undefined;
  const hasOwn = connection.exec.length > 0 || OWN_ARGUMENTS.some(connection.get);
  return hasOwn ? undefined : { block, dialect, connection, path };
}

/** The expressions to evaluate. A resource's value may change within the run, and the console sees only the root. */
function questionsFor({ block, connection }: Reader, configuration: Configuration): string[] {
  const isFixed = (expression: Expression) =>
    originsOf([expression], block.module, configuration).every(({ mode }) => mode === 'variable');
  return (block.module === configuration.root ? CHOOSING_ARGUMENTS : [])
    .flatMap((name) => connection.get(name) ?? [])
    .filter((expression) => !constantValue(expression) && isFixed(expression))
    .map(({ text }) => text);
}

function selectedContext(known: (name: string) => Evaluated, { kubeconfigAt, env }: ConfigPathOptions) {
  const [path, name, loads] = CHOOSING_ARGUMENTS.map(known);
  if (!path?.value || typeof path.value !== 'string' || !name || !loads) return undefined;
  if (String(loads.value ?? env.KUBE_LOAD_CONFIG_FILE) === 'false') return undefined;
  return kubeconfigAt(path.value).context(name.value ?? env.KUBE_CTX);
}

function protectionFor(
  { block, dialect, connection, path }: Reader,
  context: KubeContext | undefined,
  options: ConfigPathOptions,
): Protection | undefined {
  const cluster = options.clusters.find(({ host }) => isSameHost(host, context?.server));
  if (!context?.server || !cluster || !needsRenewal(context, cluster)) return undefined;

  const fallsBack = options.env.KUBE_CONFIG_PATH && (dialect.emptyIsUnset || dialect.variablesWin);
  const obstacle =
    (fallsBack ? 'KUBE_CONFIG_PATH' : undefined) ??
    Object.keys(options.env).find((name) => CONFLICTING_VARIABLE.test(name) && options.env[name]) ??
    Object.keys(context.cluster).find((key) => context.cluster[key] && !PLAIN_CLUSTER_KEYS.includes(key));
  if (obstacle)
    return { block, kind: 'none', reason: `its token is in a kubeconfig, and ${obstacle} is set too` };

  const condition = leadsTo(context.server, path, connection.get('config_context'), options.env.KUBE_CTX);
  const set = (name: string, value: string) =>
    [name, choose(condition, value, connection.get(name)?.text ?? 'null')] as const;
  const id = entryBlockId(block.provider.key);
  const spec = { ...specOf(cluster), block: id };
  return {
    block,
    kind: 'live',
    reason: 'an exec plugin stands in for its kubeconfig, as .tfauth.yaml asks',
    dialect,
    connection,
    hasCloudToken: condition,
    hasNoConflict: 'true',
    condition,
    declaresPlugin: condition,
    killsOnFailure:
      dialect.dropsStateOnError && whyNotOnDisk(options.configuration, options.env, true) !== undefined,
    changes: [
      set('config_path', '""'),
      set('config_context', '""'),
      set('host', quote(context.server)),
      set('cluster_ca_certificate', quote(cluster.ca)),
      ...(dialect.hasLoadSwitch ? [set('load_config_file', 'false')] : []),
    ],
    pluginArgs: {
      id,
      spec: `jsondecode(${quote(JSON.stringify(spec))})`,
      secrets: undefined,
      identities: [],
    },
  };
}

/** A certificate, a plugin of the user's own or a service account's token is another identity, and does not expire. */
function needsRenewal({ user }: KubeContext, { target }: KubeconfigCluster): boolean {
  const { token, extensions: _, ...others } = user;
  const isCloudToken = typeof token === 'string' && cloudOf(token) === target.cloud;
  return !Object.values(others).some(Boolean) && (!token || isCloudToken);
}

/** HCL that checks the server again, since another run in this folder, with other values, reads the override too. */
function leadsTo(server: string, path: Expression, context: Expression | undefined, fallback = ''): string {
  const name = `coalesce(${context?.text ?? quote(fallback)}, try(k["current-context"], ""))`;
  const cluster = `[for x in k.contexts : x.context.cluster if x.name == ${name}][0]`;
  const found = `[for c in k.clusters : c.cluster.server if c.name == ${cluster}][0]`;
  const actual = `[for k in [yamldecode(file(pathexpand(${path.text})))] : ${found}][0]`;
  return matches(quote(`^${server.replace(/[.*+?^${}()|[\]\\]/g, '\\$&')}$`), actual);
}
