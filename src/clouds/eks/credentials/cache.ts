import { createHash } from 'node:crypto';
import { isAbsolute } from 'node:path';
import { MINUTE, SECOND } from '../../../base/duration.ts';
import { TfauthError } from '../../../base/errors.ts';
import { withTimeout } from '../../../base/timeout.ts';
import { type Settings, stsEndpoint } from '../config.ts';
import { SharedWork } from '../shared-work.ts';
import { type Login, rootOf, type Session } from './types.ts';

interface Held {
  readonly session: Session;
  readonly obtainedAt: number;
}

/** Enough life for a call to AWS. */
const ONE_CALL = MINUTE;
/** How long a renewal may take while the session in hand would still do. */
const TIMEOUT = 5 * SECOND;
/** An expiry that passed this recently may still lie ahead by AWS's clock. */
const CLOCK_TOLERANCE = 5 * MINUTE;

const held = new Map<string, Held>();
const renewals = new SharedWork<Session>('the AWS login');

/** A session that lasts for `needed` more milliseconds, or as long as the login allows. */
export async function sessionFor(
  login: Login,
  settings: Settings,
  signal: AbortSignal,
  needed = ONE_CALL,
): Promise<Session> {
  if (login.kind === 'keys') return alive(login.session, settings, signal);
  const key = loginKey(login, settings);
  const before = held.get(key);
  if (before && lastsFor(before, needed)) return before.session;

  const renew = (limit: AbortSignal) =>
    renewals.run(key, limit, async (shared) => {
      const session = await obtain(login, settings, shared);
      const usable = await alive(session, settings, shared);
      held.set(key, { session, obtainedAt: Date.now() });
      return usable;
    });
  if (!before || signal.aborted || remaining(before.session) < ONE_CALL) return renew(signal);
  try {
    return await withTimeout(TIMEOUT, signal, renew);
  } catch (error) {
    // A shorter token rides out an outage.
    if (signal.aborted || remaining(before.session) <= 0) throw error;
    return before.session;
  }
}

/** Equal only where the same login would give the same principal. */
export function loginKey(login: Login, settings: Settings): string {
  const { kind } = rootOf(login);
  const { env, cwd, args, profile } = settings;
  // A program can read any variable.
  const relevant = Object.entries(env).filter(
    ([name]) => kind === 'process' || /^(?:AWS_|HOME$|USERPROFILE$)/.test(name),
  );
  const parts = [
    login,
    relevant.sort(),
    profile,
    stsEndpoint(settings),
    args.blocks('endpoints').map((block) => block.text('sso')),
    kind === 'instance' && [args.text('ec2_metadata_service_endpoint'), args.flag('skip_metadata_api_check')],
    isFolderBound(login, settings) && cwd,
  ];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

export function isFolderBound(login: Login, { shared, env }: Settings): boolean {
  const root = rootOf(login);
  const relative = (path: string | undefined) => Boolean(path && !isAbsolute(path));
  return (
    shared.folderBound ||
    root.kind === 'process' ||
    (root.kind === 'web-identity' && 'file' in root.token && relative(root.token.file)) ||
    (root.kind === 'container' && relative(env.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE))
  );
}

async function obtain(login: Login, settings: Settings, signal: AbortSignal): Promise<Session> {
  switch (login.kind) {
    case 'keys':
      return login.session;
    case 'role': {
      const source = await sessionFor(login.source, settings, signal);
      return (await import('./sts.ts')).assumeRole(login.role, source, settings, signal);
    }
    case 'web-identity':
      return (await import('./sts.ts')).assumeWebIdentity(login, settings, signal);
    case 'sso':
      return (await import('./sso.ts')).ssoSession(login, settings, signal);
    case 'process':
      return (await import('./process.ts')).processSession(login, settings, signal);
    case 'container':
      return (await import('./container.ts')).containerSession(settings, signal);
    case 'instance':
      return (await import('./imds.ts')).instanceSession(settings, signal);
  }
}

/** A session too short ever to last that long is still shared while it is as good as new. */
function lastsFor({ session, obtainedAt }: Held, needed: number): boolean {
  const life = (session.expiresAt ?? Infinity) - obtainedAt;
  return remaining(session) >= Math.min(needed, life * 0.99);
}

function remaining({ expiresAt = Infinity }: Session): number {
  return expiresAt - Date.now();
}

/** The stated expiry may be left over from an earlier login, and the provider ignores it, so STS has the last word. */
async function alive(session: Session, settings: Settings, signal: AbortSignal): Promise<Session> {
  if (remaining(session) > 0) return session;
  const { acceptsKeys } = await import('../identify.ts');
  if (await acceptsKeys(session, settings, signal).catch(() => false)) {
    const mayBeTrue = remaining(session) > -CLOCK_TOLERANCE;
    return {
      ...session,
      expiresAt: mayBeTrue ? Date.now() + ONE_CALL : undefined,
      renewableUntil: undefined,
    };
  }
  const ended = new Date(session.expiresAt ?? 0).toISOString();
  throw new TfauthError(`the AWS session expired at ${ended}. Log in to AWS again, and check the clock`);
}
