// A state does not record which cluster an object is in, and its block may point at another than when it was made.
import { ALL_CLOUDS } from '../../../clouds/registry.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { connectionOf } from '../../../live/providers/connection.ts';
import { clusterCloudOf } from '../../../live/providers/token-source.ts';
import type { Configuration } from '../../../terraform/config/index.ts';
import { isResource } from '../../../terraform/config/trace.ts';
import { type StateObject, withoutKeys } from '../../../terraform/state/index.ts';
import { allHostOrigins } from '../cloud-target.ts';
import { recordAmong } from '../cluster-record.ts';
import type { CloudClusterInfo } from '../types.ts';
import { clustersMentionedIn, pointsElsewhere } from './unrecorded.ts';

/** Why a block may have had another cluster in an earlier run, with no trace of that in the state. */
export function whyHostMayVary(block: KubernetesBlock, configuration: Configuration): string | undefined {
  if (!block.dialect || !connectionOf(block, block.dialect).get('host'))
    return 'its host comes from a kubeconfig or the environment, which may have named another cluster before';
  const origins = allHostOrigins(block, configuration);
  return origins.length > 1 && origins.some((origin) => isResource(origin) && clusterCloudOf(origin))
    ? 'its host depends on more than that cluster, so it may have been another before'
    : undefined;
}

/**
 * Whether what an object and its provider depended on when it was last applied leads to this cluster, and to no other.
 * `otherHosts` are those of the provider's other blocks.
 */
export function isMadeIn(
  { dependencies = [] }: StateObject,
  cloudInfo: CloudClusterInfo,
  state: readonly StateObject[],
  otherHosts: readonly string[],
): boolean {
  const { name = '', recordAddresses = [] } = cloudInfo;
  const clusters = dependencies.filter(describesCluster);
  const isOwn = (address: string) => recordAddresses.includes(address);
  if (recordAddresses.length > 0 ? !clusters.some(isOwn) : clusters.length > 0) return false;
  const upstream = state.filter(({ address }) => dependencies.includes(withoutKeys(address)));
  if (recordAddresses.length === 0 && !hasTokenFor(cloudInfo, upstream)) return false;
  const instancesOf = (address: string) => upstream.filter((each) => withoutKeys(each.address) === address);
  if (!clusters.every((address) => isOwn(address) || instancesOf(address).length > 0)) return false;

  // Dependencies have no keys, so they take in every instance. One that has a block of its own is that block's.
  const siblings = clusters
    .map(instancesOf)
    .flatMap((instances) => (instances.length > 1 ? instances : []))
    .filter((instance) => otherHosts.some((host) => recordAmong([instance], host)));
  const records = clusters.flatMap(instancesOf).filter((record) => !siblings.includes(record));
  if (records.length > 0 && !recordAmong(records, undefined)) return false;
  return ALL_CLOUDS.every((cloud) => {
    const expected = [name.toLowerCase(), ...clustersMentionedIn(siblings, cloud)];
    return clustersMentionedIn(upstream, cloud).every((each) => expected.includes(each));
  });
}

/** The state does not keep a host that is given from outside, so only a stored token can show which cluster that was. */
function hasTokenFor(
  { cloud: cloudName, name = '', region, hasNamesake }: CloudClusterInfo,
  upstream: readonly StateObject[],
): boolean {
  const cloud = ALL_CLOUDS.find((each) => each.name === cloudName);
  if (!cloud || hasNamesake) return false;
  const tokens = upstream.filter(({ type }) => cloud.tokenSources.some((source) => source.type === type));
  return (
    clustersMentionedIn(tokens, cloud).includes(name.toLowerCase()) &&
    !pointsElsewhere(tokens, cloudName, { account: '', region })
  );
}

export function describesCluster(address: string): boolean {
  const type = address.split('.').at(-2) ?? '';
  return ALL_CLOUDS.some(({ clusterTypes }) => clusterTypes.includes(type));
}
