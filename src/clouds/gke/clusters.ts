import * as z from 'zod/mini';
import { TfauthError } from '../../base/errors.ts';
import { clusterUrl } from '../../base/http/url.ts';
import type { ClusterDescription, ClusterRef } from '../cloud.ts';
import { parseReply } from '../http.ts';
import type { GoogleConfig } from './config.ts';
import { type Context, callGoogle, ResponseError, step } from './http.ts';

const CLUSTER_ID = /^projects\/([^/]+)\/(?:locations|zones)\/([^/]+)\/clusters\/([^/]+)$/;

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const addresses = { publicEndpoint: text, privateEndpoint: text };
const networks = z.optional(
  z.object({ enabled: flag, cidrBlocks: z.optional(z.array(z.object({ cidrBlock: z.string() }))) }),
);

/** `controlPlaneEndpointsConfig` supersedes the two fields before it; GKE may send either or both. */
const gkeCluster = z.object({
  name: z.string(),
  location: text,
  status: text,
  endpoint: text,
  masterAuth: z.optional(z.object({ clusterCaCertificate: text })),
  privateClusterConfig: z.optional(z.object({ ...addresses, enablePrivateEndpoint: flag })),
  masterAuthorizedNetworksConfig: networks,
  controlPlaneEndpointsConfig: z.optional(
    z.object({
      dnsEndpointConfig: z.optional(z.object({ endpoint: text, allowExternalTraffic: flag })),
      ipEndpointsConfig: z.optional(
        z.object({
          ...addresses,
          enabled: flag,
          enablePublicEndpoint: flag,
          authorizedNetworksConfig: networks,
        }),
      ),
    }),
  ),
});

type GkeCluster = z.infer<typeof gkeCluster>;

const clusterList = z.object({
  clusters: z.optional(z.array(gkeCluster)),
  missingZones: z.optional(z.array(z.string())),
});

/** Looks for a cluster in the provider's project, unless the name is a cluster's whole ID. */
export async function findCluster(
  wanted: ClusterRef,
  token: string,
  config: GoogleConfig,
  context: Context,
): Promise<ClusterDescription | undefined> {
  const [, project = config.project, location = wanted.location, name = wanted.name] =
    CLUSTER_ID.exec(wanted.name ?? '') ?? [];
  if (!name && !wanted.host) throw new TfauthError('cannot look up a GKE cluster without its name or host');
  if (!project) {
    throw new TfauthError(
      'cannot look up a GKE cluster without its project; set project in the google provider or in .tfauth.yaml, or GOOGLE_PROJECT',
    );
  }
  const parent = `projects/${encodeURIComponent(project)}/locations/${encodeURIComponent(location || '-')}`;
  const remedy = 'check the project, and that this identity holds roles/container.clusterViewer there';
  const cluster = await step(`read the GKE clusters of ${project}`, remedy, async () => {
    if (!name || !location)
      return pick(await callGke(`${parent}/clusters`, token, config, context), { ...wanted, name });
    try {
      const reply = await callGke(`${parent}/clusters/${encodeURIComponent(name)}`, token, config, context);
      return parseReply(gkeCluster, reply, 'the GKE API');
    } catch (error) {
      if (error instanceof ResponseError && error.errorCode === 'NOT_FOUND') return undefined;
      throw error;
    }
  });
  if (!cluster) return undefined;
  const id = `projects/${project}/locations/${cluster.location ?? location}/clusters/${cluster.name}`;
  return { ...describeCluster(cluster, wanted.host), id };
}

export async function callGke(
  resource: string,
  token: string,
  { containerEndpoint, billingProject }: GoogleConfig,
  context: Context,
): Promise<string> {
  const headers = {
    authorization: `Bearer ${token}`,
    ...(billingProject && { 'x-goog-user-project': billingProject }),
  };
  return callGoogle(`${containerEndpoint.replace(/\/$/, '')}/${resource}`, { headers }, context);
}

function pick(reply: string, { name, host }: ClusterRef): GkeCluster | undefined {
  const { clusters = [], missingZones = [] } = parseReply(clusterList, reply, 'the GKE API');
  const named = clusters.filter((cluster) => !name || cluster.name === name);
  const found = host && (!name || named.length > 1) ? named.filter((one) => hasEndpoint(one, host)) : named;
  if (found.length > 1) {
    const places = found.map((cluster) => cluster.location).join(', ');
    throw new TfauthError(
      `several GKE clusters match ${name ?? host} (in ${places}); give its name and location`,
    );
  }
  if (found.length === 0 && missingZones.length > 0) {
    throw new TfauthError(`GKE could not list the clusters in ${missingZones.join(', ')}; try again later`);
  }
  return found[0];
}

/** A cluster has up to three endpoints. This describes the one at `host`, else the one that GKE puts first. */
export function describeCluster(cluster: GkeCluster, host: string | undefined): ClusterDescription {
  const { dnsEndpointConfig: dns, ipEndpointsConfig: ip } = cluster.controlPlaneEndpointsConfig ?? {};
  const endpoint = host && hasEndpoint(cluster, host) ? withoutScheme(host) : cluster.endpoint;
  const common = {
    name: cluster.name,
    status: cluster.status ?? 'STATUS_UNSPECIFIED',
    host: endpoint ? `https://${endpoint}` : undefined,
  };
  // The DNS endpoint has a certificate from a public CA, and no allow-list.
  if (endpoint && endpoint === dns?.endpoint)
    return { ...common, publicEndpoint: dns.allowExternalTraffic ?? false };

  const legacy = cluster.privateClusterConfig;
  const isPrivate = endpoint !== undefined && endpoint === (ip?.privateEndpoint ?? legacy?.privateEndpoint);
  const hasPublic = ip?.enabled !== false && (ip?.enablePublicEndpoint ?? !legacy?.enablePrivateEndpoint);
  const publicEndpoint = hasPublic && !isPrivate;
  const allowed = ip?.authorizedNetworksConfig ?? cluster.masterAuthorizedNetworksConfig;
  const ca = cluster.masterAuth?.clusterCaCertificate;
  return {
    ...common,
    ca: ca && Buffer.from(ca, 'base64').toString(),
    publicEndpoint,
    allowedRanges:
      publicEndpoint && allowed?.enabled
        ? (allowed.cidrBlocks ?? []).map((block) => block.cidrBlock)
        : undefined,
  };
}

function hasEndpoint(cluster: GkeCluster, host: string): boolean {
  const { dnsEndpointConfig: dns, ipEndpointsConfig: ip } = cluster.controlPlaneEndpointsConfig ?? {};
  const pairs = [ip, cluster.privateClusterConfig].flatMap((pair) => [
    pair?.publicEndpoint,
    pair?.privateEndpoint,
  ]);
  return [cluster.endpoint, dns?.endpoint, ...pairs].includes(withoutScheme(host));
}

/** GKE writes endpoints with no scheme. */
function withoutScheme(host: string): string {
  return clusterUrl(host)?.host ?? host;
}
