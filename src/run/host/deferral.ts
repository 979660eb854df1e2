// Works out, from a preview of the plan, what a block's host waits for.
import type { Protection } from '../../live/protection/decide.ts';
import { clusterCloudOf, tokenSourceOf } from '../../live/providers/token-source.ts';
import { addressOf, providerOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import type { ResourceChange } from '../../terraform/plan/json.ts';
import { isReplacement } from '../../terraform/plan/replacement.ts';
import type { StateObject } from '../../terraform/state/index.ts';
import { instancesOf, managersOf, SERVER_ARGUMENTS, textIn } from './clusters.ts';
import { type DeferredCluster, whyAnotherCluster } from './same-cluster.ts';
import { type Argument, awaitedBy, connectionArguments, type Planned } from './unknown-arguments.ts';

export interface UnknownArgument extends Argument {
  readonly awaited: readonly ResourceOrigin[];
}

/** A block whose host waits for a cluster that the plan keeps. */
export interface Deferral {
  readonly protection: Protection;
  readonly unknown: readonly UnknownArgument[];
  readonly clusters: readonly DeferredCluster[];
  /** The managed resources that are those clusters. */
  readonly managers: readonly string[];
  /** Why the configuration may mean another cluster than the state's, or another credential. */
  readonly doubt: string | undefined;
}

/** Undefined when the block has its host, or when its cluster is to be created or replaced. A destroy replaces none. */
export function deferralOf(
  protection: Protection,
  planned: Planned,
  state: readonly StateObject[],
  isDestroy = false,
): Deferral | undefined {
  const { block } = protection;
  const unknown = connectionArguments(block)
    .map((argument) => ({ ...argument, awaited: awaitedBy([argument.expression], block.module, planned) }))
    .filter(({ awaited }) => awaited.length > 0);
  if (!unknown.some(({ name, awaited }) => SERVER_ARGUMENTS.includes(name) && awaited.some(clusterCloudOf)))
    return undefined;

  const origins = new Map(unknown.flatMap(({ awaited }) => awaited).map((each) => [addressOf(each), each]));
  const pending = [...origins.values()].flatMap((origin) => {
    const cloud = clusterCloudOf(origin);
    const changes = instancesOf(origin, planned.changes).filter(
      ({ change }) => change.actions.join() !== 'no-op',
    );
    return cloud
      ? changes.map((each) => ({ origin, cloud, planned: each, stored: storedFor(each, state) }))
      : [];
  });
  const clusters = pending.flatMap(({ stored, ...rest }) => (stored ? { ...rest, stored } : []));
  const unrecorded = pending.filter(({ stored }) => !stored).map((each) => each.planned);
  const managers = clusters.flatMap(({ stored }) => managersOf(stored, state)).map(({ address }) => address);
  const makesTheCluster = (made: ResourceChange) =>
    managers.includes(made.previous_address ?? made.address) ||
    unrecorded.some(
      ({ type, change }) =>
        type === made.type && textIn(change.after, 'name') === textIn(made.change.after, 'name'),
    );
  const isBuilt = (each: ResourceChange) =>
    each.change.actions.includes('create') && !(isDestroy && isReplacement(each));
  if (planned.changes.some((each) => isBuilt(each) && makesTheCluster(each))) return undefined;

  const doubts = [
    ...unrecorded.map(({ address }) => `the state has no record of ${address}`),
    ...unknown.map(otherWait),
    ...clusters.map((cluster) => whyAccountIsUnknown(cluster, planned) ?? whyAnotherCluster(cluster)),
  ];
  return { protection, unknown, clusters, managers, doubt: doubts.find(Boolean) };
}

/** Whether it is a cloud's token, which tfauth can mint anew. The stored one has long expired. */
export function isMintable({ name, awaited }: UnknownArgument): boolean {
  return name === 'token' && awaited.some(tokenSourceOf);
}

/** An apply that fails before a deferred read leaves that data source out of the state, but not its cluster. */
function storedFor(
  { address, previous_address: previous, type, change }: ResourceChange,
  state: readonly StateObject[],
) {
  const name = textIn(change.after, 'name');
  const named = state.filter(
    (each) => each.mode === 'managed' && each.type === type && textIn(each.attributes, 'name') === name,
  );
  return (
    state.find((each) => each.address === (previous ?? address)) ??
    (named.length === 1 ? named[0] : undefined)
  );
}

function otherWait({ name, awaited }: UnknownArgument): string | undefined {
  const other = awaited.find(
    (origin) => !clusterCloudOf(origin) && !(name === 'token' && tokenSourceOf(origin)),
  );
  return other && `its ${name} also waits for ${addressOf(other)}`;
}

function whyAccountIsUnknown({ origin, cloud, planned: { address } }: DeferredCluster, planned: Planned) {
  const { block, module } = providerOf(origin.block, origin.module, planned.configuration);
  const body = block && {
    ...block.body,
    names: block.body.names.filter((name) => name in cloud.identityArguments),
  };
  const [other] = body ? awaitedBy(expressionsIn(body), module, planned) : [];
  return other && `the account of ${address} waits for ${addressOf(other)}`;
}
