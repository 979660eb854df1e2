import * as z from 'zod/mini';
import { clusterUrl } from '../../base/http/url.ts';
import type { ClusterDescription } from '../cloud.ts';

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const addresses = { publicEndpoint: text, privateEndpoint: text };
const networks = z.optional(
  z.object({ enabled: flag, cidrBlocks: z.optional(z.array(z.object({ cidrBlock: z.string() }))) }),
);

/** `controlPlaneEndpointsConfig` supersedes the two settings before it; GKE may send either or both. */
export const gkeCluster = z.object({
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

export type GkeCluster = z.infer<typeof gkeCluster>;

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

export function hasEndpoint(cluster: GkeCluster, host: string): boolean {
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
