// The repair that forgets the objects of a cluster that is gone.
import { TfauthError } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import { plural } from '../../base/text.ts';
import { type Step, terraform } from '../../diagnosis/advice/commands.ts';
import { isGone } from '../../diagnosis/evidence/absence.ts';
import { describesCluster, isMadeIn, whyHostMayVary } from '../../diagnosis/evidence/checks/whereabouts.ts';
import { examine } from '../../diagnosis/evidence/collect.ts';
import { blockOf, sourcesOfBlocks } from '../../diagnosis/evidence/owners.ts';
import type { Inspection } from '../../diagnosis/evidence/provider.ts';
import type { Evidence } from '../../diagnosis/evidence/types.ts';
import type { Fact } from '../../diagnosis/findings.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import { isInRepeatedModule } from '../../live/providers/auth-sources.ts';
import { isRepeated } from '../../terraform/query/root-scope.ts';
import type { StateObject } from '../../terraform/state/index.ts';
import type { Repair, RepairContext, Survey } from './repair.ts';

export interface Examined {
  readonly inspection: Inspection;
  readonly evidence: Evidence;
}

/** A block whose cluster is gone, and those of its objects that were in it. */
interface Proven extends Examined {
  readonly lost: readonly StateObject[];
}

/** The other Kubernetes providers also manage things outside the cluster, as flux does in Git. */
const ONLY_IN_CLUSTER = ['kubernetes', 'helm', 'kubectl', 'kustomization'];
const GIVEN_HOST =
  "is given from outside. The state has these objects' token, for a cluster of this name, and does not show its account, so check that this one is right";

export function surveyGoneClusters(examined: readonly Examined[], context: RepairContext): Survey {
  const leftAlone: string[] = [];
  const proven: Proven[] = [];
  for (const each of examined) {
    const objects = objectsOf(each.inspection, context);
    if (!isGone(each.evidence) || objects.length === 0) continue;
    const why = whyNotProven(each, context);
    if (why) {
      leftAlone.push(`the objects of ${each.evidence.provider}: ${why}`);
      continue;
    }
    const lost = madeIn(each, examined, context);
    const [first, ...rest] = objects.filter((object) => !lost.includes(object));
    const what = `${first?.address}${rest.length > 0 ? ` and ${rest.length} more` : ''}`;
    if (first)
      leftAlone.push(`${what}: the state does not show that it was made in the cluster that is gone`);
    if (lost.length > 0) proven.push({ ...each, lost });
  }
  const clusters = groupBy(proven, ({ evidence: { cloudInfo } }) => `${cloudInfo?.place} ${cloudInfo?.name}`);
  return { leftAlone, repairs: [...clusters.values()].map((group) => forget(group, context)) };
}

function whyNotProven({ inspection, evidence }: Examined, context: RepairContext): string | undefined {
  const { block } = inspection;
  const { cloudInfo } = evidence;
  if (!isProven(evidence))
    return `${cloudInfo?.cloud.toUpperCase()} has no such cluster${cloudInfo?.place ? ` in ${cloudInfo.place}` : ''}, but the state does not show that it was there`;
  if (!ONLY_IN_CLUSTER.includes(block.type)) return 'not all that this provider manages is in the cluster';
  if (isRepeated(block.provider) || isInRepeatedModule(block, context.query.context.configuration))
    return 'the block has several instances, which may have different clusters';
  return whyHostMayVary(block, context.query.context.configuration);
}

function madeIn(
  { inspection, evidence: { cloudInfo, host } }: Examined,
  all: readonly Examined[],
  context: RepairContext,
): StateObject[] {
  const otherHosts = all
    .filter((other) => other.inspection.block.type === inspection.block.type)
    .flatMap(({ evidence }) => evidence.host ?? [])
    .filter((other) => !isSameHost(other, host));
  return objectsOf(inspection, context).filter(
    (object) => cloudInfo && isMadeIn(object, cloudInfo, context.objects, otherHosts),
  );
}

/** A host name that no longer resolves is enough for a diagnosis, but a repair needs the cloud's own word. */
function isProven(evidence: Evidence): boolean {
  return isGone(evidence) && Boolean(evidence.cloudInfo?.isRecordedPlace || evidence.cloudInfo?.isOnlyPlace);
}

function forget(group: readonly [Proven, ...Proven[]], context: RepairContext): Repair {
  const [{ inspection, evidence }] = group;
  const { cloudInfo, host } = evidence;
  const objects = group.flatMap(({ lost }) => lost);
  const isHostGiven = group.some((each) => !each.evidence.cloudInfo?.recordAddresses?.length);
  const addresses = [...new Set(objects.map(({ address }) => address))];
  const facts: Fact[] = [
    ['cloud', `${cloudInfo?.cloud.toUpperCase()} has no cluster ${cloudInfo?.name} in ${cloudInfo?.place}`],
    [
      'state',
      cloudInfo?.isRecordedPlace
        ? 'records that the cluster was there'
        : 'no longer has the cluster, which this configuration manages. It names no other account or region, and perhaps none at all, so check that this one is right',
    ],
    ...(host ? [['endpoint', `${host} does not answer`] as const] : []),
    ...(isHostGiven ? [['host', GIVEN_HOST] as const] : []),
    ...addresses.map((address): Fact => ['forget', address]),
  ];
  return {
    kind: 'forget',
    title: `Forget the ${plural(addresses.length, 'object')} of a cluster that is gone`,
    facts,
    addresses,
    emptied: group
      .filter((each) => objectsOf(each.inspection, context).every((object) => objects.includes(object)))
      .map((each) => each.inspection.block),
    async make(state) {
      if (!isProven((await examine(inspection, ['cluster-unreachable'], context)).evidence))
        throw new TfauthError('the cloud no longer says that the cluster is gone');
      await state.forget(addresses);
      return stillRead(group, context);
    },
  };
}

function stillRead(group: readonly Examined[], { query, adviceValues }: RepairContext): Step[] {
  const blocks = group.map(({ inspection }) => inspection.block);
  const [source] = sourcesOfBlocks(blocks, query.context.configuration, ['data']).filter(describesCluster);
  if (!source) return [];
  const destroy = ['destroy', ...(adviceValues.variableOptions ?? []), '-refresh=false'];
  const text = `${source} still reads the cluster, which can fail a plan. To destroy the rest as it is${adviceValues.hasVariablesOnLine ? ', adding your -var options' : ''}:`;
  return [{ text, commands: [terraform(adviceValues, ...destroy)] }];
}

/** The state names the provider that made each object, whatever the configuration says now. */
function objectsOf({ block }: Inspection, { objects, protections, query }: RepairContext): StateObject[] {
  const blocks = protections.map((protection) => protection.block);
  return objects.filter(
    ({ mode, provider }) =>
      mode === 'managed' && blockOf(provider, blocks, query.context.configuration) === block,
  );
}
