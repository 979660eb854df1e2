import { createPrivateKey } from 'node:crypto';
import { ExternalAccountAuthorizedUserClient, JWT, JWTAccess, UserRefreshClient } from 'google-auth-library';
import { HOUR, SECOND } from '../../../base/duration.ts';
import { TfauthError } from '../../../base/errors.ts';
import type { AccessToken } from '../../cloud.ts';
import type { LoginKind } from '../../login.ts';
import { loginOf } from '../../remedies.ts';
import { CLOUD_SCOPE, DEFAULT_UNIVERSE } from '../config.ts';
import { type Context, type ResponseError, step } from '../http.ts';
import { issuedToken, Transporter } from '../transporter.ts';
import { federate } from './federation.ts';
import { impersonate } from './impersonation.ts';
import type { CredentialsFile, ServiceAccountKey } from './schema.ts';

const TOKEN_URL = 'https://oauth2.googleapis.com/token';
const LOG_IN_AGAIN = 'run "gcloud auth application-default login"';

/** Each call builds a new library client, so no token comes from a cache. */
export async function logInWithFile(
  file: CredentialsFile,
  scopes: readonly string[],
  context: Context,
): Promise<AccessToken> {
  switch (file.type) {
    case 'service_account':
      return logInWithKey(file, scopes, context);
    case 'external_account':
      return federate(file, scopes, context);
    case 'authorized_user': {
      const client = new UserRefreshClient({
        clientId: file.client_id,
        clientSecret: file.client_secret,
        refreshToken: file.refresh_token,
        transporter: new Transporter(context, file.token_uri || TOKEN_URL),
      });
      const { credentials } = await step(
        'renew your Google login',
        LOG_IN_AGAIN,
        () => client.refreshAccessToken(),
        ifEnded('google-user', 'your Google login'),
      );
      return issuedToken(credentials);
    }
    case 'external_account_authorized_user': {
      const client = new WorkforceClient({
        ...file,
        audience: '',
        token_info_url: '',
        transporter: new Transporter(context),
      });
      return step(
        'renew your Google workforce login',
        LOG_IN_AGAIN,
        () => client.newToken(),
        ifEnded('google-user', 'your Google login'),
      );
    }
    case 'impersonated_service_account': {
      const { token } = await logInWithFile(file.source_credentials, [CLOUD_SCOPE], context);
      const url = file.service_account_impersonation_url;
      return impersonate(token, { url, delegates: file.delegates ?? [], scopes }, context);
    }
  }
}

async function logInWithKey(
  key: ServiceAccountKey,
  scopes: readonly string[],
  context: Context,
): Promise<AccessToken> {
  checkKey(key);
  if ((key.universe_domain || DEFAULT_UNIVERSE) !== DEFAULT_UNIVERSE) return selfSigned(key, scopes);
  const tokenUrl = key.token_uri || TOKEN_URL;
  const client = new JWT({
    email: key.client_email,
    key: key.private_key,
    scopes: [...scopes],
    additionalClaims: { aud: key.audience || tokenUrl },
    transporter: new Transporter(context, tokenUrl),
  });
  const remedy =
    "check that the key and its account are still enabled, and that this machine's clock is right";
  const ended = ifEnded('google-key', `the key of ${key.client_email}`);
  return issuedToken(await step(`log in as ${key.client_email}`, remedy, () => client.authorize(), ended));
}

/** `invalid_grant` is OAuth's word for a key or refresh token that has expired or was revoked. */
function ifEnded(kind: LoginKind, label: string) {
  return ({ errorCode }: ResponseError) =>
    errorCode === 'invalid_grant' ? loginOf(kind, label, {}) : undefined;
}

/** A universe domain other than googleapis.com has no token endpoint: the signed JWT is the token. */
function selfSigned(key: ServiceAccountKey, scopes: readonly string[]): AccessToken {
  const expiresAt = Date.now() + HOUR - SECOND;
  const signer = new JWTAccess(key.client_email, key.private_key, key.private_key_id);
  const header = signer.getRequestHeaders(undefined, undefined, scopes.join(' ')).get('authorization');
  return issuedToken({ access_token: header?.replace('Bearer ', ''), expiry_date: expiresAt });
}

function checkKey(key: ServiceAccountKey): void {
  try {
    createPrivateKey(key.private_key);
  } catch {
    throw new TfauthError(
      `the private_key of ${key.client_email} is not a PEM key; check that its line breaks survived copying`,
    );
  }
}

/** The library's public methods do not return the expiry of a workforce token. */
class WorkforceClient extends ExternalAccountAuthorizedUserClient {
  async newToken(): Promise<AccessToken> {
    return issuedToken(await this.refreshAccessTokenAsync());
  }
}
