import type { Request } from '../serve.ts';
import {
  bearerOf,
  DEFAULT_SCOPES,
  type Directory,
  EMAIL_SCOPE,
  formOf,
  OAUTH_CLIENT,
  secondsLeft,
  tokenReply,
} from './directory.ts';
import { oauthError } from './errors.ts';
import { verifyJwt } from './jwt.ts';

/** The token endpoint: signed assertions of service accounts, and people's refresh tokens. */
export function answerToken(request: Request, directory: Directory) {
  const form = formOf(request);
  if (form.grant_type === 'refresh_token') return refresh(form, request, directory);
  if (form.grant_type !== 'urn:ietf:params:oauth:grant-type:jwt-bearer') {
    throw oauthError('unsupported_grant_type', `Invalid grant_type: ${form.grant_type}`);
  }
  const claims = verifyJwt(form.assertion ?? '', ({ iss }) => directory.accounts.get(String(iss))?.publicKey);
  const account = directory.accounts.get(String(claims?.iss));
  if (!claims || !account) throw oauthError('invalid_grant', 'Invalid JWT Signature.');
  if (claims.aud !== request.url.href)
    throw oauthError('invalid_grant', 'Invalid JWT: Failed audience check.');
  return tokenReply(directory.issue(account, String(claims.scope).split(' ')));
}

/** Refuses a federated token, alive or not: the least helpful thing that Google might do. */
export function answerTokenInfo(request: Request, directory: Directory) {
  const grant = directory.live(bearerOf(request));
  if (!grant || grant.account.kind === 'federated') throw oauthError('invalid_token', 'Invalid Value');
  const { kind, id, name } = grant.account;
  return {
    azp: kind === 'user' ? OAUTH_CLIENT.client_id : id,
    scope: grant.scopes.join(' '),
    expires_in: String(secondsLeft(grant)),
    ...(grant.scopes.includes(EMAIL_SCOPE) && { email: name, ...(kind === 'user' && { sub: id }) }),
  };
}

export function answerUserInfo(request: Request, directory: Directory) {
  const { id, name } = directory.caller(request, EMAIL_SCOPE);
  return { sub: id, email: name, email_verified: true };
}

export function answerMetadata(request: Request, account: string | undefined, directory: Directory) {
  const headers = { 'metadata-flavor': 'Google' };
  if (request.headers['metadata-flavor'] !== 'Google')
    return { status: 403, headers, body: 'Missing Metadata-Flavor' };
  const attached = directory.accounts.get(account ?? '');
  if (!attached || request.url.pathname !== '/computeMetadata/v1/instance/service-accounts/default/token') {
    return { status: 404, headers, body: 'Not Found' };
  }
  const scopes = request.url.searchParams.get('scopes')?.split(',') ?? DEFAULT_SCOPES;
  return { headers, body: tokenReply(directory.issue(attached, scopes)) };
}

function refresh(form: Record<string, string | undefined>, request: Request, directory: Directory) {
  const basic = Buffer.from(request.headers.authorization?.replace('Basic ', '') ?? '', 'base64').toString();
  const client = basic || `${form.client_id}:${form.client_secret}`;
  if (client !== `${OAUTH_CLIENT.client_id}:${OAUTH_CLIENT.client_secret}`) {
    throw oauthError('invalid_client', 'The OAuth client was not found.');
  }
  const account = directory.refreshTokens.get(form.refresh_token ?? '');
  if (!account) throw oauthError('invalid_grant', 'Token has been expired or revoked.');
  return tokenReply(directory.issue(account, DEFAULT_SCOPES));
}
