export interface Keys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

export interface Session extends Keys {
  readonly expiresAt?: number | undefined;
  /** Set when no session can be had after this time without the user. */
  readonly renewableUntil?: number | undefined;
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

/** How to get a session. Plain data, so that equal logins can share one. */
export type Login =
  | { readonly kind: 'keys'; readonly session: Session }
  | { readonly kind: 'role'; readonly role: Role; readonly source: Login }
  | WebIdentityLogin
  | SsoLogin
  | ProcessLogin
  | { readonly kind: 'container' }
  | { readonly kind: 'instance' };

export interface WebIdentityLogin {
  readonly kind: 'web-identity';
  readonly role: Role;
  readonly token: { readonly text: string } | { readonly file: string };
}

export interface SsoLogin {
  readonly kind: 'sso';
  readonly profile: string;
  /** The session's name, or the start URL in a profile that has none. */
  readonly cacheName: string;
  readonly region: string;
  readonly accountId: string;
  readonly roleName: string;
}

export interface ProcessLogin {
  readonly kind: 'process';
  readonly profile: string;
  readonly command: string;
}

export function rootOf(login: Login): Login {
  return login.kind === 'role' ? rootOf(login.source) : login;
}

export function parseTime(text: string | null | undefined): number | undefined {
  // Older AWS CLIs end their times with `UTC`.
  const time = Date.parse(text?.replace(/UTC$/, 'Z') ?? '');
  return Number.isNaN(time) ? undefined : time;
}
