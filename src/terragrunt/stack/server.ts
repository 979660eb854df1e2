import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reporter } from '../../base/reporter.ts';
import { type Request, requestSchema, type UnitDescription, type UnitResult } from '../messages.ts';
import type { BinaryResolver } from '../shim/binary-resolver.ts';
import { notStarted } from '../unit/result.ts';
import { TokenCache } from './token-cache.ts';

const POLL_INTERVAL = 20;

/** Serves a stack's units: prints their messages, shares their tokens, tells them to stop and keeps their results. */
export class StackServer {
  /** The results, in the order in which units ended. A unit that Terragrunt runs again has several. */
  readonly results: UnitResult[] = [];
  /** The working folders of units that were killed before they could remove their overrides. */
  readonly killedFolders = new Set<string>();
  /** Units whose last `init` failed. Terragrunt may try again, and its provider cache fails one on purpose. */
  readonly uninitialised = new Map<string, UnitResult>();
  resolver: BinaryResolver | undefined;
  readonly #tokens = new TokenCache();
  readonly #running = new Set<string>();
  readonly #finished = new Set<string>();
  readonly #stopping: Promise<unknown>;

  constructor(
    private readonly reporter: Reporter,
    stopped: AbortSignal,
    private readonly onDescribed?: (unit: UnitDescription) => Promise<void>,
  ) {
    this.#stopping = stopped.aborted ? Promise.resolve() : once(stopped, 'abort');
  }

  readonly answer = async (message: unknown, gone: AbortSignal): Promise<unknown> => {
    const request = requestSchema.parse(message);
    switch (request.type) {
      case 'register':
        return this.#register(request, gone);
      case 'await-stop':
        return this.#stopping.then(() => true);
      case 'log':
        return void this.reporter[request.level](`[${request.path}] ${request.text}`, request.topic);
      case 'take':
        return this.#tokens.take(request.run, request.key, request.since);
      case 'give':
        return this.#tokens.give(request.run, request.key, request.token);
      case 'finish':
        this.#finished.add(request.run);
        return void this.results.push(request.result);
      case 'initialised': {
        const { path, failure } = request;
        if (!failure) return void this.uninitialised.delete(path);
        return void this.uninitialised.set(path, { ...notStarted(path, ''), ...failure });
      }
      case 'resolve-binary':
        return this.resolver?.[request.onlyReads ? 'outputReaderFor' : 'programFor'](
          request.unit,
          request.env,
        );
      case 'describe':
        return this.onDescribed?.(request.unit);
    }
  };

  /** An interrupted Terragrunt may exit while its units are still saving their state. */
  async unitsEnded(): Promise<void> {
    while (this.#running.size > 0) await sleep(POLL_INTERVAL);
  }

  async #register(
    { run, path, workingFolder }: Request & { type: 'register' },
    gone: AbortSignal,
  ): Promise<void> {
    this.#running.add(run);
    this.uninitialised.delete(path);
    if (!gone.aborted) await once(gone, 'abort');
    this.#running.delete(run);
    this.#tokens.releaseClaims(run);
    if (this.#finished.has(run)) return;
    this.killedFolders.add(workingFolder);
    this.results.push({ ...notStarted(path, 'it was killed'), attempts: 1 });
  }
}
