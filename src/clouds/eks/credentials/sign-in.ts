import { createHash, createPrivateKey, createPublicKey, randomUUID, sign } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { MINUTE, SECOND } from '../../../base/duration.ts';
import { firstSet } from '../../../base/environment.ts';
import { orUndefined, TfauthError } from '../../../base/errors.ts';
import { writeAtomically } from '../../../base/files/index.ts';
import { resolvePath } from '../../../base/files/paths.ts';
import { parseJson } from '../../../base/json.ts';
import { describeFailure, isBusy, parseReply } from '../../http.ts';
import { type AwsConfig, serviceUrl } from '../config.ts';
import { awsHome, readTextIfPresent } from '../files.ts';
import { callAws } from '../http.ts';
import { loginBehind, loginEnded } from './ended.ts';
import { type AwsCredentials, type LoginSource, parseTime } from './types.ts';

const KEYS = { accessKeyId: z.string(), secretAccessKey: z.string(), sessionToken: z.string() };
const CachedLogin = z.looseObject({
  accessToken: z.looseObject({ ...KEYS, expiresAt: z.string() }),
  clientId: z.string(),
  refreshToken: z.string(),
  dpopKey: z.string(),
  signInRegion: z.optional(z.string()),
});
type CachedLogin = z.infer<typeof CachedLogin>;

const Refreshed = z.object({ accessToken: z.object(KEYS), expiresIn: z.number(), refreshToken: z.string() });

/** A token is renewed when it has five minutes left, and the new one must last longer than that. */
const MARGIN = 6 * MINUTE;

/** Gives the keys that `aws login` cached, which last 15 minutes, and refreshes them as the provider does. */
export async function signInCredentials(
  source: LoginSource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  const { env, cwd } = config;
  const folder = firstSet(env, 'AWS_LOGIN_CACHE_DIRECTORY') ?? join(awsHome(env), '.aws', 'login', 'cache');
  const file = resolvePath(
    cwd,
    join(folder, `${createHash('sha256').update(source.session).digest('hex')}.json`),
  );
  const read = () =>
    CachedLogin.safeParse(parseJson(readTextIfPresent(cwd, file, 'the login cache') ?? '')).data;
  const cached = read();
  if (!cached) throw loginEnded(source, config, `${loginBehind(source, config).label} is missing`);
  if (expiryOf(cached) > Date.now() + MARGIN) return credentialsOf(cached);
  try {
    const fresh = await refresh(cached, source, config, signal);
    // The old refresh token is spent, so the provider and the AWS CLI must get the new one.
    orUndefined(() => writeAtomically(file, JSON.stringify(fresh), 0o600));
    return credentialsOf(fresh);
  } catch (error) {
    // Another program may have spent the refresh token first, and saved what it got.
    const latest = read() ?? cached;
    if (expiryOf(latest) > Date.now()) return credentialsOf(latest);
    throw error;
  }
}

async function refresh(
  login: CachedLogin,
  source: LoginSource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<CachedLogin> {
  const { clientId, refreshToken } = login;
  const { label } = loginBehind(source, config);
  const region = login.signInRegion || source.region || config.loginRegion;
  if (!region) throw new TfauthError(`cannot renew ${label} without a region. Add region to the profile`);
  const url = serviceUrl(config, 'signin', region, 'v1/token');
  const dpop = orUndefined(() => proofOfKey(login.dpopKey, url));
  if (!dpop) throw loginEnded(source, config, `${label} has a damaged key`);
  const headers = { 'content-type': 'application/json', dpop };
  const body = JSON.stringify({ clientId, grantType: 'refresh_token', refreshToken });
  const reply = await callAws(url, { method: 'POST', headers, body }, config, signal);
  if (reply.status !== 200) {
    const said = describeFailure(reply).replaceAll(refreshToken, '[redacted]');
    if (reply.errorCode === 'INSUFFICIENT_PERMISSIONS')
      throw new TfauthError(`cannot renew ${label} (${said}). Allow signin:CreateOAuth2Token`);
    if (isBusy(reply.status) || !reply.errorCode)
      throw new TfauthError(`cannot renew ${label} (${said}). Try again later`);
    throw loginEnded(source, config, `${label} has expired (${said})`);
  }
  const fresh = parseReply(Refreshed, reply.body, 'AWS Sign-In');
  const expiresAt = new Date(Date.now() + fresh.expiresIn * SECOND).toISOString().replace(/\.\d+Z$/, 'Z');
  const accessToken = { ...login.accessToken, ...fresh.accessToken, expiresAt };
  return { ...login, accessToken, refreshToken: fresh.refreshToken };
}

/** The DPoP proof of RFC 9449, which shows that the sender holds the key that the login is bound to. */
function proofOfKey(pem: string, url: URL): string {
  const key = createPrivateKey(pem);
  const signed = [
    { typ: 'dpop+jwt', alg: 'ES256', jwk: createPublicKey(key).export({ format: 'jwk' }) },
    { jti: randomUUID(), htm: 'POST', htu: url.href, iat: Math.floor(Date.now() / SECOND) },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  const signature = sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' });
  return `${signed}.${signature.toString('base64url')}`;
}

function credentialsOf(login: CachedLogin): AwsCredentials {
  const { accessKeyId, secretAccessKey, sessionToken } = login.accessToken;
  return { accessKeyId, secretAccessKey, sessionToken, expiresAt: expiryOf(login) };
}

function expiryOf({ accessToken }: CachedLogin): number {
  return parseTime(accessToken.expiresAt) ?? 0;
}
