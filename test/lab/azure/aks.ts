import type { Lab } from '../lab.ts';
import { startAzure } from './index.ts';
import type { Application } from './tenant.ts';

const RESOURCE_GROUP = 'platform';

/**
 * A real API server that the Azure mock knows as an AKS cluster, with one application as its
 * administrator. With `localAccounts` its kubeconfig holds the certificate of `masterclient`.
 */
export async function startAks(lab: Lab, { name = 'prod', localAccounts = false } = {}) {
  const azure = await startAzure();
  lab.defer(azure.close);
  const cluster = await lab.cluster(azure.authenticator);
  const application = azure.addApplication();
  await cluster.grant(application.objectId);
  azure.clusters.push({
    name,
    resourceGroup: RESOURCE_GROUP,
    host: cluster.host,
    ca: cluster.ca,
    ...(localAccounts && { clientCertificate: cluster.authority.client('masterclient', ['system:masters']) }),
  });
  return {
    ...cluster,
    azure,
    application,
    /** Ends an application's login, and resolves once the cluster refuses its tokens. */
    async endSession(ended: Application): Promise<void> {
      azure.endSession(ended);
      await cluster.forgetEndedTokens();
    },
    /** The way to the mock, and the cluster as variables. Add one of `azure.login`. */
    env: { ...azure.env, ...cluster.env, TF_VAR_cluster_name: name, TF_VAR_resource_group: RESOURCE_GROUP },
  };
}
