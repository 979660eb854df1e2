import type { Lab } from '../lab.ts';
import { LOCATION, PROJECT, startGoogle } from './index.ts';

/** A real API server that the Google mock knows as a GKE cluster, with one service account as its administrator. */
export async function startGke(lab: Lab, name = 'prod') {
  const google = await startGoogle();
  lab.defer(google.close);
  const cluster = await lab.cluster(google.authenticator);
  const record = google.addCluster({ name, host: cluster.host, ca: cluster.ca });
  const account = google.serviceAccount(`${name}-admin`);
  await cluster.grant(account.email);
  return {
    ...cluster,
    google,
    /** What the GKE API says of it. */
    record,
    account,
    /** Ends an account's login, and resolves once the cluster refuses its tokens. */
    async endSession(email: string): Promise<void> {
      google.endSession(email);
      await cluster.forgetEndedTokens();
    },
    /** The way to the mock, the account's key, and the cluster's name, location, host and CA as variables. */
    env: {
      ...google.env,
      ...cluster.env,
      GOOGLE_PROJECT: PROJECT,
      GOOGLE_CREDENTIALS: account.json,
      TF_VAR_cluster_name: name,
      TF_VAR_location: LOCATION,
    },
  };
}
