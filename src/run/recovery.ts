import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../base/duration.ts';
import { type Invocation, withoutFlags } from '../terraform/arguments.ts';
import { type PlanJson, showPlan } from '../terraform/plan-json.ts';
import type { Activity } from './activity.ts';
import { remainingChanges } from './approval.ts';
import type { Run } from './context.ts';
import type { Inspection } from './inspect.ts';
import type { PhaseResult } from './phase.ts';
import { whyHopeless } from './prospects.ts';
import { changedFiles, describeRemainder, replan } from './replan.ts';
import { continuing, rerunOf, whyUnapproved } from './rerun.ts';
import { type Stage, setStage } from './stage.ts';

/** The next command to run, with the line that says why; or why there is none. */
export type NextStep =
  { readonly invocation: Invocation; readonly note: string } | { readonly stop: string | undefined };

/** Decides, after each failure on a 401, whether and how a run goes on. */
export class Recovery {
  #retries = 0;
  #approved: Promise<PlanJson | undefined> | undefined;

  constructor(
    private readonly run: Run,
    private readonly activity: Activity,
    /** The fingerprint of the run's files when it began. */
    private readonly inputs: string,
  ) {}

  async next(stage: Stage, failure: PhaseResult, inspect: () => Promise<Inspection[]>): Promise<NextStep> {
    const { run, activity } = this;
    const { retries } = run.settings;
    const invocation = continuing(run, stage.invocation, failure.startedAt);
    // A test that could not clean up would meet its own objects.
    if (invocation.command === 'test') return { stop: undefined };
    if (stage.subject.plan) return this.#finishPlan(stage, invocation, failure, inspect);
    if (this.#retries >= retries)
      return { stop: retries > 0 ? `giving up after ${retries + 1} attempts` : undefined };

    const watched = failure.wasWatched ? activity : undefined;
    const obstacle =
      (await this.#whyHopeless(stage, failure, inspect)) ??
      (await whyUnapproved(run, invocation, {
        inputs: this.inputs,
        activity: watched,
        errors: failure.errors,
      }));
    if (obstacle) return { stop: `not retrying: ${obstacle}` };
    await this.#backOff();
    const note = `the cluster refused the token; running ${invocation.command} again with a fresh one (${this.#count()})`;
    return { invocation: rerunOf(invocation, activity), note };
  }

  /** A saved plan is never applied twice: it is stale, or worse, it is not. */
  async #finishPlan(
    stage: Stage,
    invocation: Invocation,
    failure: PhaseResult,
    inspect: () => Promise<Inspection[]>,
  ) {
    const { run } = this;
    const { plan, sources } = stage.subject;
    this.#approved ??= showPlan(run.tool, invocation, plan?.path ?? '');
    const approved = await this.#approved;
    if (!approved)
      return { stop: 'a saved plan is never applied twice. Make a new plan, review it and apply it.' };
    const remaining = remainingChanges(approved, this.activity);
    const stop = (why: string, extra = '') => ({
      stop: `${why}\n${describeRemainder(remaining)}\nMake a new plan, review it and apply it.${extra}`,
    });
    if (!run.settings.replan) {
      return stop(
        'a saved plan is never applied twice.',
        '\nWith --replan, tfauth does that itself when the new plan holds nothing else.',
      );
    }
    if (this.#retries >= run.settings.retries) return stop('not planning again: no retries are left.');
    if (!plan?.archive || !sources)
      return stop("not planning again: tfauth cannot read the plan's configuration.");
    const changed = await changedFiles(run, sources);
    if (changed.length > 0)
      return stop(`not planning again: since the plan was made, ${changed.join(', ')} changed.`);
    const obstacle = await this.#whyHopeless(stage, failure, inspect);
    if (obstacle) return stop(`not planning again: ${obstacle}.`);

    await this.#backOff();
    const planning = await setStage(run, {
      ...withoutFlags(invocation, 'out'),
      command: 'plan',
      operands: [],
    });
    const { blocks } = planning.shield;
    run.keeper.begin({
      startedAt: Date.now(),
      blocks,
      usesStoredTokens: false,
      hasGrantedAccess: () => false,
    });
    const result = await replan(run, invocation, { approved, remaining, env: planning.env }).finally(
      planning.close,
    );
    if ('refusal' in result) return stop(`not going on: ${result.refusal}`);
    const note = `the cluster refused the token; applying a new plan that holds only approved changes (${this.#count()})`;
    return { invocation: { ...invocation, operands: [result.path] }, note };
  }

  async #whyHopeless({ subject }: Stage, failure: PhaseResult, inspect: () => Promise<Inspection[]>) {
    const { configuration } = subject;
    if (!configuration) return undefined;
    const reasons = await Promise.all(
      (await inspect()).map((inspection) =>
        whyHopeless(this.run, inspection, configuration, failure.mayHaveGranted),
      ),
    );
    return reasons.find(Boolean);
  }

  async #backOff(): Promise<void> {
    const pause = Math.min(2 ** this.#retries++, 8) * SECOND;
    await sleep(pause, undefined, { signal: this.run.stopped }).catch(() => {});
  }

  #count(): string {
    return `retry ${this.#retries} of ${this.run.settings.retries}`;
  }
}
