import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { isShortLived } from '../../assertion.ts';
import type { AccessToken } from '../../cloud.ts';
import { LoginEndedError } from '../../login.ts';
import { loginOf } from '../../remedies.ts';
import { CLOUD_SCOPE, type CredentialsChoice, DEFAULT_UNIVERSE, type GoogleConfig } from '../config.ts';
import type { Context } from '../http.ts';
import { tokenInfoIfKnown } from '../token-info.ts';
import { federateOnce } from './federation.ts';
import { logInWithFile } from './from-file.ts';
import { type Impersonation, impersonate, impersonationUrl } from './impersonation.ts';
import { metadataToken } from './metadata.ts';
import { exists, gcloudDefaultsFile, pathOrContents, readText, shownPath } from './read-file.ts';
import { type CredentialsFile, parseCredentials } from './schema.ts';
import { subjectToken } from './subject-token.ts';

/** A token that the user supplied, which tfauth can use and cannot renew. */
export interface FixedToken {
  readonly token: string;
  readonly origin: string;
}

/** Logs in as the provider does: with its credentials, then its impersonation, then that of the token source. */
export async function logIn(config: GoogleConfig, context: Context): Promise<AccessToken | FixedToken> {
  if (config.gcloud) return (await import('./gcloud.ts')).gcloudToken(config, context);
  const provider = await providerToken(config, context);
  return config.tokenSource ? actAs(config.tokenSource, provider, config, context) : provider;
}

export function fixedTokenEnded({ origin }: FixedToken): LoginEndedError {
  const problem = `${origin} is a fixed token that Google no longer accepts`;
  return new LoginEndedError(loginOf('google-token', origin, {}), problem);
}

/** Whether the login is an assertion that was given once, and soon ends. */
export async function usesShortAssertion({ credentials }: GoogleConfig, context: Context): Promise<boolean> {
  if (credentials.kind === 'external') return isShortLived(credentials.block.identity_token);
  if (credentials.kind === 'token') return false;
  const file = await credentialsFile(credentials, context);
  const account = file?.type === 'impersonated_service_account' ? file.source_credentials : file;
  if (account?.type !== 'external_account' || !account.credential_source.file) return false;
  return isShortLived(await subjectToken(account, context));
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
  const access = await impersonate(caller.token, target, context).catch(async (error) => {
    const hasEnded = 'origin' in caller && (await tokenInfoIfKnown(caller.token, config, context))?.expired;
    throw hasEnded ? fixedTokenEnded(caller) : error;
  });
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
  const file = await credentialsFile(credentials, context);
  if (!file) return metadataToken(scopes, context);
  const fileUniverse = file.universe_domain || DEFAULT_UNIVERSE;
  if (fileUniverse !== universe) {
    throw new TfauthError(
      `the Google credentials are for ${fileUniverse}, not ${universe}; set universe_domain to match them`,
    );
  }
  return logInWithFile(file, scopes, context);
}

function credentialsFile(choice: CredentialsChoice, context: Context): Promise<CredentialsFile | undefined> {
  return choice.kind === 'credentials' ? givenCredentials(choice, context) : defaultCredentials(context);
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
