import { type KeyObject, randomBytes, randomInt } from 'node:crypto';
import type { Request } from '../serve.ts';
import { apiError, oauthError } from './errors.ts';

export const PROJECT = 'lab-project';
export const CLOUD_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
export const EMAIL_SCOPE = 'https://www.googleapis.com/auth/userinfo.email';
export const DEFAULT_SCOPES = [CLOUD_SCOPE, EMAIL_SCOPE];
export const OAUTH_CLIENT = {
  client_id: '1234-lab.apps.googleusercontent.com',
  client_secret: 'lab-client-secret',
};

export interface Account {
  readonly kind: 'service' | 'user' | 'federated';
  /** An email address, or a federated `principal://` name. */
  readonly name: string;
  readonly id: string;
  /** Who may impersonate it. */
  readonly tokenCreators: readonly string[];
  publicKey?: KeyObject;
}

export interface Grant {
  readonly token: string;
  readonly account: Account;
  readonly scopes: readonly string[];
  readonly issuedAt: number;
  expiresAt: number;
}

/** Google's accounts, and the tokens that it has issued to them. */
export class Directory {
  /** Milliseconds; applies to tokens issued from now on. */
  tokenLifetime = 3_600_000;
  readonly accounts = new Map<string, Account>();
  readonly refreshTokens = new Map<string, Account>();
  readonly grants = new Map<string, Grant>();
  /** The names of the accounts that get no more tokens. */
  readonly ended = new Set<string>();
  readonly denials = new Set<{ name: string; permission: string }>();

  add(kind: Account['kind'], name: string, tokenCreators: readonly string[] = []): Account {
    const account = { kind, name, tokenCreators, id: `1${randomInt(1e9, 1e10)}${randomInt(1e9, 1e10)}` };
    this.accounts.set(name, account);
    return account;
  }

  issue(account: Account, scopes: readonly string[], longest = this.tokenLifetime): Grant {
    if (this.ended.has(account.name)) throw oauthError('invalid_grant', 'Token has been expired or revoked.');
    const unknown = scopes.find((scope) => !scope.startsWith('https://www.googleapis.com/auth/'));
    if (scopes.length === 0 || unknown !== undefined) throw apiError(400, `Invalid OAuth scope: ${unknown}`);
    const token = `ya29.${randomBytes(24).toString('base64url')}`;
    const issuedAt = Date.now();
    const grant = {
      token,
      account,
      scopes,
      issuedAt,
      expiresAt: issuedAt + Math.min(longest, this.tokenLifetime),
    };
    this.grants.set(token, grant);
    return grant;
  }

  live(token: string): Grant | undefined {
    const grant = this.grants.get(token);
    return grant && grant.expiresAt > Date.now() ? grant : undefined;
  }

  /** Who is calling an API. */
  caller(request: Request, scope = CLOUD_SCOPE): Account {
    const grant = this.live(bearerOf(request));
    if (!grant) throw apiError(401, 'Request had invalid authentication credentials.');
    if (!grant.scopes.includes(scope)) throw apiError(403, 'Request had insufficient authentication scopes.');
    return grant.account;
  }

  isDenied({ name }: Account, permission: string): boolean {
    return [...this.denials].some((denial) => denial.name === name && denial.permission === permission);
  }
}

export const bearerOf = (request: Request) =>
  request.headers.authorization?.match(/^Bearer (.+)$/)?.[1] ?? '';

export const secondsLeft = (grant: Grant) => Math.round((grant.expiresAt - Date.now()) / 1000);

export const tokenReply = (grant: Grant) => ({
  access_token: grant.token,
  expires_in: secondsLeft(grant),
  token_type: 'Bearer',
});

export function formOf(request: Request): Record<string, string | undefined> {
  const isForm = request.headers['content-type']?.startsWith('application/x-www-form-urlencoded');
  if (request.method !== 'POST' || !isForm) throw apiError(400, 'Expected a POST of a form.');
  return Object.fromEntries(new URLSearchParams(request.body));
}
