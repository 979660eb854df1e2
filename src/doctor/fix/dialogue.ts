import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { messageOf, TfauthError } from '../../base/errors.ts';
import { paletteFor, type Sink } from '../../base/reporter.ts';
import type { Step } from '../../diagnosis/advice/commands.ts';
import { safe, wrap } from '../../diagnosis/render.ts';
import type { Repair, Survey } from './repair.ts';
import type { RepairedState } from './state.ts';

/** What became of a repair. Fields may be added, never changed. */
export interface RepairOutcome {
  readonly kind: Repair['kind'];
  readonly unit: string | null;
  readonly addresses: readonly string[];
  readonly made: boolean;
}

const WIDTH = 80;

/** Shows each repair with its evidence, asks, and makes it. The units of a stack take turns. */
export class Dialogue {
  readonly outcomes: RepairOutcome[] = [];
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly sink: Sink,
    private readonly isAutoApproved: boolean,
  ) {}

  /** Returns the repairs that were made. */
  offer(survey: Survey, state: RepairedState, unit: string | undefined): Promise<Repair[]> {
    const made = this.#turn.then(() => this.#offerAll(survey, state, unit));
    this.#turn = made.catch(() => {});
    return made;
  }

  leaveAlone(what: string, unit: string | undefined): void {
    this.sink.write(
      `${wrap(`${prefix(unit)}Left alone: ${what.replace(/\.$/, '')}.`, WIDTH).join('\n')}\n\n`,
    );
  }

  async #offerAll({ repairs, leftAlone }: Survey, state: RepairedState, unit: string | undefined) {
    for (const what of leftAlone) this.leaveAlone(what, unit);
    const made: Repair[] = [];
    for (const repair of repairs) {
      this.#show(repair, unit);
      const isReady = !repair.after || made.includes(repair.after) || !this.#canApprove();
      if (!isReady) this.#say({ text: 'Not made, since the repair before it was not.' });
      else if (await this.#make(repair, state)) made.push(repair);
      this.sink.write('\n');
      const { kind, addresses } = repair;
      this.outcomes.push({ kind, unit: unit ?? null, addresses, made: made.includes(repair) });
    }
    return made;
  }

  async #make(repair: Repair, state: RepairedState): Promise<boolean> {
    const { stopped } = state.location.tool.relay;
    try {
      if (!this.#canApprove())
        throw new TfauthError('there is no terminal to ask on; --auto-approve skips the question');
      if (!this.isAutoApproved && !(await this.#ask(stopped)))
        throw new TfauthError('the answer was not "yes"');
      await state.expectUnused();
      const backup = state.backUp();
      if (backup) this.#say({ text: `The state as it was is in ${backup}.` });
      for (const step of [{ text: 'Done.' }, ...(await repair.make(state))]) this.#say(step);
      return true;
    } catch (error) {
      stopped.throwIfAborted();
      if (!(error instanceof TfauthError)) throw error;
      this.#say({ text: `Not made: ${messageOf(error).replace(/\.$/, '')}.` });
      return false;
    }
  }

  #canApprove(): boolean {
    return this.isAutoApproved || process.stdin.isTTY === true;
  }

  async #ask(signal: AbortSignal): Promise<boolean> {
    this.sink.write('  Make this repair? Only "yes" is accepted: ');
    if (process.stdin.readableEnded) return false;
    const lines = createInterface({ input: process.stdin, terminal: false });
    const events = ['line', 'close'].map((name) => once(lines, name, { signal }));
    const [answer] = await Promise.race(events).finally(() => lines.close());
    return String(answer).trim() === 'yes';
  }

  /** Unlike a diagnosis, this shortens no list: the user approves all that it names. */
  #show({ title, facts }: Repair, unit: string | undefined): void {
    const { bold, dim } = paletteFor(this.sink, process.env);
    const column = Math.max(...facts.map(([label]) => label.length)) + 2;
    const lines = facts.flatMap(([label, value], at) =>
      wrap(value, WIDTH - 2 - column).map((line, index) => {
        const isFirst = index === 0 && label !== facts[at - 1]?.[0];
        return `  ${dim((isFirst ? label : '').padEnd(column))}${line}`;
      }),
    );
    this.sink.write(
      `${[...wrap(prefix(unit) + title, WIDTH).map((line) => bold(line)), ...lines].join('\n')}\n\n`,
    );
  }

  #say({ text, commands = [] }: Step): void {
    const lines = [...wrap(text, WIDTH - 2), ...commands.map((command) => `  ${safe(command)}`)];
    this.sink.write(lines.map((line) => `  ${line}\n`).join(''));
  }
}

const prefix = (unit: string | undefined) => (unit === undefined || unit === '.' ? '' : `[${unit}] `);
