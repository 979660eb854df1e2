import {
  AssumeRoleCommand,
  AssumeRoleWithWebIdentityCommand,
  type Credentials,
  GetCallerIdentityCommand,
  STSClient,
} from '@aws-sdk/client-sts';
import { TfauthError } from '../../../base/errors.ts';
import { endOf, hasEnded } from '../../assertion.ts';
import { type AwsConfig, loginEndpoint } from '../config.ts';
import { callFailed, sdkOptions, withoutNodeWarning } from '../sdk.ts';
import { loginEnded } from './ended.ts';
import { assertionOf } from './environment.ts';
import {
  type AwsCredentials,
  type Keys,
  RefusedCredentialsError,
  type Role,
  type WebIdentitySource,
} from './types.ts';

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
  source: WebIdentitySource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  const { role, token } = source;
  const text = assertionOf(source, config.cwd);
  const command = new AssumeRoleWithWebIdentityCommand({
    ...roleInput(role),
    DurationSeconds: role.seconds,
    WebIdentityToken: text,
  });
  try {
    const reply = await stsClient(config, undefined, signal).send(command, { abortSignal: signal });
    return toCredentials(reply.Credentials, 'text' in token ? endOf(text) : undefined);
  } catch (error) {
    const remedy = "Check that the role's trust policy accepts the token's issuer, audience and subject";
    const failure = callFailed(error, `assume ${role.arn} with a web identity`, remedy);
    if (failure instanceof RefusedCredentialsError) throw loginEnded(source, config, failure.problem);
    // STS also calls an assertion invalid when it is too old.
    if (error instanceof Error && error.name.startsWith('InvalidIdentityToken') && hasEnded(text))
      throw loginEnded(source, config, `cannot assume ${role.arn}: the web identity token has expired`);
    throw failure;
  }
}

/** The ARN that STS knows the keys by. No permission is needed to ask. */
export async function callerArn(keys: Keys, config: AwsConfig, signal: AbortSignal): Promise<string> {
  try {
    const { Arn } = await stsClient(config, keys, signal).send(new GetCallerIdentityCommand(), {
      abortSignal: signal,
    });
    if (!Arn) throw new Error('the reply names no caller');
    return Arn;
  } catch (error) {
    throw callFailed(error, 'use the AWS keys', 'Check the STS endpoint and the proxy settings');
  }
}

function stsClient(config: AwsConfig, keys: Keys | undefined, signal: AbortSignal): STSClient {
  const options = sdkOptions(config, loginEndpoint(config), keys, signal);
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
