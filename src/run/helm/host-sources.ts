import type { KubernetesBlock } from '../../live/blocks.ts';
import { connectionOf } from '../../live/connection.ts';
import type { Configuration } from '../../terraform/configuration.ts';
import { withoutKeys } from '../../terraform/state.ts';
import { addressOf, isResource, type ResourceOrigin, upstreamOf } from '../../terraform/trace.ts';
import { dataSourcesOf } from '../evidence.ts';
import { hostOrigins } from '../inquiry/cloud-target.ts';
import type { Fault } from './answers.ts';
import { unconfigured } from './look-up.ts';
import type { Action, PlannedActions } from './planned-actions.ts';

/** The managed resources that stand for a block's cluster: its host's own source, or a cluster behind that. */
export function clusterResources(block: KubernetesBlock, configuration: Configuration): ResourceOrigin[] {
  const connection = block.dialect && connectionOf(block, block.dialect);
  const places = ['host', 'config_path'].flatMap((name) => connection?.get(name) ?? []);
  const behind = upstreamOf(places, block.module, configuration).filter(isResource).filter(isCluster);
  const all = [...hostOrigins(block, configuration), ...behind].filter(({ mode }) => mode === 'resource');
  return [...new Map(all.map((origin) => [addressOf(origin), origin])).values()];
}

/** Any cloud's, and `kind_cluster` too. */
export function isCluster({ type }: Pick<ResourceOrigin, 'type'>): boolean {
  return type.endsWith('_cluster');
}

/** Whether the plan makes the block's cluster anew, so that its releases are rightly installed again. */
export function makesNewCluster(
  block: KubernetesBlock,
  configuration: Configuration,
  plan: PlannedActions,
): boolean {
  const [replaced, created] = [resourcesWith(plan, 'replace'), resourcesWith(plan, 'create')];
  return clusterResources(block, configuration).some(
    (origin) =>
      replaced.includes(addressOf(origin)) || (isCluster(origin) && created.includes(addressOf(origin))),
  );
}

/** Set when the plan shows that the provider's arguments were not known while it refreshed. */
export function unknownAtPlan(
  block: KubernetesBlock,
  configuration: Configuration,
  plan: PlannedActions,
): Fault | undefined {
  const [deferred, changed] = [
    resourcesWith(plan, 'read'),
    resourcesWith(plan, 'create', 'update', 'replace'),
  ];
  const source = dataSourcesOf([block], configuration).find((address) => deferred.includes(address));
  if (source)
    return unconfigured(`${source} is not read until apply. Apply what that waits for first, with -target`);
  const resource = hostOrigins(block, configuration)
    .map(addressOf)
    .find((address) => changed.includes(address));
  return resource === undefined
    ? undefined
    : unconfigured(`its host is not known until ${resource} is applied. Apply that first, with -target`);
}

function resourcesWith(plan: PlannedActions, ...actions: readonly Action[]): string[] {
  return plan.addresses(...actions).map(withoutKeys);
}
