import type { Login, Plugin } from './plugin.ts';
import { expanded, type Given, literal, NoEquivalent, type Value } from './values.ts';

/** What a session is given that neither program can ask for. */
const SESSION_LIMITS = ['policy', 'policy_arns', 'tags', 'transitive_tag_keys', 'source_identity'];
/** The provider's arguments for which the AWS SDKs have a variable. */
const VARIABLES = {
  use_fips_endpoint: 'AWS_USE_FIPS_ENDPOINT',
  use_dualstack_endpoint: 'AWS_USE_DUALSTACK_ENDPOINT',
  skip_metadata_api_check: 'AWS_EC2_METADATA_DISABLED',
  ec2_metadata_service_endpoint: 'AWS_EC2_METADATA_SERVICE_ENDPOINT',
  ec2_metadata_service_endpoint_mode: 'AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE',
  http_proxy: 'HTTP_PROXY',
  https_proxy: 'HTTPS_PROXY',
  no_proxy: 'NO_PROXY',
};
const FILE_LISTS = {
  shared_config_files: 'AWS_CONFIG_FILE',
  shared_credentials_files: 'AWS_SHARED_CREDENTIALS_FILE',
};
const NO_KEYS = { AWS_ACCESS_KEY_ID: literal(''), AWS_SECRET_ACCESS_KEY: literal('') };

/** The AWS CLI, or aws-iam-authenticator where the role needs a session name or an external ID. */
export function eksPlugin(login: Login): Plugin {
  const { provider, source, label } = login;
  const name = source.get('name');
  if (!name) throw new NoEquivalent(`${label} does not name the cluster. Give its entry a name`);
  // The cluster's name is never optional.
  const cluster = { ...name, mayBeBlank: false };
  const region = provider.get('sts_region') ?? source.get('region') ?? provider.get('region');
  const [role, ...chained] = provider.blocks('assume_role');
  if (chained.length > 0)
    throw new NoEquivalent(
      `${label} assumes a chain of roles, and a plugin assumes only one. Put the chain in a profile`,
    );
  const roleArn = role?.get('role_arn');
  if (role && roleArn) rejectLimits(role, label);
  const own = ownKeys(login) ?? webIdentity(login);
  const profile = own ? undefined : profileOf(login);
  const env = { ...settingsOf(login), ...own };

  const [session, externalId] = ['session_name', 'external_id'].map((each) => roleArn && role?.get(each));
  if (!session && !externalId) {
    const flags = [
      ['--cluster-name', cluster],
      ['--region', region],
      ['--profile', profile],
      ['--role-arn', roleArn],
    ] as const;
    // A profile may ask for another format.
    return { command: 'aws', args: ['eks', 'get-token', '--output', 'json', ...flags], env };
  }
  // The environment's keys beat AWS_PROFILE, but not the provider's profile.
  if (profile?.mayBeBlank) throw new NoEquivalent(`whether ${label} uses a profile depends on a value`);
  return {
    command: 'aws-iam-authenticator',
    args: [
      'token',
      ['--cluster-id', cluster],
      ['--region', region],
      ['--role', roleArn],
      ['--session-name', session],
      ['--external-id', externalId],
    ],
    env: {
      ...env,
      ...(profile && { AWS_PROFILE: profile, ...NO_KEYS, AWS_WEB_IDENTITY_TOKEN_FILE: literal('') }),
    },
    notes: ['The AWS CLI cannot give a role a session name or an external ID.'],
  };
}

function rejectLimits(role: Given, label: string): void {
  const limit = SESSION_LIMITS.find((name) => role.has(name));
  if (limit) throw new NoEquivalent(`${label} gives its role's session ${limit}, which no plugin can`);
}

function profileOf({ provider, label, version }: Login): Value | undefined {
  const profile = provider.get('profile');
  if (profile && /^[0-3]\./.test(version ?? ''))
    throw new NoEquivalent(
      `before version 4, ${label} prefers the environment's keys to its profile, and no plugin does`,
    );
  return profile;
}

function ownKeys({ provider, label }: Login): Plugin['env'] | undefined {
  const [id, secret, token] = ['access_key', 'secret_key', 'token'].map((name) => provider.get(name));
  if (!id && !secret) return undefined;
  if (!id || !secret || id.mayBeBlank || secret.mayBeBlank)
    throw new NoEquivalent(`whether ${label} uses keys of its own depends on a value`);
  // A session token in the environment belongs to other keys.
  const session = token?.mayBeBlank ? { text: `try(coalesce(${token.text}), "")` } : (token ?? literal(''));
  return { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret, AWS_SESSION_TOKEN: session };
}

function webIdentity({ provider, label }: Login): Plugin['env'] | undefined {
  const [block] = provider.blocks('assume_role_with_web_identity');
  if (!block) return undefined;
  rejectLimits(block, label);
  if (block.has('web_identity_token'))
    throw new NoEquivalent(
      `${label} has its web identity token as text, and a plugin reads one only from a file`,
    );
  const arn = block.get('role_arn');
  if (!arn || arn.mayBeBlank)
    throw new NoEquivalent(`whether ${label} uses a web identity depends on a value`);
  return {
    AWS_ROLE_ARN: arn,
    AWS_ROLE_SESSION_NAME: block.get('session_name'),
    AWS_WEB_IDENTITY_TOKEN_FILE: expanded(block.get('web_identity_token_file')),
    // Keys, and a role in the default profile, would both win.
    ...NO_KEYS,
    AWS_CONFIG_FILE: literal('/dev/null'),
  };
}

function settingsOf({ provider, label }: Login): Plugin['env'] {
  const files = Object.entries(FILE_LISTS).flatMap(([name, variable]) => {
    const [file, ...others] = provider.list(name);
    if (others.length > 0)
      throw new NoEquivalent(`${label} has several ${name}, and a plugin reads only one`);
    return file ? [[variable, expanded(file)] as const] : [];
  });
  return {
    ...Object.fromEntries(
      Object.entries(VARIABLES).map(([name, variable]) => [variable, provider.get(name)]),
    ),
    AWS_CA_BUNDLE: expanded(provider.get('custom_ca_bundle')),
    AWS_SHARED_CREDENTIALS_FILE: expanded(provider.get('shared_credentials_file')),
    ...Object.fromEntries(files),
    AWS_ENDPOINT_URL_STS: provider
      .blocks('endpoints')
      .map((block) => block.get('sts'))
      .find(Boolean),
  };
}
