import {
  type Cluster,
  DescribeClusterCommand,
  EKSClient,
  ListAccessEntriesCommand,
  ListClustersCommand,
} from '@aws-sdk/client-eks';
import { TfauthError } from '../../base/errors.ts';
import { clusterUrl } from '../../base/http/url.ts';
import { perCommand } from '../../base/process/guest.ts';
import type { CloudRequest, ClusterDescription } from '../cloud.ts';
import { endpointOf, readAwsConfig } from './config.ts';
import { cacheKey, credentialsFor } from './credentials/cache.ts';
import { chooseSource } from './credentials/chain.ts';
import { regionOfCluster } from './endpoints.ts';
import { callFailed, sdkOptions, withoutNodeWarning } from './sdk.ts';
import { SharedWork } from './shared-work.ts';
import { principalOf } from './token.ts';

const CALLS_AT_ONCE = 5;

/** The clusters seen so far, by API and host. AWS never reuses an endpoint for another cluster. */
const seen = perCommand(() => new Map<string, Cluster>());
const searches = perCommand(() => new SharedWork<Cluster | undefined>('the EKS API'));

export async function describeCluster(request: CloudRequest): Promise<ClusterDescription | undefined> {
  const cluster = await findCluster(eksApi(request), request);
  if (!cluster) return undefined;
  const { endpointPublicAccess, publicAccessCidrs = [] } = cluster.resourcesVpcConfig ?? {};
  const restricted =
    endpointPublicAccess && publicAccessCidrs.length > 0 && !publicAccessCidrs.includes('0.0.0.0/0');
  const ca = cluster.certificateAuthority?.data;
  return {
    name: cluster.name ?? '',
    host: cluster.endpoint,
    ca: ca && Buffer.from(ca, 'base64').toString(),
    status: cluster.status ?? 'UNKNOWN',
    publicEndpoint: endpointPublicAccess,
    allowedRanges: restricted ? publicAccessCidrs : undefined,
  };
}

/** Finds what a token must sign for the cluster at the request's host: its name, or its ID on Outposts. */
export async function clusterIdByHost(request: CloudRequest): Promise<string> {
  const host = requireHost(request);
  const api = eksApi(request);
  const cluster = seen().get(`${api.key} ${host}`) ?? (await findCluster(api, request));
  const id = cluster?.outpostConfig ? cluster.id : cluster?.name;
  if (id) return id;
  throw new TfauthError(
    `no EKS cluster in ${api.region} of this AWS account has the endpoint ${host}. ` +
      'Give its host and name under clusters in .tfauth.yaml',
  );
}

/** Describes the cluster afresh, by name or else by host. */
function findCluster(api: EksApi, request: CloudRequest): Promise<Cluster | undefined> {
  const { name } = request.cluster;
  const target = name ? `name ${name}` : requireHost(request);
  return searches().run(`${api.key} ${target}`, request.signal, async (signal) => {
    const client = await api.connect(signal);
    if (name) return clusterNamed(client, name);
    const known = seen().get(`${api.key} ${target}`)?.name;
    const current = known ? await clusterNamed(client, known) : undefined;
    return clusterUrl(current?.endpoint)?.host === target ? current : search(api, client, target);
  });
}

async function search(api: EksApi, client: EKSClient, host: string): Promise<Cluster | undefined> {
  const names = await allPages(async (nextToken) => {
    const page = await client.send(new ListClustersCommand({ nextToken, maxResults: 100 }));
    return [page.clusters, page.nextToken];
  }).catch((error) => {
    const remedy = "Allow eks:ListClusters, or give the cluster's host and name in .tfauth.yaml";
    throw callFailed(error, `list the EKS clusters in ${api.region}`, remedy);
  });

  const failures: unknown[] = [];
  let match: Cluster | undefined;
  const work = async () => {
    for (let name = names.shift(); name !== undefined && !match; name = names.shift()) {
      const cluster = await clusterNamed(client, name).catch((error) => void failures.push(error));
      if (!cluster?.endpoint) continue;
      seen().set(`${api.key} ${clusterUrl(cluster.endpoint)?.host}`, cluster);
      if (clusterUrl(cluster.endpoint)?.host === host) match = cluster;
    }
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, work));
  // A cluster that could not be read may be the wanted one, so "not found" would be a guess.
  if (!match && failures.length > 0) throw failures[0];
  return match;
}

