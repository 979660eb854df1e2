import type { Cause } from '../causes.ts';
import type { Evidence } from '../evidence/types.ts';
import { knownFacts } from '../findings.ts';
import { type Conclusion, descriptionOf } from './conclusion.ts';

const PLACES = {
  eks: 'account or region',
  gke: 'project or location',
  aks: 'subscription or resource group',
};

/**
 * Explains a cloud provider that looks for the cluster where the state does not have it. `wasMissed` says that
 * Terraform itself did not find the cluster.
 */
export function wrongPlace(evidence: Evidence, cause: Cause, wasMissed: boolean): Conclusion | undefined {
  const { cloudInfo, recordedId } = evidence;
  if (!cloudInfo || !recordedId) return undefined;
  const { cloud, cluster, place } = cloudInfo;
  const isOtherAccount = cluster === 'elsewhere' && place !== undefined;
  const status = wasMissed ? descriptionOf(evidence)?.status : undefined;
  if (!isOtherAccount && !status) return undefined;
  const cure = isOtherAccount
    ? "Log in to the cluster's account, or correct the aws provider's profile or role."
    : `Correct the cluster's name, or the ${PLACES[cloud]} that its provider is given.`;
  return {
    cause,
    headline: isOtherAccount
      ? "The login is for another account than the cluster's"
      : 'The cluster exists, but Terraform looks for it elsewhere',
    facts: knownFacts([
      ['in state', recordedId],
      ['asked in', isOtherAccount && place],
      ['status', status],
    ]),
    steps: [
      { text: `${cure} Check the workspace and the variables too.` },
      { text: 'Do not apply until then: Terraform would forget what it does not find, and create it anew.' },
    ],
  };
}
