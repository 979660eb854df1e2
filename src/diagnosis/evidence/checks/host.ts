import { existsSync } from 'node:fs';
import { isRecord } from '../../../base/json.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { connectionOf } from '../../../live/providers/connection.ts';
import { type Configuration, callersOf } from '../../../terraform/config/index.ts';
import { addressOf, isResource, type ResourceOrigin, upstreamOf } from '../../../terraform/config/trace.ts';
import type { ResourceChange } from '../../../terraform/plan/json.ts';
import { isReplacement, whyReplaced } from '../../../terraform/plan/replacement.ts';
import type { TerraformQuery } from '../../../terraform/query/index.ts';
import { type StateObject, withoutKeys } from '../../../terraform/state/index.ts';
import { hostOrigins } from '../cloud-target.ts';
import { nonEmptyString, recordAmong } from '../cluster-record.ts';
import { resourcesOf } from '../owners.ts';
import type { Inspection } from '../provider.ts';
import type { Evidence } from '../types.ts';

/** What a plan would do to the sources of a block's host: create or replace its cluster, or put off a read. */
export async function pendingChangesOf(
  block: KubernetesBlock,
  knownHost: string | undefined,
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
  const state = (await query.state()) ?? [];
  const source = ownSource(
    changes.filter(({ address }) => sources.includes(withoutKeys(address))),
    state,
    knownHost,
  );
  const read = source && isRead(source) ? source : undefined;
  const origin = read && direct.find((each) => addressOf(each) === withoutKeys(read.address));
  const built = read ? origin && clusterBehind(read, origin, changes, configuration) : source;
  const awaited = changes.filter((each) => isPending(each) && !isRead(each)).map(({ address }) => address);
  return {
    upcoming:
      built && isBuilt(built)
        ? {
            address: built.address,
            action: isReplacement(built) ? 'replaced' : 'created',
            reason: whyReplaced(built),
            isInState: state.some(({ address }) => address === built.address),
          }
        : undefined,
    deferred: read && { address: read.address, awaited },
  };
}

const isPending = ({ change }: ResourceChange) => !change.actions.includes('no-op');
const isRead = ({ change }: ResourceChange) => change.actions.includes('read');
const isBuilt = ({ change }: ResourceChange) => change.actions.includes('create');

/** The change that hides this block's host, where the sources have an instance for each of several clusters. */
function ownSource(
  changes: readonly ResourceChange[],
  state: readonly StateObject[],
  host: string | undefined,
) {
  const hiding = changes.filter((each) => isRead(each) || isBuilt(each));
  const atHost = state.filter((object) => host !== undefined && recordAmong([object], host));
  const isAtHost = ({ address }: ResourceChange) => atHost.some((object) => object.address === address);
  const isAnothers = (change: ResourceChange) =>
    changes.some((other) => isAtHost(other) && other.type === change.type) && !isAtHost(change);
  const [first, ...others] = hiding.filter((change) => !isAnothers(change));
  return others.some(({ mode, type }) => mode === first?.mode && type === first.type) ? undefined : first;
}

/** The cluster that a deferred read is of. A `depends_on` may make it wait for other clusters too. */
function clusterBehind(
  read: ResourceChange,
  { block, module }: ResourceOrigin,
  changes: readonly ResourceChange[],
  configuration: Configuration,
): ResourceChange | undefined {
  const nameIn = (values: unknown) => (isRecord(values) ? nonEmptyString(values.name) : undefined);
  const name = nameIn(read.change.after);
  const written = block.body.attribute('name');
  const naming = upstreamOf(written ? [written] : [], module, configuration)
    .filter(isResource)
    .map(addressOf);
  const clusters = changes.filter(({ mode, type }) => mode === 'managed' && type === read.type);
  // A name that is not known yet comes from the cluster, or from what the cluster's own comes from.
  const byOrigin = clusters.filter(({ address }) => naming.includes(withoutKeys(address)));
  const [first, ...others] = name
    ? clusters.filter(({ change }) => [change.before, change.after].map(nameIn).includes(name))
    : byOrigin.length > 0
      ? byOrigin.filter(isBuilt)
      : clusters.filter(({ change }) => nameIn(change.after) === undefined);
  return others.length === 0 ? first : undefined;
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
