import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../base/duration.ts';
import { CLOUD_TIMEOUT } from '../../base/timeout.ts';
import { isUntrusted, TemporaryError } from '../http.ts';

/** How long the start of a run waits for a service that is busy or down. */
const LONGEST_WAIT = 2 * MINUTE;
const LONGEST_PAUSE = 15 * SECOND;

/** Repeats a call while its failure may pass. `onWait` hears of the first such failure. */
export async function rideOut<Result>(
  call: (signal: AbortSignal) => Promise<Result>,
  onWait: (error: TemporaryError) => void,
  longestWait = LONGEST_WAIT,
): Promise<Result> {
  const deadline = Date.now() + longestWait;
  for (let failures = 1; ; failures++) {
    try {
      return await call(AbortSignal.timeout(CLOUD_TIMEOUT));
    } catch (error) {
      const pause = pauseAfter(failures, error);
      if (!(error instanceof TemporaryError) || isUntrusted(error) || Date.now() + pause > deadline)
        throw error;
      if (failures === 1) onWait(error);
      await sleep(pause);
    }
  }
}

/** The pause doubles with each failure, and is never shorter than the server asked for. */
export function pauseAfter(failures: number, error: unknown, longest = LONGEST_PAUSE): number {
  const asked = error instanceof TemporaryError ? error.retryAfter : 0;
  return Math.max(Math.min((SECOND / 4) * 2 ** failures, longest), asked);
}
