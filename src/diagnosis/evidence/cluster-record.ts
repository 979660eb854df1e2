import { clusterUrl } from '../../base/http/url.ts';
import { isRecord } from '../../base/json.ts';
import type { Cloud, ClusterRef } from '../../clouds/cloud.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import type { StateObject } from '../../terraform/state/index.ts';

/** What state has of a cluster. */
export interface ClusterRecord {
  readonly cloud: Cloud;
  readonly cluster: ClusterRef;
  /** Its ARN or ID. */
  readonly id: string | undefined;
}

const ENDPOINT_KEY = /(?:^|_)(?:endpoint|fqdn|host)$/;

/** The one cluster among these objects that has the host as an endpoint, or with no host, the only one of all. */
export function recordAmong(
  objects: readonly StateObject[],
  host: string | undefined,
): ClusterRecord | undefined {
  const wanted = host === undefined ? undefined : clusterUrl(host)?.host;
  const isAtHost = ({ attributes }: StateObject) =>
    host === undefined || endpointsIn(attributes).some((endpoint) => clusterUrl(endpoint)?.host === wanted);
  const records = objects.filter(isAtHost).flatMap((object) => recordOf(object) ?? []);
  const [first, ...others] = records;
  return others.every(({ id }) => id !== undefined && id.toLowerCase() === first?.id?.toLowerCase())
    ? first
    : undefined;
}

/** Whether these objects record another cluster of the same name, as in another account. */
export function hasNamesake({ cluster, id }: ClusterRecord, objects: readonly StateObject[]): boolean {
  return objects
    .map(recordOf)
    .some((other) => other && other.cluster.name === cluster.name && other.id !== id);
}

export function nonEmptyString(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function recordOf({ type, attributes }: StateObject): ClusterRecord | undefined {
  const cloud = ALL_CLOUDS.find(({ clusterTypes }) => clusterTypes.includes(type));
  if (!cloud || !isRecord(attributes)) return undefined;
  const [id, arn, name, group] = ['id', 'arn', 'name', 'resource_group_name'].map((key) =>
    nonEmptyString(attributes[key]),
  );
  // A GKE cluster's ID holds its project and location.
  const cluster = { name: id?.startsWith('projects/') ? id : name, location: group ?? arn?.split(':')[3] };
  return { cloud, cluster, id: arn ?? id };
}

function endpointsIn(value: unknown, key = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => endpointsIn(item, key));
  if (isRecord(value)) return Object.entries(value).flatMap(([name, item]) => endpointsIn(item, name));
  return ENDPOINT_KEY.test(key) && nonEmptyString(value) ? [String(value)] : [];
}
