import { MINUTE } from '../../base/duration.ts';
import type { TokenFacts } from '../cloud.ts';
import { claimedTime, jwtClaims } from '../jwt.ts';

/** The application that stands for every AKS cluster's API server, in every Azure cloud. */
export const AKS_AUDIENCE = '6dae42f8-4368-4678-94ff-3960e28e3630';

const BASE64URL = '[A-Za-z0-9_-]';
const AUDIENCE_CLAIM = encodings(`"aud":"${AKS_AUDIENCE}"`).join('|');

/** HCL cannot decode base64url, so the pattern looks for the audience claim in its encoded form. */
export const TOKEN_PATTERN = `^eyJ${BASE64URL}+[.]${BASE64URL}*(?:${AUDIENCE_CLAIM})${BASE64URL}*[.]${BASE64URL}+$`;

/** Entra dates a token this long before it was made. */
const BACKDATING = 5 * MINUTE;

/** Reads the times and the principal that a token claims. Nothing is verified. */
export function readToken(token: string): TokenFacts {
  const claims = jwtClaims(token);
  const [tenant, object] = [text(claims.tid), text(claims.oid)];
  const dated = claimedTime(claims.iat);
  const times = { issuedAt: dated && dated + BACKDATING, expiresAt: claimedTime(claims.exp) };
  if (!tenant || !object) return times;
  const user = text(claims.upn) ?? text(claims.preferred_username) ?? text(claims.unique_name);
  const application = text(claims.appid) ?? text(claims.azp);
  const name = user ?? (application && `application ${application}`);
  const id = `${tenant}/${object}`.toLowerCase();
  const label = name ? `${name} (object ID ${object})` : `object ID ${object}`;
  return { ...times, principal: { id, label }, signer: id };
}

function text(claim: unknown): string | undefined {
  return typeof claim === 'string' && /^\P{C}{1,256}$/u.test(claim) ? claim : undefined;
}

/** The base64url characters that depend on `ascii` alone, for each of the three offsets that it may have. */
function encodings(ascii: string): string[] {
  return [0, 1, 2].map((offset) =>
    Buffer.from(' '.repeat(offset) + ascii)
      .toString('base64url')
      .slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + ascii.length) * 8) / 6)),
  );
}
