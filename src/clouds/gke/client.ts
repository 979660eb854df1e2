import { HOUR } from '../../base/duration.ts';
import { FixedTokenError, messageOf, TfauthError } from '../../base/errors.ts';
import { redact } from '../../base/redact.ts';
import type { AccessToken, CloudClient, CloudRequest } from '../cloud.ts';
import { remedyLine } from '../login.ts';
import { remedyFor } from '../remedies.ts';
import { findCluster } from './clusters.ts';
import { type GoogleConfig, readGoogleConfig, TOKEN_VARIABLE } from './config.ts';
import { type FixedToken, fixedTokenEnded, logIn, usesShortAssertion } from './credentials/chain.ts';
import { IDENTITY_TOKEN } from './credentials/federation.ts';
import type { Context } from './http.ts';
import { identifyToken, tokenInfoIfKnown } from './token-info.ts';

const USE_RENEWABLE =
  'give the provider a login in its place (credentials, application defaults or workload identity federation), ' +
  'with impersonate_service_account to act as another account';

export function createGkeClient(): CloudClient {
  return {
    mint: (request) =>
      withContext(request, async (config, context) => {
        const issuedAt = Date.now();
        const access = await logIn(config, context);
        if ('origin' in access && access.token === request.replacing) {
          throw cannotRenew(access);
        }
        const minted = 'origin' in access ? await checkFixedToken(access, config, context) : access;
        const loginRemedy = minted.loginEndsAt === undefined ? undefined : remedyForEnd(config, context);
        return {
          ...minted,
          issuedAt: minted.issuedAt ?? issuedAt,
          loginRemedy,
          folderBound: context.folderBound,
        };
      }),
    identify: (token, request) =>
      withContext(request, (config, context) => identifyToken(token, config, context)),
    describe: (request) =>
      withContext(request, async (config, context) => {
        const { token } = await logIn(config, context);
        return findCluster(request.cluster, token, config, context);
      }),
    checkLogin: (request) =>
      withContext(request, async (config, context) => {
        const access = await logIn(config, context);
        if ('origin' in access && (await identifyToken(access.token, config, context)).expired)
          throw fixedTokenEnded(access);
      }),
    logInEarly: (request) =>
      withContext(request, async (config, context) => {
        if (await usesShortAssertion(config, context)) await logIn(config, context);
      }),
  };
}

function remedyForEnd({ credentials: { kind } }: GoogleConfig, { env }: Context): string {
  const argument = kind === 'external' ? IDENTITY_TOKEN : undefined;
  return remedyLine(remedyFor(kind === 'token' ? 'google-token' : 'google-federation', { env, argument }));
}

async function checkFixedToken(
  fixed: FixedToken,
  config: GoogleConfig,
  context: Context,
): Promise<AccessToken> {
  // The provider would use the token unchecked, so it is still returned if Google does not answer.
  const { expired, expiresAt } = (await tokenInfoIfKnown(fixed.token, config, context)) ?? {};
  if (expired) throw fixedTokenEnded(fixed);
  return { token: fixed.token, expiresAt: expiresAt ?? Date.now() + HOUR, loginEndsAt: expiresAt };
}

/** Only the variable is sure to stay fixed. The provider's argument may come from a data source, and change. */
function cannotRenew({ origin }: FixedToken): TfauthError {
  const message = `${origin} is a fixed token, which cannot be renewed; ${USE_RENEWABLE}`;
  return origin === TOKEN_VARIABLE ? new FixedTokenError(message) : new TfauthError(message);
}

async function withContext<T>(
  { identity, signal }: CloudRequest,
  action: (config: GoogleConfig, context: Context) => Promise<T>,
): Promise<T> {
  try {
    signal.throwIfAborted();
    return await action(readGoogleConfig(identity), { env: identity.env, cwd: identity.cwd, signal });
  } catch (error) {
    if (error instanceof TfauthError) throw error;
    if (signal.aborted)
      throw new TfauthError('Google gave no answer in time; check the network and any proxy');
    throw new TfauthError(
      `cannot use the Google credentials (${redact(messageOf(error))}); check their contents`,
    );
  }
}
