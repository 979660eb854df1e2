import type { Body } from '../../terraform/hcl/syntax.ts';

/** How one Kubernetes provider takes its credentials. */
export interface Dialect {
  readonly type: string;
  readonly namespaces: readonly string[];
  /** The oldest and newest major versions that this row describes. */
  readonly majors?: readonly [number, number];
  /** Releases that have no `exec`, or whose client-go rejects every plugin for want of an interactive mode. */
  readonly rejectsPlugins?: RegExp;
  /** Where the connection's arguments stand: in the provider block, or in its `kubernetes` block or attribute. */
  readonly nesting: 'none' | 'block' | 'attribute';
  /** Every argument that the provider has. A block with any other gets no override. */
  readonly attributes: readonly string[];
  readonly blocks: readonly string[];
  /** Variables that name a kubeconfig when the block does not. */
  readonly kubeconfigVariables: readonly string[];
  /** The provider loads `~/.kube/config` when nothing names a kubeconfig. */
  readonly loadsHomeKubeconfig?: true;
  /** The provider has `load_config_file`. Only some of its releases ignore a kubeconfig beside an exec plugin. */
  readonly hasLoadSwitch?: true;
  /** The provider fails to start when its exec plugin is unknown at plan: as a whole, or in any one value. */
  readonly rejectsUnknown?: 'plugin' | 'any-value';
  /** The provider takes credentials from `KUBE_TOKEN` and the other `KUBE_` variables. */
  readonly readsVariables: boolean;
  /** `token = ""` counts as unset, so `KUBE_TOKEN` fills it. */
  readonly emptyIsUnset?: true;
  /** For some resources, a variable beats the block's own argument. */
  readonly variablesWin?: true;
  /** `KUBE_CONFIG_PATHS` beats the block's own paths, and `KUBE_CONFIG_PATH` is merged with its `config_paths`. */
  readonly pathsVariableWins?: true;
  /** The provider reads its kubeconfig anew for each resource, and not once as it starts. */
  readonly rereadsKubeconfig?: true;
  /** In every release, a user in one kubeconfig hides its namesake in a later one. Older client-go may mix their fields. */
  readonly hidesNamesakes?: true;
  /** Releases that are known to have both `proxy_url` and `tls_server_name`. */
  readonly hasRouteArguments?: RegExp;
  /** The provider takes any failure to read a resource to mean that the resource is gone, and exits 0. */
  readonly dropsStateOnError?: true;
}

const words = (text: string) => text.trim().split(/\s+/);

export const CONNECTION_ARGUMENTS = words(`
  host username password insecure tls_server_name client_certificate client_key cluster_ca_certificate token
  config_path config_paths config_context config_context_auth_info config_context_cluster proxy_url`);
export const KUBECONFIG_ARGUMENTS = words(
  'config_path config_paths config_context config_context_auth_info config_context_cluster',
);
export const EXEC_ARGUMENTS = words('api_version command args env');
const KUBECONFIG_VARIABLES = ['KUBE_CONFIG_PATH', 'KUBE_CONFIG_PATHS'];

const HASHICORP = {
  namespaces: ['hashicorp', 'opentofu'],
  kubeconfigVariables: KUBECONFIG_VARIABLES,
  readsVariables: true,
};
const KUBERNETES = {
  ...HASHICORP,
  type: 'kubernetes',
  nesting: 'none',
  attributes: [...CONNECTION_ARGUMENTS, 'ignore_annotations', 'ignore_labels'],
  blocks: ['exec', 'experiments'],
} as const;
const HELM = words(`
  debug plugins_path registry_config_path repository_config_path repository_cache helm_driver burst_limit`);

