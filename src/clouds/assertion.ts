/** An assertion is a JWT, such as a pipeline issues to a job, that a cloud exchanges for a login. */

import { createHash } from 'node:crypto';
import { HOUR } from '../base/duration.ts';
import { perCommand } from '../base/process/guest.ts';
import type { AccessToken } from './cloud.ts';
import { claimedTime, jwtClaims } from './jwt.ts';
import { LoginEndedError } from './login.ts';

export function endOf(assertion: string): number | undefined {
  return claimedTime(jwtClaims(assertion).exp);
}

export function hasEnded(assertion: string): boolean {
  return (endOf(assertion) ?? Infinity) <= Date.now();
}

/** Whether the assertion ends before the login that it would buy now, which lasts an hour in every cloud. */
export function isShortLived(assertion: string): boolean {
  return (endOf(assertion) ?? Infinity) < Date.now() + HOUR;
}

const lastTokens = perCommand(() => new Map<string, AccessToken>());

/**
 * Exchanges an assertion for a new token. Once the assertion has ended, the last token that it bought serves for as
 * long as that lives. `purpose` is everything else that decides the token.
 */
export async function exchangeAssertion(
  assertion: string,
  purpose: unknown,
  exchange: () => Promise<AccessToken>,
): Promise<AccessToken> {
  const key = createHash('sha256')
    .update(JSON.stringify([assertion, purpose]))
    .digest('hex');
  const issuedAt = Date.now();
  try {
    const token = await exchange();
    lastTokens().set(key, { ...token, issuedAt });
    return token;
  } catch (error) {
    const last = lastTokens().get(key);
    const isUsable = last && last.expiresAt > Date.now() && hasEnded(assertion);
    if (!isUsable) throw error;
    return { ...last, loginEndsAt: error instanceof LoginEndedError ? last.expiresAt : undefined };
  }
}
