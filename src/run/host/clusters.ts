// Finds the clusters behind a provider block, in the configuration and in the state.
import { isRecord } from '../../base/json.ts';
import { nonEmptyString } from '../../diagnosis/evidence/cluster-record.ts';
import { blockOf } from '../../diagnosis/evidence/owners.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { clusterCloudOf } from '../../live/providers/token-source.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { addressOf, isResource, originsOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { type StateObject, withoutKeys } from '../../terraform/state/index.ts';
import { CLUSTER_TYPES } from './needs-guard.ts';

/** The arguments that say which server a block talks to. */
export const SERVER_ARGUMENTS = ['host', 'cluster_ca_certificate'];

/** The data sources and resources of a cloud's cluster that these arguments of a block come from. */
export function clusterOrigins(
  block: KubernetesBlock,
  configuration: Configuration,
  names = SERVER_ARGUMENTS,
): ResourceOrigin[] {
  const connection = block.dialect && connectionOf(block, block.dialect);
  const expressions = names.flatMap((name) => connection?.get(name) ?? []);
  return originsOf(expressions, block.module, configuration).filter(isResource).filter(clusterCloudOf);
}

export function typeOf(address: string): string {
  return withoutKeys(address).split('.').at(-2) ?? '';
}

export function isClusterAddress(address: string): boolean {
  return CLUSTER_TYPES.includes(typeOf(address));
}

export function instancesOf<Item extends { readonly address: string }>(
  origin: ResourceOrigin,
  items: readonly Item[],
): Item[] {
  return items.filter(({ address }) => withoutKeys(address) === addressOf(origin));
}

/** An attribute's text, or undefined when it is absent or empty. */
export function textIn(attributes: unknown, name: string): string | undefined {
  return isRecord(attributes) ? nonEmptyString(attributes[name]) : undefined;
}

/** The managed resources that are the same cluster as this one. Azure spells an ID in several ways. */
export function managersOf(cluster: StateObject, state: readonly StateObject[]): StateObject[] {
  const idOf = ({ attributes }: StateObject) =>
    textIn(attributes, 'arn') ?? textIn(attributes, 'id')?.toLowerCase().replace('/zones/', '/locations/');
  return state.filter(
    (each) => each.mode === 'managed' && each.type === cluster.type && idOf(each) === idOf(cluster),
  );
}

export function hasObjects(
  block: KubernetesBlock,
  state: readonly StateObject[],
  configuration: Configuration,
): boolean {
  return state.some(({ mode, provider }) => mode === 'managed' && blockOf(provider, [block], configuration));
}
