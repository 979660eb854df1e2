import * as z from 'zod/mini';
import { TfauthError } from '../../base/errors.ts';
import type { ClusterDescription, ClusterRef } from '../cloud.ts';
import { parseReply } from '../http.ts';
import { describeCluster, type GkeCluster, gkeCluster, hasEndpoint } from './cluster-description.ts';
import type { ProviderSettings } from './config.ts';
import { callGoogle, ResponseError, step } from './http.ts';
import type { Session } from './session.ts';

const CLUSTER_ID = /^projects\/([^/]+)\/(?:locations|zones)\/([^/]+)\/clusters\/([^/]+)$/;

const clusterList = z.object({
  clusters: z.optional(z.array(gkeCluster)),
  missingZones: z.optional(z.array(z.string())),
});

/** Looks in the provider's project, unless the name is a cluster's whole ID. */
export async function findCluster(
  wanted: ClusterRef,
  token: string,
  settings: ProviderSettings,
  session: Session,
): Promise<ClusterDescription | undefined> {
  const [, project = settings.project, location = wanted.location, name = wanted.name] =
    CLUSTER_ID.exec(wanted.name ?? '') ?? [];
  if (!name && !wanted.host) throw new TfauthError('cannot look up a GKE cluster without its name or host');
  if (!project) {
    throw new TfauthError(
      'cannot look up a GKE cluster without its project; set project in the google provider or in .tfauth.yaml, or GOOGLE_PROJECT',
    );
  }
  const parent = `projects/${encodeURIComponent(project)}/locations/${encodeURIComponent(location || '-')}`;
  const remedy = 'check the project, and that this identity holds roles/container.clusterViewer there';
  const cluster = await step(`read the GKE clusters of ${project}`, remedy, async () => {
    if (!name || !location)
      return pick(await callGke(`${parent}/clusters`, token, settings, session), { ...wanted, name });
    try {
      const reply = await callGke(`${parent}/clusters/${encodeURIComponent(name)}`, token, settings, session);
      return parseReply(gkeCluster, reply, 'the GKE API');
    } catch (error) {
      if (error instanceof ResponseError && error.errorCode === 'NOT_FOUND') return undefined;
      throw error;
    }
  });
  return cluster && describeCluster(cluster, wanted.host);
}

export async function callGke(
  resource: string,
  token: string,
  { containerEndpoint, billingProject }: ProviderSettings,
  session: Session,
): Promise<string> {
  const headers = {
    authorization: `Bearer ${token}`,
    ...(billingProject && { 'x-goog-user-project': billingProject }),
  };
  return callGoogle(`${containerEndpoint.replace(/\/$/, '')}/${resource}`, { headers }, session);
}

function pick(reply: string, { name, host }: ClusterRef): GkeCluster | undefined {
  const { clusters = [], missingZones = [] } = parseReply(clusterList, reply, 'the GKE API');
  const named = clusters.filter((cluster) => !name || cluster.name === name);
  const found = host && (!name || named.length > 1) ? named.filter((one) => hasEndpoint(one, host)) : named;
  if (found.length > 1) {
    const places = found.map((cluster) => cluster.location).join(', ');
    throw new TfauthError(
      `several GKE clusters match ${name ?? host} (in ${places}); give its name and location`,
    );
  }
  if (found.length === 0 && missingZones.length > 0) {
    throw new TfauthError(`GKE could not list the clusters in ${missingZones.join(', ')}; try again later`);
  }
  return found[0];
}
