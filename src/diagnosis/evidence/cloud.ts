import { messageOf } from '../../base/errors.ts';
import { clusterUrl } from '../../base/http/url.ts';
import { isRecord } from '../../base/json.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { principalOf } from '../../clouds/eks/token.ts';
import { clientOf } from '../../clouds/registry.ts';
import type { Target } from '../../live/broker/minter.ts';
import type { CloudTarget } from './cloud-target.ts';
import type { EvidenceContext } from './context.ts';
import type { ClusterLogin } from './credential.ts';
import type { CloudClusterInfo } from './types.ts';

const CLOUD_HOST = /\.(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws|azmk8s\.io|gke\.goog)$/i;

/** Asks the cloud about a cluster, and on EKS, about a principal's access to it. */
export async function lookUp(
  target: CloudTarget,
  login: ClusterLogin,
  principal: string | undefined,
  context: EvidenceContext,
): Promise<CloudClusterInfo> {
  const { cloud, cluster } = target;
  let info: CloudClusterInfo = {
    cloud: cloud.name,
    name: cluster.name?.replace(/.*\//, ''),
    roleArn: roleArnOf(login, principal),
  };
  try {
    return await withTimeout(CLOUD_TIMEOUT, context.stopped, async (signal) => {
      const request = { ...target, signal };
      const description = await (await clientOf(cloud)).describe(request);
      info = { ...info, ...(description ? { cluster: description } : await absenceOf(target, context)) };
      if (cloud.name !== 'eks') return info;
      info = { ...info, region: (await import('../../clouds/eks/clusters.ts')).eksApi(request).region };
      if (!description) return info;
      const access = await (await import('../../clouds/eks/clusters.ts')).readAccess(
        request,
        principal ?? '',
      );
      return {
        ...info,
        authenticationMode: access?.authenticationMode,
        entry: principal ? (access?.entry ?? null) : undefined,
      };
    });
  } catch (error) {
    return { ...info, problem: messageOf(error) };
  }
}

/** A token for the target, and the principal that the cloud says it belongs to. */
export async function whoIs(target: Target, { broker: { minter } }: EvidenceContext) {
  const { token } = await minter.obtain(target);
  return { token, principal: (await minter.identify(token, target)).principal?.label };
}

/** The cloud also answers "no such cluster" when asked in the wrong account, or about a tunnel's address. */
async function absenceOf(
  target: CloudTarget,
  context: EvidenceContext,
): Promise<Pick<CloudClusterInfo, 'cluster' | 'isRecordedPlace'>> {
  const { cloud, cluster, recordedId = '' } = target;
  if (!cluster.name)
    return {
      cluster: CLOUD_HOST.test(clusterUrl(cluster.host ?? '')?.hostname ?? '') ? 'absent' : 'elsewhere',
    };
  // GKE and AKS are asked by the cluster's whole ID, which names its project or subscription.
  if (cloud.name !== 'eks' || !recordedId)
    return { cluster: 'absent', isRecordedPlace: /^(?:projects|\/subscriptions)\//.test(recordedId) };
  const accountOf = (arn: string | undefined) => arn?.split(':')[4];
  const isRecordedPlace = accountOf((await whoIs(target, context)).principal) === accountOf(recordedId);
  return { cluster: isRecordedPlace ? 'absent' : 'elsewhere', isRecordedPlace };
}

function roleArnOf({ target }: ClusterLogin, principal: string | undefined): string | undefined {
  const { assume_role: chain, assume_role_with_web_identity: web } = target?.identity.arguments ?? {};
  return [chain, web]
    .flat()
    .map((role) => (isRecord(role) ? String(role.role_arn) : ''))
    .find((arn) => principalOf(arn).id === principal);
}
