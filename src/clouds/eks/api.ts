import { type Cluster, DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import { TfauthError } from '../../base/errors.ts';
import type { CloudRequest } from '../cloud.ts';
import { loginKey, sessionFor } from './credentials/cache.ts';
import { chooseLogin } from './credentials/chain.ts';
import { regionOfCluster } from './endpoints.ts';
import { callFailed, quietly, sdkConfig } from './sdk.ts';
import { endpointOf, readSettings } from './settings.ts';

/** The EKS API of one region, as one identity. */
export interface EksApi {
  /** Equal where the API would give the same answers. */
  readonly key: string;
  readonly region: string;
  connect(signal: AbortSignal): Promise<EKSClient>;
}

export function eksApi(request: CloudRequest): EksApi {
  const settings = readSettings(request);
  const region = regionOfCluster(request.cluster.host) ?? settings.region;
  if (!region)
    throw new TfauthError("the EKS cluster's region is unknown. Set AWS_REGION, or region in .tfauth.yaml");
  const endpoint = endpointOf(settings, 'eks', region);
  const login = chooseLogin(settings);
  return {
    key: `${loginKey(login, settings)} ${endpoint.url} ${region}`,
    region,
    async connect(signal) {
      const session = await sessionFor(login, settings, signal);
      return quietly(() => new EKSClient(sdkConfig(settings, endpoint, session, signal)));
    },
  };
}

export async function clusterNamed(client: EKSClient, name: string): Promise<Cluster | undefined> {
  try {
    const { cluster } = await client.send(new DescribeClusterCommand({ name }));
    if (!cluster) throw new Error('the reply names no cluster');
    return cluster;
  } catch (error) {
    if (error instanceof Error && error.name === 'ResourceNotFoundException') return undefined;
    throw callFailed(error, `describe the EKS cluster "${name}"`, 'Allow eks:DescribeCluster');
  }
}

export async function allPages(
  page: (
    nextToken: string | undefined,
  ) => Promise<[items: string[] | undefined, nextToken: string | undefined]>,
): Promise<string[]> {
  const all: string[] = [];
  let nextToken: string | undefined;
  do {
    const [items = [], next] = await page(nextToken);
    all.push(...items);
    nextToken = next === nextToken ? undefined : next;
  } while (nextToken);
  return all;
}
