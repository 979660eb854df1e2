// What must hold before a cluster that state no longer records counts as gone.
import { isRecord } from '../../../base/json.ts';
import type { Cloud, CloudName } from '../../../clouds/cloud.ts';
import { presignedUrl } from '../../../clouds/eks/token.ts';
import { callersOf } from '../../../terraform/config/index.ts';
import type { ResourceOrigin } from '../../../terraform/config/trace.ts';
import type { TerraformQuery } from '../../../terraform/query/index.ts';
import type { StateObject } from '../../../terraform/state/index.ts';
import { nonEmptyString } from '../cluster-record.ts';

/** An AWS account and region, a Google project or an Azure subscription. */
export interface Place {
  readonly account: string;
  readonly region?: string | undefined;
}

const REGION = '(?<region>[a-z]+(?:-[a-z]+)+-\\d+)';
const PLACES_IN_STATE: Readonly<Record<CloudName, readonly RegExp[]>> = {
  eks: [
    /arn:aws[\w-]*:[\w-]+:(?<region>[\w-]*):(?<account>\d{12}):/g,
    /"(?:account|owner)_id":"(?<account>\d{12})"/g,
    new RegExp(`"(?:region|availability_zone)":"${REGION}`, 'g'),
    new RegExp(`\\.${REGION}\\.eks\\.amazonaws\\.`, 'g'),
  ],
  gke: [/\bprojects\/(?<account>[a-z][\w:.-]+)/g, /"project":"(?<account>[a-z][\w:.-]+)"/g],
  aks: [/\/subscriptions\/(?<account>[\w-]+)/gi, /"subscription_id":"(?<account>[\w-]+)"/g],
};
/** The attributes with which a node group, an add-on or the like names its cluster, by name or by ID. */
const CLUSTER_REFERENCES = ['cluster_name', 'cluster', 'kubernetes_cluster_id'];
const OF_SERVICE = /^(?:aws_eks|google_container|azurerm_kubernetes)_/;

/** Whether any object in state names another account or region than the one that was asked. */
export function pointsElsewhere(state: readonly StateObject[], cloud: CloudName, place: Place): boolean {
  const text = JSON.stringify(state.map(({ attributes }) => attributes));
  const differs = (found: string | undefined, asked = '') =>
    Boolean(found) && found?.toLowerCase() !== asked.toLowerCase();
  const named = PLACES_IN_STATE[cloud].flatMap((pattern) => [...text.matchAll(pattern)]);
  return (
    named.some(
      ({ groups }) => differs(groups?.account, place.account) || differs(groups?.region, place.region),
    ) ||
    (cloud === 'eks' && signingRegionsIn(text).some((region) => differs(region, place.region)))
  );
}

/** Whether state names a cluster that it has no record of, other than the one that was asked about. */
export function namesAnotherCluster(state: readonly StateObject[], cloud: Cloud, asked: string): boolean {
  const records = state.filter(({ type }) => cloud.clusterTypes.includes(type));
  const known = [asked.toLowerCase(), ...clustersMentionedIn(records, cloud)];
  return clustersMentionedIn(state, cloud).some((name) => !known.includes(name));
}

/** The names, in lower case, of the clusters that these objects describe, log in to or belong to. */
export function clustersMentionedIn(objects: readonly StateObject[], cloud: Cloud): string[] {
  const keysOf = (type: string) => [
    cloud.tokenSources.find((source) => source.type === type)?.cluster.name,
    ...(cloud.clusterTypes.includes(type) ? ['name'] : OF_SERVICE.test(type) ? CLUSTER_REFERENCES : []),
  ];
  return objects.flatMap(({ type, attributes }) =>
    keysOf(type).flatMap((key) => {
      const value = key && isRecord(attributes) ? nonEmptyString(attributes[key]) : undefined;
      return value ? value.replace(/.*\//, '').toLowerCase() : [];
    }),
  );
}

/** Whether the configuration is known to ask for the resource: no `count` or `for_each` on the way to it is empty. */
export async function isWanted({ block, module }: ResourceOrigin, query: TerraformQuery): Promise<boolean> {
  const callers = callersOf(module, query.context.configuration);
  const sizes = [{ call: block, module }, ...callers].map(async ({ call: { body }, module: owner }) => {
    const [count, forEach] = [body.attribute('count'), body.attribute('for_each')];
    const text = count?.text ?? (forEach && `length(${forEach.text})`);
    return text === undefined ? 1 : Number((await query.value(text, { module: owner }))?.value);
  });
  return (await Promise.all(sizes)).every((size) => size > 0);
}

/** Before version 6 of the aws provider, only a stored token shows the region. The global endpoint shows none. */
function signingRegionsIn(text: string): (string | undefined)[] {
  return (text.match(/k8s-aws-v1\.[\w-]+/g) ?? [])
    .map(presignedUrl)
    .filter((url) => url?.host !== 'sts.amazonaws.com')
    .map((url) => url?.searchParams.get('X-Amz-Credential')?.split('/')[2]);
}
