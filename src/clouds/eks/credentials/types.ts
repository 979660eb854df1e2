import { TfauthError } from '../../../base/errors.ts';
import { isRecord, parseJson } from '../../../base/json.ts';

export interface Keys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

export interface AwsCredentials extends Keys {
  readonly expiresAt?: number | undefined;
  /** After this time, if it is set, the user must log in again to get new credentials. */
  readonly renewableUntil?: number | undefined;
}

/** AWS no longer accepts these credentials. The login behind them may still give new ones. */
export class RefusedCredentialsError extends TfauthError {
  constructor(readonly problem: string) {
    super(`${problem}. Log in to AWS again`);
  }
}

export interface Role {
  readonly arn: string;
  readonly sessionName?: string | undefined;
  readonly seconds?: number | undefined;
  readonly externalId?: string | undefined;
  readonly sourceIdentity?: string | undefined;
  readonly policy?: string | undefined;
  readonly policyArns?: readonly string[];
  readonly tags?: readonly (readonly [key: string, value: string])[];
  readonly transitiveTagKeys?: readonly string[];
}

/** Where credentials come from. A source is plain data, so that it can be part of a cache key. */
export type CredentialSource =
  | { readonly kind: 'keys'; readonly credentials: AwsCredentials }
  | { readonly kind: 'role'; readonly role: Role; readonly source: CredentialSource }
  | WebIdentitySource
  | SsoSource
  | LoginSource
  | ProcessSource
  | { readonly kind: 'container' }
  | { readonly kind: 'instance' };

export interface WebIdentitySource {
  readonly kind: 'web-identity';
  readonly role: Role;
  readonly token: { readonly text: string } | { readonly file: string };
}

export interface SsoSource {
  readonly kind: 'sso';
  readonly profile: string;
  /** The SSO session's name, or the start URL in a profile that has none. */
  readonly cacheName: string;
  readonly region: string;
  readonly accountId: string;
  readonly roleName: string;
}

/** A profile that `aws login` made. */
export interface LoginSource {
  readonly kind: 'login';
  readonly profile: string;
  readonly session: string;
  readonly region: string | undefined;
}

export interface ProcessSource {
  readonly kind: 'process';
  readonly profile: string;
  readonly command: string;
}

export function rootOf(source: CredentialSource): Exclude<CredentialSource, { kind: 'role' }> {
  return source.kind === 'role' ? rootOf(source.source) : source;
}

export function parseTime(text: string | undefined): number | undefined {
  // Older AWS CLIs end their times with `UTC`.
  const time = Date.parse(text?.replace(/UTC$/, 'Z') ?? '');
  return Number.isNaN(time) ? undefined : time;
}

/** Parses the JSON in which credential programs and metadata services return credentials. */
export function parseCredentials(text: string): AwsCredentials | undefined {
  const reply = parseJson(text);
  const field = (name: string) =>
    (isRecord(reply) && typeof reply[name] === 'string' && reply[name]) || undefined;
  const [accessKeyId, secretAccessKey] = [field('AccessKeyId'), field('SecretAccessKey')];
  const expiresAt = parseTime(field('Expiration'));
  if (!isRecord(reply) || !accessKeyId || !secretAccessKey) return undefined;
  if (reply.Expiration && expiresAt === undefined) return undefined;
  return { accessKeyId, secretAccessKey, sessionToken: field('SessionToken') ?? field('Token'), expiresAt };
}
