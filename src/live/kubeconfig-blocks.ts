import type { Environment } from '../base/environment.ts';
import { cloudOf } from '../clouds/registry.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { quote } from '../terraform/hcl/quote.ts';
import { constantValue, type Expression } from '../terraform/hcl/syntax.ts';
import { originsOf } from '../terraform/trace.ts';
import type { KubernetesBlock } from './blocks.ts';
import { isSameHost } from './candidates.ts';
import { type Connection, connectionOf } from './connection.ts';
import { choose, matches } from './hcl-text.ts';
import type { Evaluator } from './known.ts';
import { type KubeContext, selectContext } from './kubeconfig-contexts.ts';
import { type KubeconfigCluster, specOf } from './private-kubeconfig.ts';
import type { Protection } from './protection.ts';

export interface KubeconfigWorld {
  readonly configuration: Configuration;
  /** The entries with `kubeconfig: true`. */
  readonly clusters: readonly KubeconfigCluster[];
  readonly env: Environment;
  readonly evaluate: Evaluator;
  contexts(path: string): readonly KubeContext[];
}

/** With one of these, the kubeconfig's context alone does not say where a block goes, or as whom. */
const OWN_ARGUMENTS = `host token exec username password client_certificate cluster_ca_certificate insecure
  config_paths config_context_cluster config_context_auth_info`.split(/\s+/);
const RIVAL_VARIABLE = /^KUBE_(HOST|TOKEN|USER|PASSWORD|CLIENT_|CLUSTER_CA|INSECURE|CTX_|CONFIG_PATHS)/;
const PLAIN_CLUSTER_KEYS = ['server', 'certificate-authority', 'certificate-authority-data', 'extensions'];

/** Makes live each block whose own `config_path` holds a cloud's token for one of the clusters. */
export function withKubeconfigBlocks(
  protections: readonly Protection[],
  world: KubeconfigWorld,
): Promise<Protection[]> {
  const isOpen = ({ kind }: Protection) => kind === 'unneeded' && world.clusters.length > 0;
  return Promise.all(
    protections.map(async (each) => (isOpen(each) && (await protectionFor(each.block, world))) || each),
  );
}

async function protectionFor(
  block: KubernetesBlock,
  world: KubeconfigWorld,
): Promise<Protection | undefined> {
  const { dialect, provider } = block;
  const connection = dialect && connectionOf(block, dialect);
  const path = connection?.get('config_path');
  if (!dialect || !connection || !path) return undefined;
  if (connection.exec.length > 0 || OWN_ARGUMENTS.some(connection.get)) return undefined;
  const context = await selectedContext(block, connection, world);
  const cluster = world.clusters.find(({ host }) => isSameHost(host, context?.server));
  if (!context?.server || !cluster || !needsRenewal(context, cluster)) return undefined;

  const fallsBack = world.env.KUBE_CONFIG_PATH && (dialect.emptyIsUnset || dialect.variablesWin);
  const obstacle =
    (fallsBack ? 'KUBE_CONFIG_PATH' : undefined) ??
    Object.keys(world.env).find((name) => RIVAL_VARIABLE.test(name) && world.env[name]) ??
    Object.keys(context.cluster).find((key) => context.cluster[key] && !PLAIN_CLUSTER_KEYS.includes(key));
  if (obstacle)
    return { block, kind: 'none', reason: `its token is in a kubeconfig, and ${obstacle} is set too` };

  const condition = leadsTo(context.server, path, connection.get('config_context'), world.env.KUBE_CTX);
  const set = (name: string, value: string) =>
    [name, choose(condition, value, connection.get(name)?.text ?? 'null')] as const;
  const id = `${provider.key}@kubeconfig`;
  const spec = { ...specOf(cluster), block: id };
  return {
    block,
    kind: 'live',
    reason: 'an exec plugin stands in for its kubeconfig, as .tfauth.yaml asks',
    dialect,
    connection,
    hasCloudToken: condition,
    isUnopposed: 'true',
    condition,
    declaresPlugin: condition,
    changes: [
      set('config_path', '""'),
      set('config_context', '""'),
      set('host', quote(context.server)),
      set('cluster_ca_certificate', quote(cluster.ca)),
      ...(dialect.hasLoadSwitch ? [set('load_config_file', 'false')] : []),
    ],
    handover: { id, spec: `jsondecode(${quote(JSON.stringify(spec))})`, secrets: undefined, logins: [] },
  };
}

async function selectedContext(block: KubernetesBlock, { get }: Connection, world: KubeconfigWorld) {
  const { configuration, evaluate, env } = world;
  const known = async (expression: Expression | undefined) => {
    if (!expression) return { value: undefined };
    // What a resource gives may change within the run, and the console sees the root module only.
    const origins = originsOf([expression], block.module, configuration);
    const isFixed = block.module === configuration.root && origins.every(({ mode }) => mode === 'variable');
    return constantValue(expression) ?? (isFixed ? (await evaluate([expression.text]))[0] : undefined);
  };
  const path = await known(get('config_path'));
  if (!path?.value || typeof path.value !== 'string') return undefined;
  const [name, loads] = [await known(get('config_context')), await known(get('load_config_file'))];
  if (!name || !loads || String(loads.value ?? env.KUBE_LOAD_CONFIG_FILE) === 'false') return undefined;
  return selectContext(world.contexts(path.value), name.value ?? env.KUBE_CTX);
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
