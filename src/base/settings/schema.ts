import * as z from 'zod/mini';
import { BOOLEAN, FORMS, MAX_RETRIES, REFRESH_MODES } from './options.ts';

/** YAML is read as text throughout, so that `name: 007` and `live: no` mean what they say. */
function typed<Schema extends z.ZodMiniType>(parse: (text: string) => unknown, schema: Schema) {
  const fromText = (value: unknown) => (typeof value === 'string' ? (parse(value.trim()) ?? value) : value);
  return z.pipe(z.transform(fromText), schema as z.ZodMiniType<z.output<Schema>>);
}

function key<Schema extends z.ZodMiniType>(description: string, schema: Schema) {
  const optional = z.optional(schema);
  z.globalRegistry.add(optional, { description });
  return optional;
}

const text = (error: string, pattern = /^[^\s“”‘’]+$/) =>
  typed((value) => value, z.string(error).check(z.regex(pattern, error)));
const word = text('one word, with no spaces or curly quotes');
const path = text('a path', /./);
const boolean = typed(BOOLEAN.parse, z.boolean(BOOLEAN.expected));

const anyCloud = {
  name: key("The cluster's name.", word),
  host: key(
    "Pins this entry for providers with this host, and is the kubeconfig's server.",
    text(
      'an https address, such as https://cluster.example',
      /^(https:\/\/)?(\[[\da-fA-F:]+\]|[\w.-]+)(:\d+)?(\/\S*)?$/,
    ),
  ),
  tokenEnv: key(
    'A variable that gets a new token before each attempt.',
    text('a variable name, such as KUBE_TOKEN or TF_VAR_token', /^[A-Za-z_][\w-]*$/),
  ),
  kubeconfig: key('Adds the cluster to a private kubeconfig that stays live.', boolean),
  caFile: key("The cluster's CA as a PEM file, so that the cloud is not asked for it.", path),
};

export const CLUSTER_SCHEMAS = {
  eks: z.strictObject({
    cloud: z.literal('eks'),
    ...anyCloud,
    region: key("The cluster's region.", text('a region, such as eu-west-1', /^[a-z]+(-[a-z\d]+)+$/)),
    profile: key('The AWS profile to log in with.', text('a profile name', /^[^“”‘’]+$/)),
    roleArn: key(
      'A role to assume.',
      text(
        'a role ARN, such as arn:aws:iam::111122223333:role/deploy',
        /^arn:[a-z-]+:iam::\d{12}:role\/\S+$/,
      ),
    ),
    sessionName: key('The session name for that role.', word),
    externalId: key('The external ID for that role.', word),
  }),
  gke: z.strictObject({
    cloud: z.literal('gke'),
    ...anyCloud,
    project: key("The cluster's project.", word),
    location: key("The cluster's region or zone.", word),
    credentialsFile: key('A credentials file to log in with.', path),
    impersonateServiceAccount: key(
      'A service account to impersonate.',
      text('an email address', /^[\w.-]+@[\w.-]+$/),
    ),
  }),
  aks: z.strictObject({
    cloud: z.literal('aks'),
    ...anyCloud,
    subscriptionId: key("The cluster's subscription.", word),
    resourceGroup: key("The cluster's resource group.", word),
    tenantId: key('The tenant to log in to.', word),
    clientId: key('The application or managed identity to log in as.', word),
    environment: key('The Azure cloud, as azurerm names it.', word),
  }),
};

const lowerCaseCloud = (entry: unknown) =>
  entry instanceof Object && 'cloud' in entry && typeof entry.cloud === 'string'
    ? { ...entry, cloud: entry.cloud.trim().toLowerCase() }
    : entry;
const cluster = z.pipe(
  z.transform(lowerCaseCloud),
  z.discriminatedUnion('cloud', [CLUSTER_SCHEMAS.eks, CLUSTER_SCHEMAS.gke, CLUSTER_SCHEMAS.aks], {
    error: ({ code }) =>
      code === 'invalid_union' ? 'eks, gke or aks' : 'a set of keys, such as cloud and name',
  }),
);

const { retries, refreshAuth, tokenLifetime } = FORMS;

export const settingsSchema = z.strictObject(
  {
    version: key(
      "The file's format.",
      typed((value) => Number(value) || undefined, z.literal(1, '1 for this release of tfauth')),
    ),
    live: key('Whether providers ask tfauth for their tokens.', boolean),
    retries: key(
      'How often an attempt that failed on an expired token is run again.',
      typed(retries.parse, z.int(retries.expected).check(z.gte(0), z.lte(MAX_RETRIES))),
    ),
    refreshAuth: key(
      'When auth data sources are read again before a command.',
      typed(refreshAuth.parse, z.enum(REFRESH_MODES, refreshAuth.expected)),
    ),
    replan: key('Lets a failed saved plan be finished by a new, checked one.', boolean),
    strict: key('Stops rather than run a token unprotected.', boolean),
    tokenLifetime: key(
      'Treats every token as expired this long after it was made, such as 10m.',
      z
        .string(tokenLifetime.expected)
        .check(z.refine((value) => tokenLifetime.parse(value), tokenLifetime.expected)),
    ),
    clusters: key(
      'Clusters to mint for before each attempt, or to pin.',
      z.array(cluster, 'a list, each item starting with "- "'),
    ),
  },
  'a set of keys, such as "retries: 2"',
);
