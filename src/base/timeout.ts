import { SECOND } from './duration.ts';
import { TfauthError } from './errors.ts';

export const CLUSTER_TIMEOUT = 5 * SECOND;
export const CLOUD_TIMEOUT = 10 * SECOND;
export const BACKEND_TIMEOUT = 30 * SECOND;

/** Aborts `work` and rejects when the time is up or `stopped` aborts. If it has already, `work` never starts. */
export async function withTimeout<Result>(
  time: number,
  stopped: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  stopped.throwIfAborted();
  const limit = new AbortController();
  const stop = () => limit.abort(stopped.reason);
  const timer = setTimeout(() => limit.abort(new DOMException('no answer in time', 'TimeoutError')), time);
  stopped.addEventListener('abort', stop);
  // Work that heeds the signal gets a moment to give its own answer.
  const late = new Promise<never>((_, reject) => {
    limit.signal.addEventListener('abort', () =>
      setTimeout(reject, 200, new TfauthError('no answer in time')),
    );
  });
  try {
    return await Promise.race([work(limit.signal), late]);
  } finally {
    clearTimeout(timer);
    stopped.removeEventListener('abort', stop);
  }
}

/** Returns undefined once the time is up. The work goes on, so that a later caller finds it done. */
export async function waitAtMost<Result>(time: number, work: Promise<Result>): Promise<Result | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, Math.max(time, 0), undefined);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}
