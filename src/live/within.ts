import { setTimeout as sleep } from 'node:timers/promises';

/** Undefined once the time is up. The work goes on, so that a later request finds it done. */
export async function within<Result>(time: number, work: Promise<Result>): Promise<Result | undefined> {
  const timer = new AbortController();
  try {
    return await Promise.race([work, sleep(Math.max(time, 0), undefined, { signal: timer.signal })]);
  } finally {
    timer.abort();
  }
}