/** Where the version is unknown, the first row that fits the block's syntax is taken. */
export const DIALECTS: readonly Dialect[] = [
  { ...KUBERNETES, majors: [2, 2], variablesWin: true, hasRouteArguments: /^2\.(2[3-9]|[3-9]\d)/ },
  { ...KUBERNETES, majors: [3, Number.POSITIVE_INFINITY], hasRouteArguments: /^\d/ },
  {
    ...HASHICORP,
    type: 'helm',
    majors: [2, 2],
    rejectsPlugins: /^2\.4\.0/,
    nesting: 'block',
    attributes: HELM,
    blocks: ['kubernetes', 'experiments', 'registry'],
    emptyIsUnset: true,
    rereadsKubeconfig: true,
    hasRouteArguments: /^2\.17/,
  },
  {
    ...HASHICORP,
    type: 'helm',
    majors: [3, Number.POSITIVE_INFINITY],
    nesting: 'attribute',
    attributes: [...HELM, 'qps', 'kubernetes', 'experiments', 'registries'],
    blocks: [],
    pathsVariableWins: true,
    hidesNamesakes: true,
    rereadsKubeconfig: true,
    hasRouteArguments: /^\d/,
    dropsStateOnError: true,
    rejectsUnknown: 'plugin',
  },
  {
    type: 'kubectl',
    namespaces: ['alekc', 'gavinbunney', 'hashicorp'],
    rejectsPlugins: /^(0\.|1\.0\.|1\.15\.0|2\.0\.0)/,
    nesting: 'none',
    attributes: [...CONNECTION_ARGUMENTS, 'apply_retry_count', 'load_config_file', 'lazy_load'],
    blocks: ['exec'],
    kubeconfigVariables: ['KUBE_CONFIG', 'KUBECONFIG', ...KUBECONFIG_VARIABLES],
    loadsHomeKubeconfig: true,
    hasLoadSwitch: true,
    hasRouteArguments: /^2\.(1\.[3-9]|[2-9])/,
    readsVariables: true,
  },
  {
    type: 'flux',
    namespaces: ['fluxcd'],
    rejectsPlugins: /^(0\.|1\.0\.0-)/,
    nesting: 'attribute',
    attributes: ['kubernetes', 'git'],
    blocks: [],
    kubeconfigVariables: KUBECONFIG_VARIABLES,
    readsVariables: false,
    rejectsUnknown: 'any-value',
  },
  {
    type: 'argocd',
    namespaces: ['argoproj-labs', 'oboukili'],
    rejectsPlugins: /^(2\.2\.[2-9]|3\.0\.0)/,
    nesting: 'block',
    attributes: words(`
      auth_token username password server_addr port_forward port_forward_with_namespace use_local_config
      config_path context cert_file client_cert_file client_cert_key core grpc_web grpc_web_root_path headers
      insecure plain_text user_agent`),
    blocks: ['kubernetes'],
    kubeconfigVariables: ['KUBECONFIG'],
    loadsHomeKubeconfig: true,
    rejectsUnknown: 'plugin',
    readsVariables: true,
  },
];

/** Providers that reach a cluster but take no exec plugin, with the arguments that can carry a token. */
export const WITHOUT_EXEC: Readonly<Record<string, readonly string[]>> = {
  kustomization: ['kubeconfig_raw'],
  carvel: ['kapp'],
};

export const KUBERNETES_TYPES: readonly string[] = [
  ...new Set([...DIALECTS.map(({ type }) => type), ...Object.keys(WITHOUT_EXEC)]),
];

const META_ARGUMENTS = ['alias', 'version', 'for_each'];

/**
 * Finds an argument that the provider does not have. Terraform stops checking names in an overridden block, so the
 * override would hide the user's mistake.
 */
export function unknownArgument(body: Body, dialect: Dialect): string | undefined {
  const nested = dialect.nesting === 'block' ? body.blocks('kubernetes').map((block) => block.body) : [];
  if (nested.length > 1) return 'kubernetes, given twice';
  const plugins = [body, ...nested].flatMap((owner) => owner.blocks('exec'));
  return [
    unknownIn(body, [...dialect.attributes, ...META_ARGUMENTS], dialect.blocks),
    ...nested.map((inner) => unknownIn(inner, CONNECTION_ARGUMENTS, ['exec'])),
    ...plugins.map((plugin) => unknownIn(plugin.body, EXEC_ARGUMENTS, [])),
  ].find((name) => name !== undefined);
}

function unknownIn(body: Body, attributes: readonly string[], blocks: readonly string[]): string | undefined {
  return body.names.find((name) =>
    blocks.includes(name)
      ? body.blocks(name).length === 0
      : !(attributes.includes(name) && body.attribute(name)),
  );
}
