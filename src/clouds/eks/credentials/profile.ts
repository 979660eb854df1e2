import type { Environment } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import type { AwsConfig } from '../config.ts';
import type { Section } from '../shared-config.ts';
import { environmentKeys, environmentWebIdentity, machineSource } from './environment.ts';
import type { CredentialSource, Role } from './types.ts';

interface Profile {
  readonly name: string;
  readonly values: Section;
  readonly config: AwsConfig;
}

/** A profile that was asked for and is missing is an error, never a reason to log in as someone else. */
export function requireProfile(config: AwsConfig): void {
  if (config.profileName) find(config, config.profileName);
}

export function providerProfileSource(config: AwsConfig): CredentialSource {
  return providerSource(chosen(config), []) ?? machineSource(config.env);
}

/** The keys that are written in the chosen profile. */
export function profileKeys(config: AwsConfig): CredentialSource | undefined {
  return keys(chosen(config));
}

/** The AWS CLI ranks a web identity in `env` below the profile's role, and above the rest of the profile. */
export function cliProfileSource(config: AwsConfig, env: Environment): CredentialSource {
  return cliSource(chosen(config), [], env) ?? machineSource(config.env);
}

function providerSource(profile: Profile, seen: readonly string[]): CredentialSource | undefined {
  const { name, values, config } = profile;
  const own = () => webIdentity(profile) ?? sso(profile) ?? signIn(profile) ?? program(profile);
  // A profile can be its own source, for the keys that it holds.
  if (seen.includes(name)) return keys(profile) ?? own();
  const ownKeys = keys(profile);
  if (values.source_profile && !(ownKeys && seen.length > 0)) {
    const source = providerSource(find(config, values.source_profile), [...seen, name]);
    return assume(profile, source);
  }
  const source = ownKeys ?? namedSource(profile) ?? own();
  if (!values.role_arn || source?.kind === 'web-identity') return source;
  return assume(profile, source ?? machineSource(config.env));
}

function cliSource(
  profile: Profile,
  seen: readonly string[],
  env: Environment,
): CredentialSource | undefined {
  const { name, values, config } = profile;
  const ownKeys = keys(profile);
  if (seen.length > 0 && ownKeys) return ownKeys;
  if (seen.includes(name)) return undefined;
  if (values.role_arn && !values.web_identity_token_file) {
    const source = values.source_profile
      ? cliSource(find(config, values.source_profile), [...seen, name], {})
      : namedSource(profile);
    return assume(profile, source);
  }
  return (
    environmentWebIdentity(env) ??
    webIdentity(profile) ??
    sso(profile) ??
    ownKeys ??
    signIn(profile) ??
    program(profile)
  );
}

function chosen(config: AwsConfig): Profile {
  return { name: config.profileName ?? 'default', values: config.profile, config };
}

function find(config: AwsConfig, name: string): Profile {
  const values = config.shared.sections.get(`profile ${name}`);
  if (values) return { name, values, config };
  const files = config.shared.files.join(' or ');
  throw new TfauthError(`the AWS profile "${name}" is not in ${files}. Add it, or choose another profile`);
}

function assume(profile: Profile, source: CredentialSource | undefined): CredentialSource {
  if (!source) {
    const remedy = 'Point source_profile at a profile with a login';
    throw profileError(profile, `has nothing to assume its role with. ${remedy}`);
  }
  if (profile.values.mfa_serial) {
    const remedy = 'Export the keys of an MFA session instead';
    throw profileError(profile, `needs an MFA code, and tfauth never prompts. ${remedy}`);
  }
  return { kind: 'role', role: roleOf(profile), source };
}

function roleOf(profile: Profile): Role {
  const { values } = profile;
  return {
    arn: required(profile, 'role_arn'),
    sessionName: values.role_session_name,
    externalId: values.external_id,
    seconds: Number(values.duration_seconds) || undefined,
  };
}

function keys({ values }: Profile): CredentialSource | undefined {
  const { aws_access_key_id: accessKeyId, aws_secret_access_key: secretAccessKey } = values;
  if (!accessKeyId || !secretAccessKey) return undefined;
  return {
    kind: 'keys',
    credentials: { accessKeyId, secretAccessKey, sessionToken: values.aws_session_token },
  };
}

function namedSource(profile: Profile): CredentialSource | undefined {
  const source = profile.values.credential_source;
  if (source === undefined) return undefined;
  required(profile, 'role_arn');
  if (source === 'Ec2InstanceMetadata') return { kind: 'instance' };
  if (source === 'EcsContainer') return { kind: 'container' };
  if (source !== 'Environment') {
    const remedy = 'Use Environment, Ec2InstanceMetadata or EcsContainer';
    throw profileError(profile, `has an unknown credential_source. ${remedy}`);
  }
  const fromEnvironment = environmentKeys(profile.config.env);
  if (fromEnvironment) return fromEnvironment;
  const remedy = 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY';
  throw profileError(profile, `takes its keys from the environment. ${remedy}`);
}

function webIdentity(profile: Profile): CredentialSource | undefined {
  const file = profile.values.web_identity_token_file;
  return file ? { kind: 'web-identity', role: roleOf(profile), token: { file } } : undefined;
}

function sso(profile: Profile): CredentialSource | undefined {
  const { name, values, config } = profile;
  if (!values.sso_account_id && !values.sso_role_name) return undefined;
  const section = config.shared.sections.get(`sso-session ${values.sso_session}`);
  if (values.sso_session && !section) {
    throw profileError(profile, `names a missing [sso-session ${values.sso_session}]. Run aws configure sso`);
  }
  return {
    kind: 'sso',
    profile: name,
    cacheName: values.sso_session ?? required(profile, 'sso_start_url'),
    region: section?.sso_region ?? required(profile, 'sso_region'),
    accountId: required(profile, 'sso_account_id'),
    roleName: required(profile, 'sso_role_name'),
  };
}

function signIn({ name, values }: Profile): CredentialSource | undefined {
  const { login_session: session, region } = values;
  return session ? { kind: 'login', profile: name, session, region } : undefined;
}

function program(profile: Profile): CredentialSource | undefined {
  const command = profile.values.credential_process;
  return command ? { kind: 'process', profile: profile.name, command } : undefined;
}

function required(profile: Profile, key: string): string {
  const value = profile.values[key];
  if (value) return value;
  throw profileError(profile, `is incomplete. Add ${key} to it`);
}

function profileError({ name }: Profile, problem: string): TfauthError {
  return new TfauthError(`the AWS profile "${name}" ${problem}`);
}