function requireHost({ cluster }: CloudRequest): string {
  const host = clusterUrl(cluster.host)?.host;
  if (host) return host;
  throw new TfauthError(
    'neither the name nor the endpoint of the EKS cluster is known. Name it in .tfauth.yaml',
  );
}

export interface EksAccess {
  readonly clusterName: string;
  readonly region: string;
  /** `API`, `API_AND_CONFIG_MAP` or `CONFIG_MAP`. */
  readonly authenticationMode: string;
  /** The ARN in the principal's access entry, path included. It is absent if there is none, as under `CONFIG_MAP`. */
  readonly entry?: string | undefined;
}

/** Reads a cluster's authentication mode and a principal's access entry. Returns undefined if there is no cluster. */
export async function readAccess(
  request: CloudRequest,
  principalArn: string,
): Promise<EksAccess | undefined> {
  const api = eksApi(request);
  const cluster = await findCluster(api, request);
  if (!cluster?.name) return undefined;
  const clusterName = cluster.name;
  // Clusters older than access entries report no mode.
  const authenticationMode = cluster.accessConfig?.authenticationMode ?? 'CONFIG_MAP';
  const access = { clusterName, region: api.region, authenticationMode };
  if (authenticationMode === 'CONFIG_MAP') return access;

  const client = await api.connect(request.signal);
  const entries = await allPages(async (nextToken) => {
    const page = await client.send(new ListAccessEntriesCommand({ clusterName, nextToken, maxResults: 100 }));
    return [page.accessEntries, page.nextToken];
  }).catch((error) => {
    throw callFailed(error, `list the access entries of "${clusterName}"`, 'Allow eks:ListAccessEntries');
  });
  const { id } = principalOf(principalArn);
  return { ...access, entry: entries.find((arn) => principalOf(arn).id === id) };
}

/** The EKS API of one region, as one identity. */
interface EksApi {
  /** Two APIs with the same key give the same answers. */
  readonly key: string;
  readonly region: string;
  connect(signal: AbortSignal): Promise<EKSClient>;
}

export function eksApi(request: CloudRequest): EksApi {
  const config = readAwsConfig(request);
  const region = regionOfCluster(request.cluster.host) ?? config.region;
  if (!region)
    throw new TfauthError("the EKS cluster's region is unknown. Set AWS_REGION, or region in .tfauth.yaml");
  const endpoint = endpointOf(config, 'eks', region);
  const source = chooseSource(config);
  return {
    key: `${cacheKey(source, config)} ${endpoint.url} ${region}`,
    region,
    async connect(signal) {
      const credentials = await credentialsFor(source, config, signal);
      return withoutNodeWarning(() => new EKSClient(sdkOptions(config, endpoint, credentials, signal)));
    },
  };
}

async function clusterNamed(client: EKSClient, name: string): Promise<Cluster | undefined> {
  try {
    const { cluster } = await client.send(new DescribeClusterCommand({ name }));
    if (!cluster) throw new Error('the reply names no cluster');
    return cluster;
  } catch (error) {
    if (error instanceof Error && error.name === 'ResourceNotFoundException') return undefined;
    throw callFailed(error, `describe the EKS cluster "${name}"`, 'Allow eks:DescribeCluster');
  }
}

type Page = [items: string[] | undefined, nextToken: string | undefined];

async function allPages(page: (nextToken: string | undefined) => Promise<Page>): Promise<string[]> {
  const all: string[] = [];
  let nextToken: string | undefined;
  do {
    const [items = [], next] = await page(nextToken);
    all.push(...items);
    nextToken = next === nextToken ? undefined : next;
  } while (nextToken);
  return all;
}
