import { createHash } from 'node:crypto';
import { isAbsolute } from 'node:path';
import { MINUTE, SECOND } from '../../../base/duration.ts';
import { TfauthError } from '../../../base/errors.ts';
import { withTimeout } from '../../../base/timeout.ts';
import { type AwsConfig, stsEndpoint } from '../config.ts';
import { SharedWork } from '../shared-work.ts';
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

const cache = new Map<string, CacheEntry>();
const renewals = new SharedWork<AwsCredentials>('the AWS login');

/** Returns credentials that last for `needed` more milliseconds, or as long as their source allows. */
export async function credentialsFor(
  source: CredentialSource,
  config: AwsConfig,
  signal: AbortSignal,
  needed = ONE_CALL,
): Promise<AwsCredentials> {
  if (source.kind === 'keys') return unexpired(source.credentials, config, signal);
  const key = cacheKey(source, config);
  const before = cache.get(key);
  if (before && lastsFor(before, needed)) return before.credentials;

  const renew = (limit: AbortSignal) =>
    renewals.run(key, limit, async (shared) => {
      const credentials = await obtain(source, config, shared);
      const usable = await unexpired(credentials, config, shared);
      cache.set(key, { credentials, obtainedAt: Date.now() });
      return usable;
    });
  if (!before || signal.aborted || remaining(before.credentials) < ONE_CALL) return renew(signal);
  try {
    return await withTimeout(TIMEOUT, signal, renew);
  } catch (error) {
    // During an outage, a token with a shorter life is better than none.
    if (signal.aborted || remaining(before.credentials) <= 0) throw error;
    return before.credentials;
  }
}

/** Two sources have the same key only if they give the same principal. */
export function cacheKey(source: CredentialSource, config: AwsConfig): string {
  const { kind } = rootOf(source);
  const { env, cwd, args, profile } = config;
  // A credential program can read any variable.
  const relevant = Object.entries(env).filter(
    ([name]) => kind === 'process' || /^(?:AWS_|HOME$|USERPROFILE$)/.test(name),
  );
  const parts = [
    source,
    relevant.sort(),
    profile,
    stsEndpoint(config),
    args.blocks('endpoints').map((block) => block.text('sso')),
    kind === 'instance' && [args.text('ec2_metadata_service_endpoint'), args.flag('skip_metadata_api_check')],
    isFolderBound(source, config) && cwd,
  ];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

export function isFolderBound(source: CredentialSource, { shared, env }: AwsConfig): boolean {
  const root = rootOf(source);
  const relative = (path: string | undefined) => Boolean(path && !isAbsolute(path));
  return (
    shared.folderBound ||
    root.kind === 'process' ||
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
  throw new TfauthError(`the AWS session expired at ${ended}. Log in to AWS again, and check the clock`);
}
