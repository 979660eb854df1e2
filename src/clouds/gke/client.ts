import { HOUR } from '../../base/duration.ts';
import { FixedTokenError, messageOf, TfauthError } from '../../base/errors.ts';
import { redact } from '../../base/redact.ts';
import type { CloudClient, CloudRequest } from '../cloud.ts';
import { findCluster } from './clusters.ts';
import { type ProviderSettings, providerSettings, TOKEN_VARIABLE } from './config.ts';
import { type FixedToken, logIn } from './credentials/chain.ts';
import type { AccessToken, Session } from './session.ts';
import { identifyToken, standingIfKnown } from './token-info.ts';

const RENEWABLE_LOGINS =
  'give the provider a login in its place (credentials, application defaults or workload identity federation), ' +
  'with impersonate_service_account to act as another account';

export function createGkeClient(): CloudClient {
  return {
    mint: (request) =>
      withSession(request, async (settings, session) => {
        const issuedAt = Date.now();
        const access = await logIn(settings, session);
        if ('origin' in access && access.token === request.replacing) {
          throw spent(access, `, which cannot be renewed; ${RENEWABLE_LOGINS}`);
        }
        const minted = 'origin' in access ? await whileAlive(access, settings, session) : access;
        return { ...minted, issuedAt, folderBound: session.folderBound };
      }),
    identify: (token, request) =>
      withSession(request, (settings, session) => identifyToken(token, settings, session)),
    describe: (request) =>
      withSession(request, async (settings, session) => {
        const { token } = await logIn(settings, session);
        return findCluster(request.cluster, token, settings, session);
      }),
  };
}

async function whileAlive(
  fixed: FixedToken,
  settings: ProviderSettings,
  session: Session,
): Promise<AccessToken> {
  // The provider would use it unasked, so Google's silence is no reason to hold it back.
  const { expired, expiresAt } = (await standingIfKnown(fixed.token, settings, session)) ?? {};
  if (expired) throw spent(fixed, ` that Google no longer accepts; replace it, or ${RENEWABLE_LOGINS}`);
  return { token: fixed.token, expiresAt: expiresAt ?? Date.now() + HOUR, loginEndsAt: expiresAt };
}

/** The provider's own argument may come from a data source, and so be another in the next command. */
function spent({ origin }: FixedToken, rest: string): TfauthError {
  const message = `${origin} is a fixed token${rest}`;
  return origin === TOKEN_VARIABLE ? new FixedTokenError(message) : new TfauthError(message);
}

async function withSession<T>(
  { identity, signal }: CloudRequest,
  action: (settings: ProviderSettings, session: Session) => Promise<T>,
): Promise<T> {
  try {
    signal.throwIfAborted();
    return await action(providerSettings(identity), { env: identity.env, cwd: identity.cwd, signal });
  } catch (error) {
    if (error instanceof TfauthError) throw error;
    if (signal.aborted)
      throw new TfauthError('Google gave no answer in time; check the network and any proxy');
    throw new TfauthError(
      `cannot use the Google credentials (${redact(messageOf(error))}); check their contents`,
    );
  }
}
