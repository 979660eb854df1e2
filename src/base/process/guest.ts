import type { EventEmitter } from 'node:events';
import { cached } from '../cached.ts';

/**
 * A command that shares this process with others, as the units of a stack share their worker. While its code runs,
 * `process` has its folder, environment and output. This holds what `process` cannot.
 */
export interface Guest {
  /** Tells it from the other guests of this process. */
  readonly id: number;
  /** Emits the signals that were sent to it. */
  readonly signals: EventEmitter;
  /** Its stdout and stderr, as descriptors for a child to write to. */
  readonly outputs: readonly [number, number];
  /** The IDs of the programs that it has started. */
  readonly children: Set<number>;
  /** Aborts where a process of its own would have exited. */
  readonly ended: AbortSignal;
}

let find: () => Guest | undefined = () => undefined;

/** The guest whose code is running. Undefined in a process that runs one command. */
export function currentGuest(): Guest | undefined {
  return find();
}

export function findGuestsWith(finder: typeof find): void {
  find = finder;
}

/** State that belongs to one command, and so cannot be a module's variable. */
export function perCommand<Value>(make: () => Value): () => Value {
  const values = new WeakMap<object, Value>();
  return () => cached(values, currentGuest() ?? process, make);
}

/** Has a guest do at its end what the exit of its own process would have done. Returns what cancels that. */
export function whenGuestEnds(work: () => void): () => void {
  const ended = currentGuest()?.ended;
  ended?.addEventListener('abort', work);
  return () => ended?.removeEventListener('abort', work);
}
