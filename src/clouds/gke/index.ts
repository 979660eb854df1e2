import { HOUR } from '../../base/duration.ts';
import type { Cloud } from '../cloud.ts';

export const gke: Cloud = {
  name: 'gke',
  tokenPattern: '^ya29\\.',
  tokenLifetime: HOUR,
  providerTypes: ['google', 'google-beta'],
  identityArguments: {
    credentials: 'secret',
    access_token: 'secret',
    external_credentials: { audience: 'plain', service_account_email: 'plain', identity_token: 'secret' },
    impersonate_service_account: 'plain',
    impersonate_service_account_delegates: 'plain',
    scopes: 'plain',
    universe_domain: 'plain',
    project: 'plain',
    billing_project: 'plain',
    user_project_override: 'plain',
    container_custom_endpoint: 'plain',
    iam_credentials_custom_endpoint: 'plain',
  },
  tokenSources: [
    { type: 'google_client_config', tokenAttribute: 'access_token', cluster: {} },
    {
      type: 'google_service_account_access_token',
      tokenAttribute: 'access_token',
      cluster: {},
      identityArguments: { target_service_account: 'plain', scopes: 'plain', delegates: 'plain' },
    },
  ],
  clusterTypes: ['google_container_cluster'],
  grantTypes: [
    'google_project_iam_member',
    'google_project_iam_binding',
    'google_project_iam_policy',
    'google_folder_iam_member',
    'google_folder_iam_binding',
    'google_cloud_identity_group_membership',
  ],
  // Google's access tokens are opaque.
  read: () => ({}),
  pin(entry) {
    if (entry.cloud !== 'gke') return { arguments: {}, cluster: {}, choosesPrincipal: false };
    const { name, host, location, project, credentialsFile, impersonateServiceAccount } = entry;
    const given = {
      project,
      credentials: credentialsFile,
      impersonate_service_account: impersonateServiceAccount,
    };
    return {
      arguments: Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
      cluster: { name, host, location },
      choosesPrincipal: Boolean(credentialsFile || impersonateServiceAccount),
    };
  },
  load: async () => (await import('./client.ts')).createGkeClient(),
};
