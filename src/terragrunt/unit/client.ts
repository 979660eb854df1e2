import { randomUUID } from 'node:crypto';
import { ask } from '../../base/ipc/client.ts';
import { currentGuest } from '../../base/process/guest.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { MintedToken } from '../../clouds/cloud.ts';
import type { TokenPool } from '../../live/broker/minter.ts';
import { type Request, tokenSchema, type UnitResult } from '../messages.ts';
import type { StackLink } from '../protocol.ts';

/** A unit's connection to the stack server in the parent tfauth. The unit carries on alone if the parent is killed. */
export class StackClient implements TokenPool {
  readonly #run = randomUUID();
  /** In a stack's worker, timers and connections outlive the unit that they belong to. */
  readonly #ended = currentGuest()?.ended;
  #logged: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly link: StackLink,
    private readonly path: string,
  ) {}

  /** Tells the server that this unit is running, until it ends. */
  register(workingFolder: string, onStop: () => void): void {
    void this.#send({ type: 'register', run: this.#run, path: this.path, workingFolder });
    void this.#send({ type: 'await-stop' }).then((reply) => reply === true && onStop());
  }

  /** Sends messages to the server in order, or to `fallback` when the server has gone. */
  reporter(fallback: Reporter, isVerbose: boolean): Reporter {
    const log = (level: keyof Reporter) => (text: string, topic?: string) => {
      if (this.#ended?.aborted) return;
      this.#logged = this.#logged
        .then(() => ask(this.link, { type: 'log', path: this.path, level, text, topic } satisfies Request))
        .catch(() => fallback[level](text, topic));
    };
    return {
      debug: isVerbose ? log('debug') : () => {},
      note: log('note'),
      warn: log('warn'),
      error: log('error'),
    };
  }

  async obtain(key: string, since: number, mint: () => Promise<MintedToken>): Promise<MintedToken> {
    this.#ended?.throwIfAborted();
    const run = this.#run;
    const shared = tokenSchema.safeParse(await this.#send({ type: 'take', run, key, since }));
    if (shared.success) return shared.data;
    let token: MintedToken | undefined;
    try {
      token = await mint();
      return token;
    } finally {
      await this.#send({ type: 'give', run, key, token });
    }
  }

  flushed(): Promise<unknown> {
    return this.#logged;
  }

  async finish(result: UnitResult): Promise<void> {
    await this.flushed();
    await this.#send({ type: 'finish', run: this.#run, result });
  }

  #send(request: Request): Promise<unknown> {
    return ask(this.link, request, this.#ended).catch(() => undefined);
  }
}
