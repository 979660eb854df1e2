import { isIP } from 'node:net';
import { clusterUrl } from '../../base/http/url.ts';
import type { Evidence } from './types.ts';

/** An EKS host name resolves everywhere for as long as its cluster exists, even a private cluster. */
const EKS_HOST = /\.(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws)$/i;

/** Whether the evidence is enough to report that the cluster may have been deleted. */
export function isGone(evidence: Evidence): boolean {
  // With no host, only objects in state show that there ever was a cluster.
  const didExist = evidence.host !== undefined || Boolean(evidence.objects?.length);
  // A search by host finds nothing in any other account, so it confirms nothing by itself.
  const isConfirmed = evidence.cloudInfo?.name !== undefined || isSurelyGone(evidence);
  return isAbsent(evidence) && didExist && isConfirmed;
}

/** Whether the cloud and the probe both miss the cluster. The cloud alone may have been asked in the wrong account. */
export function isAbsent({ cloudInfo, probe, host }: Evidence): boolean {
  if (cloudInfo?.cluster !== 'absent') return false;
  if (host === undefined) return true;
  if (probe?.outcome !== 'unreachable') return false;
  // A host name is deleted with its cluster, so one that resolves but does not answer is more likely private.
  const isAddress = isIP(clusterUrl(host)?.hostname.replace(/^\[|\]$/g, '') ?? '') !== 0;
  return probe.reason === 'dns' || isAddress;
}

/** Rules out a cluster in another account behind a tunnel or VPN that is down, which also looks absent. */
export function isSurelyGone({ cloudInfo, host, probe }: Evidence): boolean {
  if (cloudInfo?.isRecordedPlace || cloudInfo?.isOnlyPlace) return true;
  // Any DNS error but ENOTFOUND is the resolver's own failure, and one for another name is a proxy's.
  const name = clusterUrl(host)?.hostname ?? '';
  return (
    probe?.outcome === 'unreachable' && probe.detail.includes(`ENOTFOUND ${name}`) && EKS_HOST.test(name)
  );
}
