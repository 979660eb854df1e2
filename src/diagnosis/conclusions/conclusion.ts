import { formatDuration } from '../../base/duration.ts';
import type { ClusterDescription } from '../../clouds/cloud.ts';
import { TOLERATED_SKEW } from '../../kubernetes/clock.ts';
import type { Evidence } from '../evidence/types.ts';
import { type Fact, type Finding, knownFacts } from '../findings.ts';

/** What the evidence says of one error. */
export type Conclusion = Pick<Finding, 'cause' | 'headline' | 'facts' | 'steps'>;

/** The facts that every conclusion begins with. */
export function commonFacts(evidence: Evidence): Fact[] {
  const { provider, host, cloudInfo, principal, token, otherSigner, implicit, isCall } = evidence;
  const name = descriptionOf(evidence)?.name ?? cloudInfo?.name;
  const skew = skewOf(evidence);
  return knownFacts([
    [isCall ? 'program' : 'provider', provider.replace(/^provider "([^"]*)"/, '$1')],
    ['block', implicit && `none for ${implicit.source}, so only the environment configures it`],
    ['cluster', name && host ? `${name} (${host})` : (name ?? host)],
    ['principal', principal],
    ['token', token && `${formatDuration(token.age)} old${token.isExpired ? ', expired' : ''}`],
    ['signer', otherSigner && `the exec block, not the aws provider, which is ${otherSigner.principal}`],
    ['clock', skew && `${formatDuration(Math.abs(skew))} ${skew > 0 ? 'ahead of' : 'behind'} the cluster's`],
  ]);
}

export function descriptionOf({ cloudInfo }: Evidence): ClusterDescription | undefined {
  return typeof cloudInfo?.cluster === 'object' ? cloudInfo.cluster : undefined;
}

export function skewOf({ probe }: Evidence): number | undefined {
  return probe?.clockSkew !== undefined && Math.abs(probe.clockSkew) > TOLERATED_SKEW
    ? probe.clockSkew
    : undefined;
}

/** Whether the cloud knows a cluster of this name with another CA than the block's, which makes it another cluster. */
export function isOtherCluster(evidence: Evidence): boolean {
  const [theirs, ours] = [descriptionOf(evidence)?.ca, evidence.ca].map((pem) => pem?.replace(/\s/g, ''));
  return Boolean(theirs && ours && !ours.includes(theirs));
}
