import { clusterUrl } from '../../base/http/url.ts';
import { isRecord } from '../../base/json.ts';
import type { Cloud, ClusterRef } from '../../clouds/cloud.ts';
import type { Target } from '../../live/broker/minter.ts';
import { constantIdentity, copyIdentity } from '../../live/override/identity-args.ts';
import { tokenOrigins } from '../../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { clusterCloudOf, fallbackIdentities, tokenSourceOf } from '../../live/providers/token-source.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import {
  addressOf,
  isResource,
  originsOf,
  type ProviderOrigin,
  providerOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { object } from '../../terraform/hcl/build.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { withoutKeys } from '../../terraform/state/index.ts';
import type { ClusterLogin } from './credential.ts';

/** Where to ask about a block's cluster, and as whom. */
export interface CloudTarget extends Target {
  /** Set when the identity is that of a cloud provider in the configuration. */
  readonly isProvider: boolean;
  /** The cluster's ARN or ID, where state has it. */
  readonly recordedId?: string | undefined;
}

/** Prefers the identity of the cloud provider that reads or manages the cluster, then of the one that mints. */
export async function cloudTargetOf(
  block: KubernetesBlock,
  login: ClusterLogin,
  query: TerraformQuery,
): Promise<CloudTarget | undefined> {
  const { configuration, env } = query.context;
  const host = login.access?.host;
  const [origin, ...others] = hostOrigins(block, configuration).filter(clusterCloudOf);
  const described = others.length === 0 ? origin : undefined;
  const source = tokenOrigins(block, configuration).filter(isResource).find(tokenSourceOf);
  const cloud =
    (described && clusterCloudOf(described)) ??
    login.target?.cloud ??
    (source && tokenSourceOf(source)?.cloud);
  if (!cloud) return undefined;
  const minted = login.target && { ...login.target, isProvider: false };
  if (!described && login.credential === 'fresh') return minted;

  const resource = described ?? source;
  const provider = resource
    ? providerOf(resource.block, resource.module, configuration)
    : fallbackIdentities(configuration, [cloud]).find(({ role }) => role === 'default')?.provider;
  const record = described && (await recordOf(described, host, query));
  const [values, name] = await Promise.all([
    provider && argumentsOf(provider, cloud, query),
    resource && !record ? nameOf(resource, query) : undefined,
  ]);
  if (!values) return minted;
  const cluster = { ...login.target?.cluster, host, ...(name && { name }), ...record?.cluster };
  const [, subscription] = /^\/subscriptions\/([^/]+)/.exec(record?.id ?? '') ?? [];
  const place = subscription && { subscription_id: subscription };
  const identity = { arguments: { ...values, ...place }, env, cwd: query.context.folder };
  return { cloud, identity, cluster, isProvider: true, recordedId: record?.id };
}

/** The resources and data sources that a block's host comes from. */
export function hostOrigins(block: KubernetesBlock, configuration: Configuration): ResourceOrigin[] {
  const host = block.dialect && connectionOf(block, block.dialect).get('host');
  return host ? originsOf([host], block.module, configuration).filter(isResource) : [];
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

async function nameOf({ block, module }: ResourceOrigin, query: TerraformQuery): Promise<string | undefined> {
  const written = block.body.attribute('name');
  return nonEmptyString(written && (await query.value(written.text, { module }))?.value);
}

async function recordOf(origin: ResourceOrigin, host: string | undefined, query: TerraformQuery) {
  const hostname = (host && clusterUrl(host)?.hostname) ?? '';
  const instances = ((await query.state()) ?? []).filter(
    ({ address }) => withoutKeys(address) === addressOf(origin),
  );
  const [instance, ...others] = instances.filter(({ attributes }) =>
    JSON.stringify(attributes ?? '').includes(hostname),
  );
  if (others.length > 0 || !isRecord(instance?.attributes)) return undefined;
  const { id, arn, name, resource_group_name: group } = instance.attributes;
  const region = nonEmptyString(arn)?.split(':')[3];
  // A GKE cluster's ID holds its project and location.
  const cluster: ClusterRef = {
    name: nonEmptyString(id)?.startsWith('projects/') ? nonEmptyString(id) : nonEmptyString(name),
    location: nonEmptyString(group) ?? region,
  };
  return { cluster, id: nonEmptyString(arn) ?? nonEmptyString(id) };
}

function nonEmptyString(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}
