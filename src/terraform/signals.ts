import { setTimeout as sleep } from 'node:timers/promises';
import { Witness } from './witness.ts';

export type StopSignal = 'SIGINT' | 'SIGTERM' | 'SIGHUP';

interface Child {
  kill(signal: NodeJS.Signals): unknown;
}

/** npm, `timeout` and the like pass on a signal that the whole group has already had. */
const ECHO_WINDOW = 500;
/** A supervisor that signals each process in turn needs a moment to reach the witness. */
const SETTLE_TIME = 50;

/** Keeps tfauth alive through a signal, and lets the child see each one exactly once. */
export class SignalRelay {
  readonly #stopped = new AbortController();
  readonly #children = new Set<Child>();
  #witness: Witness | undefined;
  #lastAt = Number.NEGATIVE_INFINITY;

  /** With `repeats` off, the child never gets the second signal that would make it quit unsaved. */
  constructor(private readonly options: { readonly repeats: boolean } = { repeats: true }) {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => void this.#receive(signal));
    }
  }

  /** Aborted from the first request to stop. */
  get stopped(): AbortSignal {
    return this.#stopped.signal;
  }

  /** Starts a child, and relays to it until it ends. */
  async supervise<Result>(start: () => Child & Promise<Result>): Promise<Result> {
    if (process.platform !== 'win32') this.#witness ??= new Witness();
    const child = start();
    this.#children.add(child);
    try {
      return await child;
    } finally {
      this.#children.delete(child);
    }
  }

  /** Asks the child to stop gracefully, unless it has been asked already. */
  interrupt(): void {
    if (this.stopped.aborted) return;
    this.#stopped.abort();
    // On Windows this would end Terraform outright.
    if (process.platform !== 'win32') this.#send('SIGINT');
  }

  async #receive(signal: StopSignal): Promise<void> {
    // A hang-up would kill Terraform before it saves state.
    if (signal === 'SIGHUP') return this.interrupt();
    const isEcho = performance.now() - this.#lastAt < ECHO_WINDOW;
    const isRepeat = this.stopped.aborted;
    this.#lastAt = performance.now();
    this.#stopped.abort();
    const witness = this.#witness;
    if (isEcho || !witness || (isRepeat && !this.options.repeats)) return;
    await sleep(SETTLE_TIME);
    if (!(await witness.wasSignalled())) this.#send(signal);
    witness.dismiss();
    this.#witness = this.#children.size > 0 ? new Witness() : undefined;
  }

  #send(signal: StopSignal): void {
    for (const child of this.#children) child.kill(signal);
  }
}
