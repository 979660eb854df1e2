import { messageOf } from '../../base/errors.ts';
import { clusterUrl } from '../../base/http/url.ts';
import { isRecord } from '../../base/json.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { principalOf } from '../../clouds/eks/token.ts';
import { clientOf } from '../../clouds/registry.ts';
import { requestFor, type Target } from '../../live/broker/minter.ts';
import { namesAnotherCluster, type Place, pointsElsewhere } from './checks/unrecorded.ts';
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
    recordAddresses: target.recordAddresses,
    hasNamesake: target.hasNamesake,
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
async function absenceOf(target: CloudTarget, context: EvidenceContext): Promise<Partial<CloudClusterInfo>> {
  const { cloud, cluster, recordedId = '' } = target;
  if (!cluster.name)
    return {
      cluster: CLOUD_HOST.test(clusterUrl(cluster.host ?? '')?.hostname ?? '') ? 'absent' : 'elsewhere',
    };
  const place = await placeOf(target, context).catch(() => undefined);
  // GKE and AKS are asked by the cluster's whole ID, which names its project or subscription.
  const isRecordedPlace =
    cloud.name === 'eks'
      ? place !== undefined && place.account === recordedId.split(':')[4]
      : /^(?:projects|\/subscriptions)\//.test(recordedId);
  if (cloud.name === 'eks' && recordedId && !isRecordedPlace)
    return { cluster: 'elsewhere', place: place?.label };
  const state = place && target.isUnbuilt ? await context.query.state() : undefined;
  const isOnlyPlace =
    place &&
    state &&
    !pointsElsewhere(state, cloud.name, place) &&
    !namesAnotherCluster(state, cloud, cluster.name);
  return { cluster: 'absent', isRecordedPlace, isOnlyPlace, place: place?.label };
}

async function placeOf(
  target: CloudTarget,
  context: EvidenceContext,
): Promise<(Place & { label: string }) | undefined> {
  const { cloud, identity, recordedId = '' } = target;
  if (cloud.name === 'eks') {
    const { region } = (await import('../../clouds/eks/clusters.ts')).eksApi(requestFor(target));
    const account = (await whoIs(target, context)).principal?.split(':')[4];
    return account ? { account, region, label: `account ${account}, ${region}` } : undefined;
  }
  const account =
    cloud.name === 'gke'
      ? (/^projects\/([^/]+)/.exec(recordedId)?.[1] ??
        (await import('../../clouds/gke/config.ts')).readGoogleConfig(identity).project)
      : (await import('../../clouds/aks/config.ts')).readAzureConfig(identity).text('subscription_id');
  // With no location, GKE is asked for the clusters of every one.
  const location = /\/(?:locations|zones)\/([^/]+)/.exec(recordedId)?.[1] ?? target.cluster.location;
  const label =
    cloud.name === 'gke'
      ? `project ${account}, ${location ?? 'any location'}`
      : `subscription ${account}, resource group ${location}`;
  return account ? { account, label } : undefined;
}

function roleArnOf({ target }: ClusterLogin, principal: string | undefined): string | undefined {
  const { assume_role: chain, assume_role_with_web_identity: web } = target?.identity.arguments ?? {};
  return [chain, web]
    .flat()
    .map((role) => (isRecord(role) ? String(role.role_arn) : ''))
    .find((arn) => principalOf(arn).id === principal);
}
