import {
  AssumeRoleCommand,
  AssumeRoleWithWebIdentityCommand,
  type Credentials,
  STSClient,
} from '@aws-sdk/client-sts';
import { TfauthError } from '../../../base/errors.ts';
import { claimedTime, jwtClaims } from '../../jwt.ts';
import { type Settings, stsEndpoint } from '../config.ts';
import { readText } from '../files.ts';
import { callFailed, quietly, sdkConfig } from '../sdk.ts';
import type { Keys, Role, Session, WebIdentityLogin } from './types.ts';

/** What the provider asks for when a role has no `duration`. */
const DEFAULT_SECONDS = 900;
/** One name for the whole run, since a session's name can be part of its Kubernetes user name. */
const DEFAULT_SESSION_NAME = `tfauth-${Date.now()}`;

export async function assumeRole(
  role: Role,
  source: Session,
  settings: Settings,
  signal: AbortSignal,
): Promise<Session> {
  const command = new AssumeRoleCommand({
    ...roleInput(role),
    DurationSeconds: role.seconds ?? DEFAULT_SECONDS,
    ExternalId: role.externalId,
    SourceIdentity: role.sourceIdentity,
    Tags: unlessEmpty(role.tags?.map(([Key, Value]) => ({ Key, Value }))),
    TransitiveTagKeys: unlessEmpty(role.transitiveTagKeys),
  });
  try {
    const { Credentials } = await stsClient(settings, source, signal).send(command, { abortSignal: signal });
    return toSession(Credentials, source.renewableUntil);
  } catch (error) {
    throw callFailed(
      error,
      `assume ${role.arn}`,
      "Allow sts:AssumeRole to the caller, and in the role's trust policy",
    );
  }
}

export async function assumeWebIdentity(
  { role, token }: WebIdentityLogin,
  settings: Settings,
  signal: AbortSignal,
): Promise<Session> {
  // A file is read each time, because its owner rotates it.
  const text =
    'text' in token ? token.text : readText(settings.cwd, token.file, 'the web identity token').trim();
  const command = new AssumeRoleWithWebIdentityCommand({
    ...roleInput(role),
    DurationSeconds: role.seconds,
    WebIdentityToken: text,
  });
  try {
    const { Credentials } = await stsClient(settings, undefined, signal).send(command, {
      abortSignal: signal,
    });
    return toSession(Credentials, 'text' in token ? claimedTime(jwtClaims(text).exp) : undefined);
  } catch (error) {
    const remedy = "Check that the role's trust policy accepts the token's issuer, audience and subject";
    throw callFailed(error, `assume ${role.arn} with a web identity`, remedy);
  }
}

function stsClient(settings: Settings, keys: Keys | undefined, signal: AbortSignal): STSClient {
  const config = sdkConfig(settings, stsEndpoint(settings), keys, signal);
  return quietly(() => new STSClient({ ...config, sigv4aSigningRegionSet: ['*'] }));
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

function toSession(credentials: Credentials | undefined, renewableUntil: number | undefined): Session {
  if (!credentials?.AccessKeyId || !credentials.SecretAccessKey || !credentials.Expiration) {
    throw new TfauthError('STS answered without credentials. Check the STS endpoint and the proxy settings');
  }
  return {
    accessKeyId: credentials.AccessKeyId,
    secretAccessKey: credentials.SecretAccessKey,
    sessionToken: credentials.SessionToken,
    expiresAt: credentials.Expiration.getTime(),
    renewableUntil,
  };
}
