import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reporter } from '../../base/reporter.ts';
import { type Outcome, type Request, requestSchema, type VisitedUnit } from '../messages.ts';
import type { BinaryResolver } from '../shim/binary-resolver.ts';
import { refusalOf } from '../unit/result.ts';
import { TokenCache } from './token-cache.ts';

export type Visitor = (unit: VisitedUnit) => Promise<void>;

const POLL_INTERVAL = 20;

/** Answers a stack's units: speaks for them, shares their tokens, passes on a request to stop, keeps their outcomes. */
export class StackServer {
  /** In the order in which they ended. A unit that Terragrunt runs again has several. */
  readonly outcomes: Outcome[] = [];
  /** The working folders of units that were killed before they could tidy up. */
  readonly untidy = new Set<string>();
  /** Units whose last `init` failed. Terragrunt may try again, and its provider cache fails one on purpose. */
  readonly uninitialised = new Map<string, Outcome>();
  binaryResolver: BinaryResolver | undefined;
  readonly #tokens = new TokenCache();
  readonly #running = new Set<string>();
  readonly #finished = new Set<string>();
  readonly #stopping: Promise<unknown>;

  constructor(
    private readonly reporter: Reporter,
    stopped: AbortSignal,
    private readonly visit?: Visitor,
  ) {
    this.#stopping = stopped.aborted ? Promise.resolve() : once(stopped, 'abort');
  }

  readonly answer = async (message: unknown, gone: AbortSignal): Promise<unknown> => {
    const request = requestSchema.parse(message);
    switch (request.type) {
      case 'attend':
        return this.#attend(request, gone);
      case 'await-stop':
        return this.#stopping.then(() => true);
      case 'say':
        return void this.reporter[request.level](`[${request.path}] ${request.text}`);
      case 'take':
        return this.#tokens.take(request.run, request.key, request.since);
      case 'give':
        return this.#tokens.give(request.run, request.key, request.token);
      case 'finish':
        this.#finished.add(request.run);
        return void this.outcomes.push(request.outcome);
      case 'initialised': {
        const { path, failure } = request;
        if (!failure) return void this.uninitialised.delete(path);
        return void this.uninitialised.set(path, { ...refusalOf(path, ''), ...failure });
      }
      case 'which':
        return this.binaryResolver?.[request.onlyReads ? 'readerFor' : 'programFor'](
          request.unit,
          request.env,
        );
      case 'visit':
        return this.visit?.(request.unit);
    }
  };

  /** An interrupted Terragrunt may leave while its units are still saving their state. */
  async unitsEnded(): Promise<void> {
    while (this.#running.size > 0) await sleep(POLL_INTERVAL);
  }

  async #attend(
    { run, path, workingFolder }: Request & { type: 'attend' },
    gone: AbortSignal,
  ): Promise<void> {
    this.#running.add(run);
    this.uninitialised.delete(path);
    if (!gone.aborted) await once(gone, 'abort');
    this.#running.delete(run);
    this.#tokens.abandon(run);
    if (this.#finished.has(run)) return;
    this.untidy.add(workingFolder);
    this.outcomes.push({ ...refusalOf(path, 'it was killed'), attempts: 1 });
  }
}
