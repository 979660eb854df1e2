import { AsyncResource, createHook, executionAsyncResource } from 'node:async_hooks';
import type { Writable } from 'node:stream';
import { findGuestsWith, type Guest } from '../../base/process/guest.ts';

/** What `process` gives a guest. */
export interface Surroundings {
  /** A path that leads to its working folder until it ends, even if the folder is moved or removed. */
  readonly folder: string;
  readonly env: NodeJS.ProcessEnv;
  readonly stdout: Writable;
  readonly stderr: Writable;
}

export type Visit = Guest & Surroundings;
type Resource = { [OWNER]?: Visit | undefined };

const OWNER = Symbol('guest');

/**
 * Lets commands share this process. Every promise, timer and stream belongs to the guest that made it, and before its
 * callback runs, the process takes on that guest's surroundings. The folder really changes, so relative paths and
 * child processes work as they would in a process of the guest's own.
 */
export class Guests {
  readonly #own: Surroundings = {
    folder: process.cwd(),
    env: process.env,
    stdout: process.stdout,
    stderr: process.stderr,
  };
  /** The owners of the callbacks that are running. One may call another's. */
  readonly #running: (Visit | undefined)[] = [];
  #applied = this.#own;

  constructor() {
    findGuestsWith(() => this.#running.at(-1));
    for (const name of ['stdout', 'stderr'] as const)
      Object.defineProperty(process, name, { get: () => this.#applied[name] });
    createHook({
      init: (_id, _type, _trigger, resource: Resource) => {
        resource[OWNER] = this.#running.at(-1);
      },
      before: () => {
        this.#running.push((executionAsyncResource() as Resource)[OWNER]);
        this.#apply();
      },
      after: () => {
        this.#running.pop();
        // The next callback is usually the same guest's.
        if (this.#running.length > 0) this.#apply();
      },
    }).enable();
  }

  /** Runs `work`, and all that it starts, as the guest. */
  as<Result>(guest: Visit, work: () => Result): Result {
    return Object.assign(new AsyncResource('Guest'), { [OWNER]: guest }).runInAsyncScope(work);
  }

  #apply(): void {
    const guest = this.#running.at(-1);
    const wanted = guest ?? this.#own;
    if (wanted === this.#applied) return;
    this.#applied = wanted;
    process.env = wanted.env;
    try {
      process.chdir(guest?.ended.aborted ? this.#own.folder : wanted.folder);
    } catch {
      // The guest has lost the right to enter its folder. It must not work in another guest's.
      process.chdir(this.#own.folder);
    }
  }
}
