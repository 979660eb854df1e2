import type { Cloud } from '../cloud.ts';
import { readToken, TOKEN_LIFETIME } from './token.ts';

const ROLE = {
  role_arn: 'plain',
  session_name: 'plain',
  duration: 'plain',
  policy: 'plain',
  policy_arns: 'plain',
} as const;

export const eks: Cloud = {
  name: 'eks',
  tokenPattern: '^k8s-aws-v1\\.',
  tokenLifetime: TOKEN_LIFETIME,
  providerTypes: ['aws'],
  identityArguments: {
    access_key: 'secret',
    secret_key: 'secret',
    token: 'secret',
    profile: 'plain',
    shared_config_files: 'plain',
    shared_credentials_files: 'plain',
    shared_credentials_file: 'plain',
    assume_role: {
      ...ROLE,
      duration_seconds: 'plain',
      external_id: 'plain',
      source_identity: 'plain',
      tags: 'plain',
      transitive_tag_keys: 'plain',
    },
    assume_role_with_web_identity: {
      ...ROLE,
      web_identity_token: 'secret',
      web_identity_token_file: 'plain',
    },
    region: 'plain',
    sts_region: 'plain',
    use_fips_endpoint: 'plain',
    use_dualstack_endpoint: 'plain',
    endpoints: { sts: 'plain', eks: 'plain', sso: 'plain' },
    skip_metadata_api_check: 'plain',
    ec2_metadata_service_endpoint: 'plain',
    ec2_metadata_service_endpoint_mode: 'plain',
    http_proxy: 'url',
    https_proxy: 'url',
    no_proxy: 'plain',
    custom_ca_bundle: 'plain',
    insecure: 'plain',
  },
  tokenSources: [
    { type: 'aws_eks_cluster_auth', tokenAttribute: 'token', cluster: { name: 'name', location: 'region' } },
  ],
  clusterTypes: ['aws_eks_cluster'],
  grantTypes: ['aws_eks_access_entry', 'aws_eks_access_policy_association'],
  read: readToken,
  pin(entry) {
    const { region, profile, roleArn, sessionName, externalId } = entry.cloud === 'eks' ? entry : {};
    const role = { role_arn: roleArn, session_name: sessionName, external_id: externalId };
    return {
      arguments: {
        ...(region && { region }),
        ...(profile && { profile, is_pinned: true }),
        ...(roleArn && { assume_role: [role] }),
      },
      cluster: { name: entry.name, host: entry.host, location: region },
      choosesPrincipal: Boolean(profile || roleArn),
    };
  },
  load: async () => (await import('./client.ts')).client,
};
