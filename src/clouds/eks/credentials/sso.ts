import { createHash } from 'node:crypto';
import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { MINUTE, SECOND } from '../../../base/duration.ts';
import { TfauthError } from '../../../base/errors.ts';
import { writeAtomically } from '../../../base/files/index.ts';
import { parseJson } from '../../../base/json.ts';
import { isBusy } from '../../http.ts';
import { type AwsConfig, serviceUrl } from '../config.ts';
import { awsHome, readTextIfPresent } from '../files.ts';
import { callAws } from '../http.ts';
import { loginBehind, loginEnded } from './ended.ts';
import { type AwsCredentials, parseTime, type SsoSource } from './types.ts';

const CachedToken = z.looseObject({
  accessToken: z.string(),
  expiresAt: z.string(),
  refreshToken: z.optional(z.string()),
  clientId: z.optional(z.string()),
  clientSecret: z.optional(z.string()),
});
type CachedToken = z.infer<typeof CachedToken>;

const Refreshed = z.object({
  accessToken: z.string(),
  expiresIn: z.number(),
  refreshToken: z.nullish(z.string()),
});
const RoleReply = z.object({
  roleCredentials: z.object({
    accessKeyId: z.string(),
    secretAccessKey: z.string(),
    sessionToken: z.string(),
    expiration: z.number(),
  }),
});

/** Exchanges the token that `aws sso login` cached for a role's credentials. */
export async function ssoCredentials(
  source: SsoSource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  const token = await currentToken(source, config, signal);
  const url = serviceUrl(config, 'sso', source.region, 'federation/credentials');
  url.search = String(new URLSearchParams({ account_id: source.accountId, role_name: source.roleName }));
  const headers = { 'x-amz-sso_bearer_token': token.accessToken };
  const reply = await callAws(url, { headers }, config, signal);
  if (reply.status === 401) throw logInAgain(source, config, 'is no longer accepted');
  const granted = RoleReply.safeParse(parseJson(reply.body)).data?.roleCredentials;
  if (!granted) {
    const remedy = reply.status === 403 ? 'Check that the role is assigned to you' : 'Try again later';
    throw new TfauthError(
      `AWS SSO gave no session for ${source.roleName} in account ${source.accountId} (HTTP ${reply.status}). ${remedy}`,
    );
  }
  const { expiration, ...keys } = granted;
  return { ...keys, expiresAt: expiration, renewableUntil: canRefresh(token) ? undefined : expiryOf(token) };
}

async function currentToken(source: SsoSource, config: AwsConfig, signal: AbortSignal): Promise<CachedToken> {
  const name = `${createHash('sha1').update(source.cacheName).digest('hex')}.json`;
  const file = resolve(config.cwd, join(awsHome(config.env), '.aws', 'sso', 'cache', name));
  const text = readTextIfPresent(config.cwd, file, 'the SSO cache');
  const cached = CachedToken.safeParse(parseJson(text ?? '')).data;
  if (!cached) throw logInAgain(source, config, 'is missing');
  if (expiryOf(cached) > Date.now() + MINUTE) return cached;

  const refreshed = canRefresh(cached) ? await refresh(cached, source, config, signal) : undefined;
  if (refreshed) save(file, refreshed);
  const token = refreshed ?? cached;
  if (expiryOf(token) <= Date.now()) throw logInAgain(source, config, 'has expired');
  return token;
}

async function refresh(
  token: CachedToken,
  source: SsoSource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<CachedToken | undefined> {
  const { clientId, clientSecret, refreshToken } = token;
  const url = serviceUrl(config, 'sso_oidc', source.region, 'token');
  const headers = { 'content-type': 'application/json' };
  const body = JSON.stringify({ grantType: 'refresh_token', clientId, clientSecret, refreshToken });
  const reply = await callAws(url, { method: 'POST', headers, body }, config, signal);
  if (isBusy(reply.status)) {
    throw new TfauthError(`AWS SSO could not renew the login (HTTP ${reply.status}). Try again later`);
  }
  const fresh = Refreshed.safeParse(parseJson(reply.body)).data;
  if (!fresh) return undefined;
  const expiresAt = new Date(Date.now() + fresh.expiresIn * SECOND).toISOString().replace(/\.\d+Z$/, 'Z');
  const { accessToken } = fresh;
  return { ...token, accessToken, refreshToken: fresh.refreshToken ?? refreshToken, expiresAt };
}

/** Refreshing can revoke the old refresh token, so the provider and the AWS CLI must get the new one. */
function save(file: string, token: CachedToken): void {
  try {
    writeAtomically(file, JSON.stringify(token), 0o600);
  } catch {
    // The new token is still good if the cache is read-only.
  }
}

function canRefresh(token: CachedToken): boolean {
  return Boolean(token.refreshToken && token.clientId && token.clientSecret);
}

function expiryOf(token: CachedToken): number {
  return parseTime(token.expiresAt) ?? 0;
}

function logInAgain(source: SsoSource, config: AwsConfig, state: string): TfauthError {
  return loginEnded(source, config, `${loginBehind(source, config).label} ${state}`);
}
