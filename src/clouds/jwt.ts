import { SECOND } from '../base/duration.ts';
import { isRecord, parseJson } from '../base/json.ts';

const LAST_SECOND_OF_9999 = 253_402_300_799;

/** The claims of a JWT, which are not verified. Any other text has none. */
export function jwtClaims(token: string): Readonly<Record<string, unknown>> {
  const claims = parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
  return isRecord(claims) ? claims : {};
}

/** Converts a claim such as `exp` to milliseconds, if it is a valid date. */
export function claimedTime(claim: unknown): number | undefined {
  return typeof claim === 'number' && claim > 0 && claim <= LAST_SECOND_OF_9999 ? claim * SECOND : undefined;
}
