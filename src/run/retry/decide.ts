import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../base/duration.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import { type PlanJson, showPlan } from '../../terraform/plan/json.ts';
import type { ProgressLog } from '../attempt/progress-log.ts';
import type { Run } from '../context.ts';
import type { FailedAttempt } from '../failed-attempt.ts';
import { isAutoApproved, withWrittenState } from '../invocation.ts';
import type { Inputs } from '../prepare/inputs.ts';
import { describeRemainder, remainingChanges } from '../replan/compare-changes.ts';
import { replan, whyConfigurationDiffers } from '../replan/index.ts';
import {
  readStateAfterAttempt,
  rerunOf,
  whyInputsDiffer,
  whyItMayHaveActed,
  whyProvisionerWouldRepeat,
  whyUnapproved,
  whyUnrepeatable,
} from './safety.ts';
import { isForbidden, whyTokenWouldBeRefused } from './token-check.ts';

/** The next command to run, with the line that says why; or why there is none. */
export type Decision =
  { readonly invocation: Invocation; readonly note: string } | { readonly stop: string | undefined };

const NEVER_TWICE = 'a saved plan is never applied twice.';
const PLAN_AGAIN = 'Make a new plan, review it and apply it.';
const OFFER = 'With --replan, tfauth does that itself when the new plan holds nothing else.';
const LONGEST_PAUSE = 8 * SECOND;

/** Decides, after each failure on a 401, or on a 403 that follows the run's own grant, whether and how a run goes on. */
export class RetryPolicy {
  #retries = 0;
  /** The user's plan, against which every later plan is checked. */
  #approved: Promise<PlanJson | undefined> | undefined;

  constructor(
    private readonly run: Run,
    private readonly progressLog: ProgressLog,
    private readonly inputs: Inputs | undefined,
  ) {}

  async decide(failed: FailedAttempt): Promise<Decision> {
    const { prepared, result } = failed;
    const invocation = withWrittenState(this.run.folder, prepared.invocation, result.startedAt);
    // A test that failed to clean up has left objects, with which a second run would collide.
    if (invocation.command === 'test') return { stop: undefined };
    const { plan } = prepared.loaded;
    return plan ? this.#finishPlan(failed, invocation, plan.path) : this.#runAgain(failed, invocation);
  }

  /** Why a command whose override Terraform rejected must not run again without it. */
  async whyNotWithoutOverride({ prepared }: FailedAttempt): Promise<string | undefined> {
    return (
      whyUnrepeatable(this.run.folder, prepared.invocation) ??
      whyItMayHaveActed(prepared.invocation, prepared.loaded.plan !== undefined) ??
      whyInputsDiffer(this.run, prepared.invocation, this.inputs)
    );
  }

  async #runAgain(failed: FailedAttempt, invocation: Invocation): Promise<Decision> {
    const { run, progressLog } = this;
    const { retries } = run.settings;
    if (this.#retries >= retries)
      return { stop: retries > 0 ? `giving up after ${retries + 1} attempts` : undefined };

    const state = isAutoApproved(invocation) ? await readStateAfterAttempt(run, invocation) : undefined;
    const obstacle =
      whyUnrepeatable(run.folder, invocation) ??
      (state && (await this.#whyProvisionerWouldRepeat(failed))) ??
      (await whyTokenWouldBeRefused(run, failed));
    if (obstacle) return { stop: `not retrying: ${obstacle}` };
    await this.#backOff();
    // These checks come after the waits, so that nothing changes between them and the retry.
    const unapproved =
      state &&
      ((await whyUnapproved(run, invocation, this.inputs, state.objects, progressLog)) ??
        (await state.whyStale()));
    if (unapproved) return { stop: `not retrying: ${unapproved}` };
    return {
      invocation: rerunOf(invocation, progressLog),
      note: this.#note(failed, `running ${invocation.command} again`, ' with a fresh one'),
    };
  }

  /** A saved plan is never applied twice: Terraform would reject it as stale, or else repeat its changes. */
  async #finishPlan(failed: FailedAttempt, invocation: Invocation, path: string): Promise<Decision> {
    const { run, progressLog } = this;
    const unseen = whyItMayHaveActed(invocation, true);
    if (unseen) return { stop: `${NEVER_TWICE} tfauth cannot tell what is left: ${unseen}.\n${PLAN_AGAIN}` };
    const state = run.settings.replan ? await readStateAfterAttempt(run, invocation) : undefined;
    this.#approved ??= showPlan(run.tool, invocation, path);
    const approved = await this.#approved;
    if (!approved) return { stop: `${NEVER_TWICE} ${PLAN_AGAIN}` };
    const remaining = remainingChanges(approved, progressLog);
    const stop = (why: string, ...more: string[]) => ({
      stop: [why, describeRemainder(remaining), PLAN_AGAIN, ...more].join('\n'),
    });
    if (!state) return stop(NEVER_TWICE, OFFER);
    if (this.#retries >= run.settings.retries) return stop('not planning again: no retries are left.');

    const obstacle =
      (await whyConfigurationDiffers(run, failed.prepared.loaded)) ??
      (await this.#whyProvisionerWouldRepeat(failed)) ??
      (await whyTokenWouldBeRefused(run, failed));
    if (obstacle) return stop(`not planning again: ${obstacle}.`);
    await this.#backOff();
    const rest = await replan(run, failed.prepared, { invocation, approved, remaining });
    if ('refusal' in rest) return stop(`not going on: ${rest.refusal}`);
    // From here on, Terraform itself refuses the new plan if the state changes.
    const stale = await state.whyStale();
    if (stale) return stop(`not going on: ${stale}.`);
    return {
      invocation: { ...invocation, operands: [rest.path] },
      note: this.#note(failed, 'applying a new plan that holds only approved changes'),
    };
  }

  async #backOff(): Promise<void> {
    const pause = Math.min(2 ** this.#retries++ * SECOND, LONGEST_PAUSE);
    await sleep(pause, undefined, { signal: this.run.stopped }).catch(() => {});
  }

  async #whyProvisionerWouldRepeat(failed: FailedAttempt): Promise<string | undefined> {
    const context = await failed.context();
    return context && whyProvisionerWouldRepeat(context.query.context.configuration, this.progressLog);
  }

  #note({ errors }: FailedAttempt, action: string, withToken = ''): string {
    const next = errors.some(isForbidden)
      ? `the access that this run granted has taken effect; ${action}`
      : `the cluster refused the token; ${action}${withToken}`;
    return `${next} (retry ${this.#retries} of ${this.run.settings.retries})`;
  }
}
