import { gke } from '../../clouds/gke/index.ts';
import { readFlags, without } from './flags.ts';
import type { ReadLogin } from './login.ts';

const PROVIDER_VARIABLES =
  /^(GOOGLE_(OAUTH_ACCESS_TOKEN|CREDENTIALS|CLOUD_KEYFILE_JSON|IMPERSONATE_SERVICE_ACCOUNT)|GCLOUD_KEYFILE_JSON)$/;

export const gkePluginLogin: ReadLogin = (args, env) => {
  const flags = readFlags(args, [], {
    // The plugin uses the last three only for its log, and for Edge Cloud.
    values: ['account', 'project', 'impersonate_service_account', 'v', 'location', 'cluster'],
    switches: ['use_application_default_credentials'],
  });
  const { account, project, impersonate_service_account } = flags;
  return {
    cloud: gke,
    cluster: {},
    // With application defaults the plugin ignores its other flags, even the one that impersonates.
    arguments: flags.use_application_default_credentials
      ? {}
      : { as_gcloud: { account, project, impersonate_service_account } },
    env: without(env, PROVIDER_VARIABLES),
  };
};
