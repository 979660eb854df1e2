import { type Environment, firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { readText } from '../files.ts';
import { type CredentialSource, parseTime, type WebIdentitySource } from './types.ts';

/** The variables that make up a login by keys, under all the names that some SDK reads. */
export const KEY_VARIABLES = [
  'AWS_ACCESS_KEY_ID',
  'AWS_ACCESS_KEY',
  'AWS_SECRET_ACCESS_KEY',
  'AWS_SECRET_KEY',
  'AWS_SESSION_TOKEN',
  'AWS_SECURITY_TOKEN',
  'AWS_CREDENTIAL_EXPIRATION',
];

export function environmentKeys(env: Environment): (CredentialSource & { kind: 'keys' }) | undefined {
  const accessKeyId = firstSet(env, 'AWS_ACCESS_KEY_ID', 'AWS_ACCESS_KEY');
  const secretAccessKey = firstSet(env, 'AWS_SECRET_ACCESS_KEY', 'AWS_SECRET_KEY');
  if (!accessKeyId || !secretAccessKey) return undefined;
  const sessionToken = firstSet(env, 'AWS_SESSION_TOKEN');
  // Permanent keys do not expire, so an expiry beside them is left over from earlier credentials.
  const expiresAt = sessionToken ? parseTime(env.AWS_CREDENTIAL_EXPIRATION) : undefined;
  const keys = { accessKeyId, secretAccessKey, sessionToken };
  return { kind: 'keys', credentials: { ...keys, expiresAt, renewableUntil: expiresAt } };
}

export function environmentWebIdentity(env: Environment): CredentialSource | undefined {
  const file = firstSet(env, 'AWS_WEB_IDENTITY_TOKEN_FILE');
  if (!file) return undefined;
  const arn = firstSet(env, 'AWS_ROLE_ARN');
  if (!arn) throw new TfauthError('AWS_WEB_IDENTITY_TOKEN_FILE is set without a role. Set AWS_ROLE_ARN too');
  const role = { arn, sessionName: firstSet(env, 'AWS_ROLE_SESSION_NAME') };
  return { kind: 'web-identity', role, token: { file } };
}

/** A file is read each time, because the assertion in it may be rotated. */
export function assertionOf({ token }: WebIdentitySource, cwd: string): string {
  return 'text' in token ? token.text : readText(cwd, token.file, 'the web identity token').trim();
}

/** The last source in the chain: the role of the container or instance that tfauth runs on. */
export function machineSource(env: Environment): CredentialSource {
  const inContainer = env.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI || env.AWS_CONTAINER_CREDENTIALS_FULL_URI;
  return { kind: inContainer ? 'container' : 'instance' };
}
