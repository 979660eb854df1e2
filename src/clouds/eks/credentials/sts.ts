import {
  AssumeRoleCommand,
  AssumeRoleWithWebIdentityCommand,
  type Credentials,
  STSClient,
} from '@aws-sdk/client-sts';
import { TfauthError } from '../../../base/errors.ts';
import { claimedTime, jwtClaims } from '../../jwt.ts';
import { type AwsConfig, stsEndpoint } from '../config.ts';
import { readText } from '../files.ts';
import { callFailed, sdkOptions, withoutNodeWarning } from '../sdk.ts';
import type { AwsCredentials, Keys, Role, WebIdentitySource } from './types.ts';

/** The duration that the provider asks for when a role has no `duration`. */
const DEFAULT_SECONDS = 900;
/** The name is the same for the whole run, since a session's name can be part of its Kubernetes user name. */
const DEFAULT_SESSION_NAME = `tfauth-${Date.now()}`;

export async function assumeRole(
  role: Role,
  caller: AwsCredentials,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  const command = new AssumeRoleCommand({
    ...roleInput(role),
    DurationSeconds: role.seconds ?? DEFAULT_SECONDS,
    ExternalId: role.externalId,
    SourceIdentity: role.sourceIdentity,
    Tags: unlessEmpty(role.tags?.map(([Key, Value]) => ({ Key, Value }))),
    TransitiveTagKeys: unlessEmpty(role.transitiveTagKeys),
  });
  try {
    const reply = await stsClient(config, caller, signal).send(command, { abortSignal: signal });
    return toCredentials(reply.Credentials, caller.renewableUntil);
  } catch (error) {
    const remedy = "Allow sts:AssumeRole to the caller, and in the role's trust policy";
    throw callFailed(error, `assume ${role.arn}`, remedy);
  }
}

export async function assumeWebIdentity(
  { role, token }: WebIdentitySource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  // A file is read each time, because the token in it is rotated.
  const text =
    'text' in token ? token.text : readText(config.cwd, token.file, 'the web identity token').trim();
  const command = new AssumeRoleWithWebIdentityCommand({
    ...roleInput(role),
    DurationSeconds: role.seconds,
    WebIdentityToken: text,
  });
  try {
    const reply = await stsClient(config, undefined, signal).send(command, { abortSignal: signal });
    return toCredentials(reply.Credentials, 'text' in token ? claimedTime(jwtClaims(text).exp) : undefined);
  } catch (error) {
    const remedy = "Check that the role's trust policy accepts the token's issuer, audience and subject";
    throw callFailed(error, `assume ${role.arn} with a web identity`, remedy);
  }
}

function stsClient(config: AwsConfig, keys: Keys | undefined, signal: AbortSignal): STSClient {
  const options = sdkOptions(config, stsEndpoint(config), keys, signal);
  return withoutNodeWarning(() => new STSClient({ ...options, sigv4aSigningRegionSet: ['*'] }));
}

function roleInput(role: Role) {
  return {
    RoleArn: role.arn,
    RoleSessionName: role.sessionName ?? DEFAULT_SESSION_NAME,
    Policy: role.policy,
    PolicyArns: unlessEmpty(role.policyArns?.map((arn) => ({ arn }))),
  };
}

function unlessEmpty<Item>(items: readonly Item[] | undefined): Item[] | undefined {
  return items?.length ? [...items] : undefined;
}

function toCredentials(issued: Credentials | undefined, renewableUntil: number | undefined): AwsCredentials {
  const {
    AccessKeyId: accessKeyId,
    SecretAccessKey: secretAccessKey,
    SessionToken: sessionToken,
  } = issued ?? {};
  const expiresAt = issued?.Expiration?.getTime();
  if (accessKeyId && secretAccessKey && expiresAt)
    return { accessKeyId, secretAccessKey, sessionToken, expiresAt, renewableUntil };
  throw new TfauthError('STS answered without credentials. Check the STS endpoint and the proxy settings');
}
