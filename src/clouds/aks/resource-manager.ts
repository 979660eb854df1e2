import { parse } from 'yaml';
import * as z from 'zod/mini';
import { orUndefined, TfauthError } from '../../base/errors.ts';
import { clusterUrl } from '../../base/http/url.ts';
import type { ClusterDescription, ClusterRef } from '../cloud.ts';
import { type CallContext, type CloudResponse, callCloud, describeFailure, parseReply } from '../http.ts';

export interface Subscription {
  readonly base: string;
  readonly subscriptionId: string;
  readonly token: string;
  readonly context: CallContext;
}

const SERVICE = 'Azure Resource Manager';
const CLUSTERS = 'providers/Microsoft.ContainerService/managedClusters';
const VERSION = 'api-version=2024-05-01';

const Cluster = z.object({
  id: z.string().check(z.startsWith('/')),
  name: z.string(),
  properties: z.object({
    provisioningState: z.string(),
    powerState: z.nullish(z.object({ code: z.nullish(z.string()) })),
    aadProfile: z.nullish(z.object({ enableAzureRBAC: z.nullish(z.boolean()) })),
    fqdn: z.nullish(z.string()),
    privateFQDN: z.nullish(z.string()),
    apiServerAccessProfile: z.nullish(
      z.object({
        enablePrivateCluster: z.nullish(z.boolean()),
        authorizedIPRanges: z.nullish(z.array(z.string())),
      }),
    ),
  }),
});
type Cluster = z.infer<typeof Cluster>;

const Page = z.object({ value: z.array(Cluster), nextLink: z.nullish(z.url()) });
const Credentials = z.object({ kubeconfigs: z.array(z.object({ value: z.string() })) });
const Kubeconfig = z.object({
  clusters: z.array(
    z.object({ cluster: z.object({ server: z.string(), 'certificate-authority-data': z.string() }) }),
  ),
});

export async function describeCluster(
  wanted: ClusterRef,
  subscription: Subscription,
): Promise<ClusterDescription | undefined> {
  const { name, location } = wanted;
  const cluster =
    name && location ? await get(name, location, subscription) : await search(wanted, subscription);
  if (!cluster) return undefined;
  const { provisioningState, powerState, fqdn, privateFQDN, apiServerAccessProfile, aadProfile } =
    cluster.properties;
  const { enablePrivateCluster, authorizedIPRanges } = apiServerAccessProfile ?? {};
  const domain = privateFQDN || fqdn;
  return {
    name: cluster.name,
    id: cluster.id,
    entra: aadProfile ? (aadProfile.enableAzureRBAC ? 'azure-rbac' : 'kubernetes-rbac') : 'off',
    status:
      provisioningState === 'Succeeded' && powerState?.code === 'Stopped' ? 'Stopped' : provisioningState,
    host: domain ? `https://${domain}:443` : undefined,
    publicEndpoint: !enablePrivateCluster,
    allowedRanges: authorizedIPRanges?.length ? authorizedIPRanges : undefined,
    ...(await connection(cluster, subscription)),
  };
}

async function get(name: string, group: string, subscription: Subscription) {
  const path = `resourceGroups/${encodeURIComponent(group)}/${CLUSTERS}/${encodeURIComponent(name)}`;
  const response = await ask('GET', urlIn(subscription, path), subscription);
  // A subscription that cannot be found is a 404 too, and says nothing of the cluster.
  if (response.status === 404 && /"(Resource|ResourceGroup)?NotFound"/.test(response.body)) return undefined;
  return parseSuccess(Cluster, response);
}

/** A listing leaves out what the identity may not read, so a miss does not show that a cluster is gone. */
async function search({ name, host }: ClusterRef, subscription: Subscription): Promise<Cluster> {
  const domain = clusterUrl(host)?.hostname;
  const all = await list(subscription);
  const atHost = ({ properties }: Cluster) =>
    !!domain && [properties.fqdn, properties.privateFQDN].some((known) => known?.toLowerCase() === domain);
  const named = all.filter((cluster) => cluster.name.toLowerCase() === name?.toLowerCase());
  const found = all.find(atHost) ?? (named.length === 1 ? named[0] : undefined);
  if (found) return found;
  const count = named.length > 1 ? 'several AKS clusters' : 'no AKS cluster';
  throw new TfauthError(
    `this identity sees ${count} ${name ? `named ${name}` : `at ${host ?? 'an unknown host'}`} in ` +
      `subscription ${subscription.subscriptionId}; give the cluster's name and resourceGroup in .tfauth.yaml`,
  );
}

async function list(subscription: Subscription): Promise<Cluster[]> {
  const clusters: Cluster[] = [];
  let url: string | null | undefined = urlIn(subscription, CLUSTERS);
  while (url) {
    const page: z.infer<typeof Page> = parseSuccess(Page, await ask('GET', url, subscription));
    clusters.push(...page.value);
    url = page.nextLink;
  }
  return clusters;
}

/** The CA comes only inside a kubeconfig, which needs a separate permission and a running cluster. */
async function connection(cluster: Cluster, subscription: Subscription) {
  const url = `${subscription.base}${cluster.id}/listClusterUserCredential?${VERSION}`;
  const response = await ask('POST', url, subscription);
  if (response.status !== 200) return {};
  const [kubeconfig] = parseReply(Credentials, response.body, SERVICE).kubeconfigs;
  const found = Kubeconfig.safeParse(yaml(decoded(kubeconfig?.value ?? ''))).data?.clusters[0]?.cluster;
  return found ? { host: found.server, ca: decoded(found['certificate-authority-data']) } : {};
}

function urlIn({ base, subscriptionId }: Subscription, path: string): string {
  return `${base}/subscriptions/${encodeURIComponent(subscriptionId)}/${path}?${VERSION}`;
}

function ask(method: string, address: string, { base, token, context }: Subscription) {
  const url = new URL(address);
  if (url.origin !== new URL(base).origin) {
    throw new TfauthError(`${SERVICE} pointed to another host, ${url.host}, which tfauth will not follow`);
  }
  return callCloud(url, { service: SERVICE, method, headers: { authorization: `Bearer ${token}` } }, context);
}

function parseSuccess<T>(schema: z.ZodMiniType<T>, response: CloudResponse): T {
  if (response.status === 200) return parseReply(schema, response.body, SERVICE);
  throw new TfauthError(
    `${SERVICE} did not describe the cluster (${describeFailure(response)}); check subscription_id, and that ` +
      'the identity has the Azure Kubernetes Service Cluster User Role',
  );
}

function decoded(base64: string): string {
  return Buffer.from(base64, 'base64').toString();
}

/** Hides the parser's errors and warnings, which quote the text and so may show the cluster's keys. */
function yaml(text: string): unknown {
  return orUndefined(() => parse(text, { logLevel: 'error' }));
}
