import { setMaxListeners } from 'node:events';
import { TfauthError } from '../../base/errors.ts';

interface Job<Result> {
  readonly result: Promise<Result>;
  readonly controller: AbortController;
  waiters: number;
}

/** Runs equal requests once while they overlap. The work is aborted when its last caller gives up. */
export class SharedWork<Result> {
  readonly #jobs = new Map<string, Job<Result>>();

  /** `what` names the work in the error of a caller that gives up. */
  constructor(private readonly what: string) {}

  async run(
    key: string,
    signal: AbortSignal,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    if (signal.aborted) throw this.#gaveUp();
    const job = this.#jobs.get(key) ?? this.#start(key, work);
    job.waiters += 1;
    let giveUp = () => {};
    try {
      return await new Promise<Result>((resolve, reject) => {
        giveUp = () => reject(this.#gaveUp());
        signal.addEventListener('abort', giveUp);
        job.result.then(resolve, reject);
      });
    } finally {
      signal.removeEventListener('abort', giveUp);
      job.waiters -= 1;
      if (job.waiters === 0) {
        this.#jobs.delete(key);
        job.controller.abort();
      }
    }
  }

  #start(key: string, work: (signal: AbortSignal) => Promise<Result>): Job<Result> {
    const controller = new AbortController();
    // A search for a cluster has several requests open at once, and Node would warn of a leak.
    setMaxListeners(0, controller.signal);
    const job = { result: work(controller.signal), controller, waiters: 0 };
    this.#jobs.set(key, job);
    return job;
  }

  #gaveUp(): TfauthError {
    return new TfauthError(`gave up waiting for ${this.what}. Check the network and the proxy settings`);
  }
}
