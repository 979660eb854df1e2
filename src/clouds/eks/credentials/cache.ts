import { createHash } from 'node:crypto';
import { isAbsolute } from 'node:path';
import { MINUTE, SECOND } from '../../../base/duration.ts';
import { perCommand } from '../../../base/process/guest.ts';
import { withTimeout } from '../../../base/timeout.ts';
import { LoginEndedError } from '../../login.ts';
import { type AwsConfig, customEndpoint, loginEndpoint } from '../config.ts';
import { SharedWork } from '../shared-work.ts';
import { dependsOnProviderVersion } from './chain.ts';
import { loginEnded } from './ended.ts';
import { type AwsCredentials, type CredentialSource, rootOf } from './types.ts';

interface CacheEntry {
  readonly credentials: AwsCredentials;
  readonly obtainedAt: number;
}

/** Credentials must last this long to be used for a call to AWS. */
const ONE_CALL = MINUTE;
/** How long a renewal may take while the cached credentials are still usable. */
const TIMEOUT = 5 * SECOND;
/** An expiry that passed this recently may still be in the future by AWS's clock. */
const CLOCK_TOLERANCE = 5 * MINUTE;

const cache = perCommand(() => new Map<string, CacheEntry>());
const renewals = perCommand(() => new SharedWork<AwsCredentials>('the AWS login'));

/** Returns credentials that last for `needed` more milliseconds, or as long as their source allows. */
export async function credentialsFor(
  source: CredentialSource,
  config: AwsConfig,
  signal: AbortSignal,
  needed = ONE_CALL,
): Promise<AwsCredentials> {
  if (source.kind === 'keys') return unexpired(source.credentials, source, config, signal);
  const key = cacheKey(source, config);
  const before = cache().get(key);
  if (before && lastsFor(before, needed)) return before.credentials;

  const renew = (limit: AbortSignal) =>
    renewals().run(key, limit, async (shared) => {
      const credentials = await obtain(source, config, shared);
      const usable = await unexpired(credentials, source, config, shared);
      cache().set(key, { credentials, obtainedAt: Date.now() });
      return usable;
    });
  if (!before || signal.aborted) return renew(signal);
  const { credentials } = before;
  try {
    return await (remaining(credentials) < ONE_CALL ? renew(signal) : withTimeout(TIMEOUT, signal, renew));
  } catch (error) {
    // A token with a shorter life is better than none.
    if (signal.aborted || remaining(credentials) <= 0) throw error;
    if (error instanceof LoginEndedError) return { ...credentials, renewableUntil: credentials.expiresAt };
    // In the session's last minute the outage is reported, while the user can still act on it.
    if (remaining(credentials) < ONE_CALL) throw error;
    return credentials;
  }
}

/** Drops the cached credentials of a source, and of those that it draws on. */
export function forget(source: CredentialSource, config: AwsConfig): void {
  cache().delete(cacheKey(source, config));
  if (source.kind === 'role') forget(source.source, config);
}

/** Two sources have the same key only if they give the same principal. */
export function cacheKey(source: CredentialSource, config: AwsConfig): string {
  const { kind } = rootOf(source);
  const { env, cwd, args, profile } = config;
  // The session of an early login must be found again, whichever region the provider turns out to have.
  if (source.kind === 'web-identity')
    return hash([source, customEndpoint(config, 'sts'), isFolderBound(source, config) && cwd]);
  // A credential program can read any variable.
  const relevant = Object.entries(env).filter(
    ([name]) => kind === 'process' || /^(?:AWS_|HOME$|USERPROFILE$)/.test(name),
  );
  return hash([
    source,
    relevant.sort(),
    profile,
    loginEndpoint(config),
    args.blocks('endpoints').map((block) => block.text('sso')),
    kind === 'instance' && [args.text('ec2_metadata_service_endpoint'), args.flag('skip_metadata_api_check')],
    isFolderBound(source, config) && cwd,
  ]);
}

function hash(parts: unknown): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

export function isFolderBound(source: CredentialSource, config: AwsConfig): boolean {
  const { shared, env } = config;
  const root = rootOf(source);
  const relative = (path: string | undefined) => Boolean(path && !isAbsolute(path));
  return (
    shared.folderBound ||
    dependsOnProviderVersion(config) ||
    root.kind === 'process' ||
    (root.kind === 'login' && relative(env.AWS_LOGIN_CACHE_DIRECTORY)) ||
    (root.kind === 'web-identity' && 'file' in root.token && relative(root.token.file)) ||
    (root.kind === 'container' && relative(env.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE))
  );
}

async function obtain(
  source: CredentialSource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  switch (source.kind) {
    case 'keys':
      return source.credentials;
    case 'role': {
      const caller = await credentialsFor(source.source, config, signal);
      return (await import('./sts.ts')).assumeRole(source.role, caller, config, signal);
    }
    case 'web-identity':
      return (await import('./sts.ts')).assumeWebIdentity(source, config, signal);
    case 'sso':
      return (await import('./sso.ts')).ssoCredentials(source, config, signal);
    case 'login':
      return (await import('./sign-in.ts')).signInCredentials(source, config, signal);
    case 'process':
      return (await import('./process.ts')).processCredentials(source, config, signal);
    case 'container':
      return (await import('./container.ts')).containerCredentials(config, signal);
    case 'instance':
      return (await import('./imds.ts')).instanceCredentials(config, signal);
  }
}

/** Credentials whose whole life is shorter than `needed` are still reused while they are almost new. */
function lastsFor({ credentials, obtainedAt }: CacheEntry, needed: number): boolean {
  const life = (credentials.expiresAt ?? Infinity) - obtainedAt;
  return remaining(credentials) >= Math.min(needed, life * 0.99);
}

function remaining({ expiresAt = Infinity }: AwsCredentials): number {
  return expiresAt - Date.now();
}

/** Asks STS about credentials that seem expired: their stated expiry may be stale, and the provider ignores it. */
async function unexpired(
  credentials: AwsCredentials,
  source: CredentialSource,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  if (remaining(credentials) > 0) return credentials;
  const { acceptsKeys } = await import('../identify.ts');
  if (await acceptsKeys(credentials, config, signal).catch(() => false)) {
    const mayBeTrue = remaining(credentials) > -CLOCK_TOLERANCE;
    const expiresAt = mayBeTrue ? Date.now() + ONE_CALL : undefined;
    return { ...credentials, expiresAt, renewableUntil: undefined };
  }
  const ended = new Date(credentials.expiresAt ?? 0).toISOString();
  throw loginEnded(source, config, `the AWS session expired at ${ended}`);
}
