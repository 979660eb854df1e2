import { isRecord } from '../../base/json.ts';
import type { Cloud, ClusterRef, Identity } from '../../clouds/cloud.ts';
import type { Target } from '../../live/broker/minter.ts';
import { constantIdentity, copyIdentity } from '../../live/override/identity-args.ts';
import { tokenOrigins } from '../../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { clusterCloudOf, fallbackIdentities, tokenSourceOf } from '../../live/providers/token-source.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import {
  addressOf,
  definitionOf,
  isResource,
  type Origin,
  originsOf,
  type ProviderOrigin,
  providerOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { object } from '../../terraform/hcl/build.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { type StateObject, withoutKeys } from '../../terraform/state/index.ts';
import { isWanted } from './checks/unrecorded.ts';
import { hasNamesake, nonEmptyString, recordAmong } from './cluster-record.ts';
import type { ClusterLogin } from './credential.ts';
import { resourceAt } from './owners.ts';

const NAMING_ARGUMENTS = ['name', 'resource_group_name', 'project', 'region'];

/** Where to ask about a block's cluster, and as whom. */
export interface CloudTarget extends Target {
  /** Set when the identity is that of a cloud provider in the configuration. */
  readonly isProvider: boolean;
  /** The cluster's ARN or ID, where state has it. */
  readonly recordedId?: string | undefined;
  /** The data source and the resource that describe the cluster, without keys. */
  readonly recordAddresses?: readonly string[] | undefined;
  readonly hasNamesake?: boolean | undefined;
  /** The host can come only from a cluster that the configuration asks for, and state has no instance of that. */
  readonly isUnbuilt?: boolean | undefined;
}

/** Prefers the identity of the cloud provider that reads or manages the cluster, then of the one that mints. */
export async function cloudTargetOf(
  block: KubernetesBlock,
  login: ClusterLogin,
  query: TerraformQuery,
  otherStates: readonly StateObject[] = [],
): Promise<CloudTarget | undefined> {
  const { configuration, env, folder } = query.context;
  const host = login.access?.host;
  const [origin, ...others] = hostOrigins(block, configuration).filter(clusterCloudOf);
  const described = others.length === 0 ? origin : undefined;
  const source = tokenOrigins(block, configuration).filter(isResource).find(tokenSourceOf);
  const cloud =
    (described && clusterCloudOf(described)) ??
    login.target?.cloud ??
    (source && tokenSourceOf(source)?.cloud);
  if (!cloud) return undefined;

  const managed = described && (await managedAs(described, query));
  const recordAddresses = [
    ...new Set([described, managed].flatMap((each) => (each ? [addressOf(each)] : []))),
  ];
  const state = await query.state();
  const own = (state ?? []).filter(({ address }) => recordAddresses.includes(withoutKeys(address)));
  // A host that comes from a variable may be that of a cluster anywhere in the stack.
  const candidates = described ? own : host ? [...(state ?? []), ...otherStates] : [];
  const found = recordAmong(candidates, host);
  const record = found?.cloud === cloud ? found : undefined;
  const [, subscription] = /^\/subscriptions\/([^/]+)/.exec(record?.id ?? '') ?? [];
  const targetFor = (identity: Identity, cluster: ClusterRef, isProvider: boolean): CloudTarget => ({
    cloud,
    identity: {
      ...identity,
      arguments: { ...identity.arguments, ...(subscription && { subscription_id: subscription }) },
    },
    cluster: { ...login.target?.cluster, ...cluster, ...record?.cluster },
    isProvider,
    recordedId: record?.id,
    recordAddresses,
    hasNamesake: record && hasNamesake(record, candidates),
  });
  const minted = login.target?.cloud === cloud ? targetFor(login.target.identity, {}, false) : undefined;
  if (!described && login.credential === 'fresh') return minted;

  const resource = described ?? source;
  const provider = resource
    ? providerOf(resource.block, resource.module, configuration)
    : fallbackIdentities(configuration, [cloud]).find(({ role }) => role === 'default')?.provider;
  const named = record ? undefined : (managed ?? resource);
  const [values, name, group, project, region] = await Promise.all([
    provider && argumentsOf(provider, cloud, query),
    ...NAMING_ARGUMENTS.map((key) => named && argumentOf(named, key, query)),
  ]);
  if (!values) return minted;
  const location = group ?? region;
  const identity = { arguments: { ...values, ...(project && { project }) }, env, cwd: folder };
  // The cloud is asked in the right place only if every argument that says where is known.
  const isPlaced = [name, group, project, region].every(
    (value, at) => value !== undefined || !named?.block.body.names.includes(NAMING_ARGUMENTS[at] ?? ''),
  );
  // An instance that the configuration does not have may be this cluster, before a move.
  const mayBeIt = ({ type, address }: StateObject) =>
    type === managed?.type &&
    (recordAddresses.includes(withoutKeys(address)) || !resourceAt(address, configuration));
  // A host that is known, or that a variable may supply, can be another cluster's.
  const isOnlySource = host === undefined && allHostOrigins(block, configuration).length === 1;
  const isUnrecorded = managed && isPlaced && isOnlySource && state && !state.some(mayBeIt);
  return {
    ...targetFor(identity, { host, ...(name && { name }), ...(location && { location }) }, true),
    isUnbuilt: isUnrecorded && (await isWanted(managed, query)),
  };
}

/** The resources and data sources that a block's host comes from. */
export function hostOrigins(block: KubernetesBlock, configuration: Configuration): ResourceOrigin[] {
  return allHostOrigins(block, configuration).filter(isResource);
}

export function allHostOrigins(block: KubernetesBlock, configuration: Configuration): Origin[] {
  const host = block.dialect && connectionOf(block, block.dialect).get('host');
  const written = host && definitionOf(host, block.module, configuration);
  return written ? originsOf([written.expression], written.module, configuration) : [];
}

/** A cloud provider's identity arguments. Undefined when Terraform cannot evaluate them. */
export async function argumentsOf({ block, module }: ProviderOrigin, cloud: Cloud, query: TerraformQuery) {
  if (!block) return {};
  const constant = constantIdentity(block.body, cloud.identityArguments);
  if (constant) return constant;
  const copy = copyIdentity(block.body, cloud.identityArguments);
  const evaluated = copy && (await query.value(object([...copy.plain, ...copy.secret]), { module }));
  return copy && isRecord(evaluated?.value) ? { ...evaluated.value, ...copy.withheld } : undefined;
}

/** The resource that manages the cluster: the origin itself, or the one whose name a data source reads. */
async function managedAs(origin: ResourceOrigin, query: TerraformQuery): Promise<ResourceOrigin | undefined> {
  if (origin.mode === 'resource') return origin;
  const { body } = origin.block;
  const clustersBehind = (names: readonly string[]) =>
    originsOf(
      names.flatMap((name) => body.attribute(name) ?? []),
      origin.module,
      query.context.configuration,
    )
      .filter(isResource)
      .filter(({ mode, type }) => mode === 'resource' && type === origin.type);
  const [naming, awaited] = [clustersBehind(['name']), clustersBehind(['depends_on'])];
  const candidates = naming.length > 0 ? naming : awaited;
  if (candidates.length === 0) return undefined;
  const [own, ...names] = await Promise.all(
    [origin, ...candidates].map((each) => argumentOf(each, 'name', query)),
  );
  if (own !== undefined) return candidates[names.indexOf(own)];
  // The name is unknown because it is read from a cluster that state lacks.
  return naming.length === 1 && body.attribute('name')?.kind !== 'template' ? naming[0] : undefined;
}

async function argumentOf({ block, module }: ResourceOrigin, name: string, query: TerraformQuery) {
  const written = block.body.attribute(name);
  return nonEmptyString(written && (await query.value(written.text, { module }))?.value);
}
