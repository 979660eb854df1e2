import { formatDuration, MINUTE } from '../base/duration.ts';
import type { ProbeResult } from './api.ts';

/** The clouds tolerate this much clock skew, and so does the margin before a token's expiry. */
export const TOLERATED_SKEW = 5 * MINUTE;

/** Returns a message if the cluster's clock is too far from this machine's. */
export function clockProblem({ clockSkew = 0 }: ProbeResult): string | undefined {
  if (Math.abs(clockSkew) <= TOLERATED_SKEW) return undefined;
  const side = clockSkew > 0 ? 'ahead of' : 'behind';
  return `this machine's clock is ${formatDuration(Math.abs(clockSkew))} ${side} the cluster's. Set the clock`;
}
