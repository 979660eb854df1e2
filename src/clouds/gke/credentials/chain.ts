import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import type { AccessToken } from '../../cloud.ts';
import { CLOUD_SCOPE, DEFAULT_UNIVERSE, type GoogleConfig } from '../config.ts';
import type { Context } from '../http.ts';
import { tokenInfoIfKnown } from '../token-info.ts';
import { federateOnce } from './federation.ts';
import { logInWithFile } from './from-file.ts';
import { type Impersonation, impersonate, impersonationUrl } from './impersonation.ts';
import { metadataToken } from './metadata.ts';
import { exists, gcloudDefaultsFile, pathOrContents, readText, shownPath } from './read-file.ts';
import { type CredentialsFile, parseCredentials } from './schema.ts';

/** A token that the user supplied, which tfauth can use and cannot renew. */
export interface FixedToken {
  readonly token: string;
  readonly origin: string;
}

/** Logs in as the provider does: with its credentials, then its impersonation, then that of the token source. */
export async function logIn(config: GoogleConfig, context: Context): Promise<AccessToken | FixedToken> {
  const provider = await providerToken(config, context);
  return config.tokenSource ? actAs(config.tokenSource, provider, config, context) : provider;
}

async function providerToken(config: GoogleConfig, context: Context): Promise<AccessToken | FixedToken> {
  const { impersonate: target, scopes, universe } = config;
  if (!target) return ownToken(config, context);
  const caller = await ownToken({ ...config, scopes: [CLOUD_SCOPE] }, context);
  const url = impersonationUrl(target.account, universe);
  return actAs({ url, delegates: target.delegates, scopes }, caller, config, context);
}

async function actAs(
  target: Impersonation,
  caller: AccessToken | FixedToken,
  config: GoogleConfig,
  context: Context,
): Promise<AccessToken> {
  const access = await impersonate(caller.token, target, context);
  const callerEnd =
    'origin' in caller
      ? (await tokenInfoIfKnown(caller.token, config, context))?.expiresAt
      : caller.loginEndsAt;
  return { ...access, loginEndsAt: callerEnd && Math.max(callerEnd, access.expiresAt) };
}

async function ownToken(config: GoogleConfig, context: Context): Promise<AccessToken | FixedToken> {
  const { credentials, scopes, universe } = config;
  if (credentials.kind === 'external') return federateOnce(credentials.block, config, context);
  if (credentials.kind === 'token') {
    return {
      token: (await pathOrContents(credentials.value, credentials.origin, context)).trim(),
      origin: credentials.origin,
    };
  }
  const file = await (credentials.kind === 'credentials'
    ? givenCredentials(credentials, context)
    : defaultCredentials(context));
  if (!file) return metadataToken(scopes, context);
  const fileUniverse = file.universe_domain || DEFAULT_UNIVERSE;
  if (fileUniverse !== universe) {
    throw new TfauthError(
      `the Google credentials are for ${fileUniverse}, not ${universe}; set universe_domain to match them`,
    );
  }
  return logInWithFile(file, scopes, context);
}

async function givenCredentials(
  { value, origin }: { readonly value: string; readonly origin: string },
  context: Context,
): Promise<CredentialsFile> {
  const text = await pathOrContents(value, origin, context);
  if (text !== value || text.trimStart().startsWith('{')) return parseCredentials(text, origin);
  throw new TfauthError(
    `${origin} is not JSON, and ${shownPath(value)} does not exist; give a credentials file's path or its contents`,
  );
}

async function defaultCredentials(context: Context): Promise<CredentialsFile | undefined> {
  const variable = 'GOOGLE_APPLICATION_CREDENTIALS';
  const named = firstSet(context.env, variable);
  if (named) return parseCredentials(await readText(named, variable, context), `the file in ${variable}`);
  const file = gcloudDefaultsFile(context.env);
  return (await exists(file, context))
    ? parseCredentials(await readText(file, 'gcloud', context), file)
    : undefined;
}
