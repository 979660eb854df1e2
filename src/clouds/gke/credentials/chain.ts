import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { CLOUD_SCOPE, DEFAULT_UNIVERSE, type ProviderSettings } from '../config.ts';
import type { AccessToken, Session } from '../session.ts';
import { standingIfKnown } from '../token-info.ts';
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

/** Logs in as the provider does: its own credentials, then impersonation on top, then the token source's. */
export async function logIn(settings: ProviderSettings, session: Session): Promise<AccessToken | FixedToken> {
  const provider = await providerToken(settings, session);
  return settings.tokenSource ? actAs(settings.tokenSource, provider, settings, session) : provider;
}

async function providerToken(
  settings: ProviderSettings,
  session: Session,
): Promise<AccessToken | FixedToken> {
  const { impersonate: target, scopes, universe } = settings;
  if (!target) return ownToken(settings, session);
  const caller = await ownToken({ ...settings, scopes: [CLOUD_SCOPE] }, session);
  const url = impersonationUrl(target.account, universe);
  return actAs({ url, delegates: target.delegates, scopes }, caller, settings, session);
}

async function actAs(
  target: Impersonation,
  caller: AccessToken | FixedToken,
  settings: ProviderSettings,
  session: Session,
): Promise<AccessToken> {
  const access = await impersonate(caller.token, target, session);
  const callerEnd =
    'origin' in caller
      ? (await standingIfKnown(caller.token, settings, session))?.expiresAt
      : caller.loginEndsAt;
  return { ...access, loginEndsAt: callerEnd && Math.max(callerEnd, access.expiresAt) };
}

async function ownToken(settings: ProviderSettings, session: Session): Promise<AccessToken | FixedToken> {
  const { login, scopes, universe } = settings;
  if (login.kind === 'external') return federateOnce(login.block, settings, session);
  if (login.kind === 'token') {
    return { token: (await pathOrContents(login.value, login.origin, session)).trim(), origin: login.origin };
  }
  const file = await (login.kind === 'credentials'
    ? givenCredentials(login, session)
    : defaultCredentials(session));
  if (!file) return metadataToken(scopes, session);
  const fileUniverse = file.universe_domain || DEFAULT_UNIVERSE;
  if (fileUniverse !== universe) {
    throw new TfauthError(
      `the Google credentials are for ${fileUniverse}, not ${universe}; set universe_domain to match them`,
    );
  }
  return logInWithFile(file, scopes, session);
}

async function givenCredentials(
  { value, origin }: { readonly value: string; readonly origin: string },
  session: Session,
): Promise<CredentialsFile> {
  const text = await pathOrContents(value, origin, session);
  if (text !== value || text.trimStart().startsWith('{')) return parseCredentials(text, origin);
  throw new TfauthError(
    `${origin} is not JSON, and ${shownPath(value)} does not exist; give a credentials file's path or its contents`,
  );
}

async function defaultCredentials(session: Session): Promise<CredentialsFile | undefined> {
  const variable = 'GOOGLE_APPLICATION_CREDENTIALS';
  const named = firstSet(session.env, variable);
  if (named) return parseCredentials(await readText(named, variable, session), `the file in ${variable}`);
  const file = gcloudDefaultsFile(session.env);
  return (await exists(file, session))
    ? parseCredentials(await readText(file, 'gcloud', session), file)
    : undefined;
}
