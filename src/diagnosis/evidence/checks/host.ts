import { existsSync } from 'node:fs';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { connectionOf } from '../../../live/providers/connection.ts';
import { type Configuration, callersOf } from '../../../terraform/config/index.ts';
import { addressOf, isResource, type ResourceOrigin, upstreamOf } from '../../../terraform/config/trace.ts';
import type { ResourceChange } from '../../../terraform/plan/json.ts';
import { isReplacement, whyReplaced } from '../../../terraform/plan/replacement.ts';
import type { TerraformQuery } from '../../../terraform/query/index.ts';
import { withoutKeys } from '../../../terraform/state/index.ts';
import { grantKindOf } from '../../history.ts';
import { hostOrigins } from '../cloud-target.ts';
import { resourcesOf } from '../owners.ts';
import type { Inspection } from '../provider.ts';
import type { Evidence } from '../types.ts';

/** What a plan would do to the sources of a block's host: create or replace its cluster, or put off a read. */
export async function pendingChangesOf(
  block: KubernetesBlock,
  query: TerraformQuery,
): Promise<Pick<Evidence, 'upcoming' | 'deferred'>> {
  const { configuration } = query.context;
  const host = block.dialect && connectionOf(block, block.dialect).get('host');
  const direct = hostOrigins(block, configuration);
  const upstream = upstreamOf(host ? [host] : [], block.module, configuration).filter(isResource);
  const waits = ({ block: source, module }: ResourceOrigin) =>
    [source, ...callersOf(module, configuration).map(({ call }) => call)].some(({ body }) =>
      body.names.includes('depends_on'),
    );
  if (!upstream.some((origin) => origin.mode === 'resource' || waits(origin))) return {};

  const sources = direct.filter(({ mode }) => mode !== 'ephemeral').map(addressOf);
  const { changes = [] } = (sources.length > 0 && (await query.preview(sources))) || {};
  const pending = changes.filter(({ change }) => !change.actions.includes('no-op'));
  const isSource = ({ address }: ResourceChange) => sources.includes(withoutKeys(address));
  const isRead = ({ change }: ResourceChange) => change.actions.includes('read');
  const read = pending.find((each) => isSource(each) && isRead(each));
  // A plan for the sources holds only what they depend on, so a cluster in it is the one that a deferred read waits for.
  const isCluster = ({ address }: ResourceChange) => read !== undefined && grantKindOf(address) === 'cluster';
  const built = pending.find(
    (each) => (isSource(each) || isCluster(each)) && each.change.actions.includes('create'),
  );
  const awaited = pending.filter((each) => !isRead(each)).map(({ address }) => address);
  return {
    upcoming: built && {
      address: built.address,
      action: isReplacement(built) ? 'replaced' : 'created',
      reason: whyReplaced(built),
    },
    deferred: read && { address: read.address, awaited },
  };
}

/** What a provider lacks that no cluster could supply. Undefined for one that has a host, or no resource. */
export function lackOf(
  { block, access, isBroken, kubeconfigs }: Inspection,
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): Evidence['lack'] {
  if (access || !isBroken || !kubeconfigs || !block.dialect) return undefined;
  if (resourcesOf(block, blocks, configuration).length === 0) return undefined;
  const { get } = connectionOf(block, block.dialect);
  // A host or a file that a resource supplies is only missing for now.
  const places = ['host', 'config_path', 'config_paths'].flatMap((name) => get(name) ?? []);
  if (upstreamOf(places, block.module, configuration).some(({ mode }) => mode !== 'variable'))
    return undefined;
  if (block.isImplicit) return { kind: 'block' };
  if (get('host')) return { kind: 'host' };
  if (kubeconfigs.length === 0) return { kind: 'settings', hasContext: get('config_context') !== undefined };
  return { kind: kubeconfigs.some(existsSync) ? 'context' : 'file', paths: kubeconfigs };
}
