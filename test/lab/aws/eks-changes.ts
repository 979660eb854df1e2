// The calls that create, upgrade, tag and delete a cluster. Each change shows as under way once, and is then done.
import { randomUUID } from 'node:crypto';
import type { EksCluster, Params } from './eks.ts';
import { AwsError } from './error.ts';

export interface Update {
  readonly id: string;
  readonly version: string;
  status: 'InProgress' | 'Successful';
}

/** The clusters whose creation or deletion the API began, as opposed to a status that a test has set. */
const changing = new WeakSet<EksCluster>();

const invalid = (message: string) => new AwsError(400, 'InvalidParameterException', message);
const inUse = (message: string) => new AwsError(409, 'ResourceInUseException', message);

/** Takes the first cluster of that name that awaits creation, so a replacement gets another host and CA. */
export function create(own: EksCluster[], input, caller: string): EksCluster {
  const { name, roleArn, resourcesVpcConfig, kubernetesNetworkConfig, accessConfig = {} } = input;
  if (!/^arn:[\w-]+:iam::\d{12}:role\//.test(roleArn ?? '')) throw invalid('roleArn is not a role');
  if (!(resourcesVpcConfig?.subnetIds?.length >= 2))
    throw invalid('Subnets specified must be in at least two different AZs');
  const named = own.filter((each) => each.name === name && !each.isDeleted);
  if (named.some(({ awaitsCreation }) => !awaitsCreation))
    throw inUse(`Cluster already exists with name: ${name}`);
  const [cluster] = named;
  if (!cluster) throw inUse(`The lab awaits no cluster ${name}`);
  changing.add(cluster);
  if (accessConfig.bootstrapClusterCreatorAdminPermissions === false) {
    cluster.accessEntries = cluster.accessEntries.filter((arn) => arn !== caller);
    cluster.server?.setRights(caller, 'none', 0);
  }
  return Object.assign(cluster, {
    awaitsCreation: false,
    status: 'CREATING',
    version: input.version ?? cluster.version,
    tags: input.tags ?? {},
    authenticationMode: accessConfig.authenticationMode ?? cluster.authenticationMode,
    settings: { roleArn, resourcesVpcConfig, kubernetesNetworkConfig },
  });
}

/** Ends a creation or a deletion that DescribeCluster has just shown. */
export function advance(cluster: EksCluster): void {
  if (!changing.delete(cluster)) return;
  if (cluster.status === 'CREATING') cluster.status = 'ACTIVE';
  if (cluster.status === 'DELETING') cluster.isDeleted = true;
}

/** The answer's body, or undefined where that is the cluster's description. */
export function answerChange(
  action: string,
  cluster: EksCluster,
  params: Params,
  input,
  query: URLSearchParams,
) {
  if (action === 'DescribeUpdate') return describeUpdate(cluster, params.updateId);
  if (action === 'TagResource') Object.assign(cluster.tags, input.tags);
  if (action === 'UntagResource') for (const key of query.getAll('tagKeys')) delete cluster.tags[key];
  if (action.endsWith('Resource')) return action === 'ListTagsForResource' ? { tags: cluster.tags } : {};
  if (['CREATING', 'UPDATING'].includes(cluster.status))
    throw inUse(`Cluster ${cluster.name} has a change in progress`);
  if (action === 'UpdateClusterVersion') return upgrade(cluster, input.version);
  cluster.status = 'DELETING';
  changing.add(cluster);
  cluster.server?.stop();
  return undefined;
}

function upgrade(cluster: EksCluster, version: string) {
  if (version !== cluster.version.replace(/\d+$/, (minor) => String(Number(minor) + 1)))
    throw invalid(`Unsupported Kubernetes minor version update from ${cluster.version} to ${version}`);
  const update: Update = { id: randomUUID(), version, status: 'InProgress' };
  cluster.updates.push(update);
  cluster.status = 'UPDATING';
  return shown(update);
}

function describeUpdate(cluster: EksCluster, id: string | undefined) {
  const update = cluster.updates.find((each) => each.id === id);
  if (!update) throw new AwsError(404, 'ResourceNotFoundException', `No update found for ID: ${id}`);
  const body = shown(update);
  if (update.status === 'InProgress') Object.assign(cluster, { status: 'ACTIVE', version: update.version });
  update.status = 'Successful';
  return body;
}

function shown({ id, status, version }: Update) {
  return { update: { id, status, type: 'VersionUpdate', params: [{ type: 'Version', value: version }] } };
}
