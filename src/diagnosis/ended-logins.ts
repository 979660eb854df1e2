import type { CloudName } from '../clouds/cloud.ts';
import type { LoginKind } from '../clouds/login.ts';

/** How each cloud, its SDKs and its programs say that a login is over. The first row that matches wins. */
const WORDINGS: readonly (readonly [LoginKind, RegExp])[] = [
  [
    'aws-sso',
    /SSO (?:session|token) (?:has|is) expired|refresh cached SSO token failed|SSO session .{0,40}has expired|token from sso: Token has expired|SSOProviderInvalidToken/,
  ],
  ['aws-login', /reauthenticate (?:using|with) .aws login|login session has expired/],
  [
    'aws-web-identity',
    /WebIdentity.{0,300}\bExpiredToken|\bExpiredToken.{0,100}(?:WebIdentity|Token (?:is )?expired: current date)/,
  ],
  [
    'aws-session-keys',
    /\bExpiredToken(?:Exception)?\b|\bRequestExpired\b|security token included in the request is expired|refreshed credentials are still expired/,
  ],

  ['azure-secret', /AADSTS7000222\b/],
  ['azure-certificate', /AADSTS700027\b.{0,300}expired/],
  ['azure-cli-assertion', /(?:Azure ?CLI|\baz login).{0,500}AADSTS700024\b/],
  ['azure-assertion', /AADSTS700024\b/],
  ['azure-cli', /AADSTS(?:70008[24]?|70043|50173|5013[23]|50078)\b|ExpiredAuthenticationToken/],

  ['google-key', /\binvalid_grant\b.{0,100}(?:Invalid JWT Signature|account not found)/],
  [
    'google-federation',
    /\binvalid_grant\b.{0,200}(?:stale to sign-in|(?:ID|subject) [Tt]oken.{0,60}expired)/,
  ],
  [
    'google-user',
    /reauth related error|\binvalid_rapt\b|Reauthentication (?:failed|required|is needed)|Token has been expired or revoked/,
  ],
  ['google-token', /ACCESS_TOKEN_EXPIRED/],
];

export const ENDED_LOGIN = new RegExp(WORDINGS.map(([, { source }]) => source).join('|'));

/** The kind of login that a text about an ended one tells of. OAuth's bare `invalid_grant` is the last resort. */
export function loginKindIn(text: string): LoginKind {
  return (
    WORDINGS.find(([, pattern]) => pattern.test(text))?.[0] ??
    (/AADSTS/.test(text) ? 'azure-cli' : 'google-user')
  );
}

export function loginCloudIn(text: string): CloudName {
  const kind = loginKindIn(text);
  return kind.startsWith('aws-') ? 'eks' : kind.startsWith('google-') ? 'gke' : 'aks';
}
