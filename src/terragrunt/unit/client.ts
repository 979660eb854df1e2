import { randomUUID } from 'node:crypto';
import { ask } from '../../base/ipc/client.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { MintedToken } from '../../clouds/cloud.ts';
import type { TokenPool } from '../../live/broker/minter.ts';
import { type Outcome, type Request, tokenSchema } from '../messages.ts';
import type { StackLink } from '../protocol.ts';

/** A unit's line to the tfauth that started Terragrunt. The unit works on without it, if that one is killed. */
export class StackClient implements TokenPool {
  readonly #run = randomUUID();
  #said: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly link: StackLink,
    private readonly path: string,
  ) {}

  /** Makes this unit known until its process ends. */
  attend(workingFolder: string, onStop: () => void): void {
    void this.#send({ type: 'attend', run: this.#run, path: this.path, workingFolder });
    void this.#send({ type: 'await-stop' }).then((reply) => reply === true && onStop());
  }

  /** Lines go to the top in order, and to `fallback` when nobody is there. */
  reporter(fallback: Reporter, isVerbose: boolean): Reporter {
    const say = (level: keyof Reporter) => (text: string) => {
      this.#said = this.#said
        .then(() => ask(this.link, { type: 'say', path: this.path, level, text } satisfies Request))
        .catch(() => fallback[level](text));
    };
    return {
      debug: isVerbose ? say('debug') : () => {},
      note: say('note'),
      warn: say('warn'),
      error: say('error'),
    };
  }

  async obtain(key: string, since: number, mint: () => Promise<MintedToken>): Promise<MintedToken> {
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

  allSaid(): Promise<unknown> {
    return this.#said;
  }

  async finish(outcome: Outcome): Promise<void> {
    await this.allSaid();
    await this.#send({ type: 'finish', run: this.#run, outcome });
  }

  #send(request: Request): Promise<unknown> {
    return ask(this.link, request).catch(() => undefined);
  }
}
