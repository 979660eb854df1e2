import { ListAccessEntriesCommand } from '@aws-sdk/client-eks';
import type { CloudRequest } from '../cloud.ts';
import { allPages, eksApi } from './api.ts';
import { findCluster } from './clusters.ts';
import { principalOf } from './principal.ts';
import { callFailed } from './sdk.ts';

export interface ClusterAccess {
  readonly clusterName: string;
  readonly region: string;
  /** `API`, `API_AND_CONFIG_MAP` or `CONFIG_MAP`. */
  readonly authenticationMode: string;
  /** The ARN in the principal's access entry, path included. Absent when it has none, as always under `CONFIG_MAP`. */
  readonly entry?: string | undefined;
}

/** How a cluster admits principals, and whether this one has an access entry. Undefined when there is no cluster. */
export async function readAccess(
  request: CloudRequest,
  principalArn: string,
): Promise<ClusterAccess | undefined> {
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
