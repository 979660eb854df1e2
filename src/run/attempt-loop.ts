import { lazily } from '../base/cached.ts';
import { TfauthError } from '../base/errors.ts';
import type { Inspection } from '../diagnosis/evidence/provider.ts';
import type { Finding } from '../diagnosis/findings.ts';
import type { Invocation } from '../terraform/command-line/arguments.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { type AttemptResult, runAttempt } from './attempt/index.ts';
import { ProgressLog } from './attempt/progress-log.ts';
import { blamesOverride, judge } from './attempt/result.ts';
import type { Run } from './context.ts';
import { type PreparedRun, prepareRun } from './prepare/index.ts';
import { type Inputs, inputsOf } from './prepare/inputs.ts';
import { unprotected } from './prepare/install-overrides.ts';
import type { RetryPolicy } from './retry/decide.ts';
import {
  actsUnasked,
  continuing,
  whyInputsDiffer,
  whyItMayHaveActed,
  whyUnrepeatable,
} from './retry/safety.ts';
import type { StateWatch } from './retry/state-watch.ts';

export interface Outcome {
  readonly exitCode: number;
  readonly attempts: number;
  readonly findings: readonly Finding[];
  /** The first error of the attempt that ended the run, whatever its cause. */
  readonly error?: Diagnostic | undefined;
}

/** A command to run. */
export interface Step {
  readonly invocation: Invocation;
  /** The user's own words, for as long as tfauth has changed nothing. */
  readonly typed?: readonly string[] | undefined;
  /** Why there is to be no override. */
  readonly withoutOverride?: string | undefined;
}

/** An attempt that did not succeed. */
export interface Failure {
  readonly step: Step;
  readonly prepared: PreparedRun;
  readonly result: AttemptResult;
  inspect(): Promise<Inspection[]>;
  /** The state as the attempt left it, read when first asked for. */
  state(): Promise<StateWatch>;
}

export interface Hooks {
  /** Takes the text of errors that a retry follows, which otherwise goes to stderr. */
  readonly onRetriedErrors?: ((text: Buffer) => void) | undefined;
}

/** Runs a command, and again for as long as that is both useful and safe. */
export class AttemptLoop {
  readonly #progressLog = new ProgressLog();
  #count = 0;
  /** What an `-auto-approve` run began with, and so what the user approved. */
  #inputs: Inputs | undefined;
  #retryPolicy: RetryPolicy | undefined;

  constructor(
    private readonly run: Run,
    private readonly hooks: Hooks,
  ) {}

  async untilDone(first: Step): Promise<Outcome> {
    let next: Step | Outcome = first;
    try {
      while ('invocation' in next) next = await this.#attempt(next);
      return next;
    } catch (error) {
      // A stop, as under --strict, still has an outcome to report. A unit's goes into its stack's summary.
      if (!(error instanceof TfauthError) || this.run.unit !== undefined) throw error;
      this.run.reporter.error(error.message);
      return this.#outcome(1);
    }
  }

  async #attempt(step: Step): Promise<Step | Outcome> {
    const { run } = this;
    const prepared = await prepareRun(run, step.invocation, step.withoutOverride);
    const result = await this.#runAttempt(prepared, step).finally(prepared.close);
    if (!result) return this.#outcome(1);
    if (result.hasRun) this.#count++;

    const verdict = judge(result, {
      wasSignalled: run.stopped.aborted || result.wasInterrupted,
      isOverriding: prepared.overrides.isOverriding && !this.#progressLog.hasChanged,
      hasGuardError: result.guardErrors.length > 0,
    });
    const failure = failureOf(run, step, prepared, result);
    try {
      if (verdict === 'succeeded') return this.#outcome(result.exitCode);
      if (verdict === 'override-rejected') return await this.#dropOverride(failure);
      if (verdict === 'unauthorized') return await this.#recover(failure);
      return await this.#giveUp(failure);
    } finally {
      await result.stderr.release();
    }
  }

  async #runAttempt(prepared: PreparedRun, { invocation, typed }: Step): Promise<AttemptResult | undefined> {
    if (actsUnasked(invocation) && !prepared.loaded.plan)
      this.#inputs ??= inputsOf(this.run, invocation, prepared.loaded.sources);
    return runAttempt(this.run, prepared, this.#progressLog, typed);
  }

  async #dropOverride(failure: Failure): Promise<Step | Outcome> {
    const { step, result } = failure;
    const { invocation } = step;
    const obstacle =
      whyUnrepeatable(this.run.folder, invocation) ??
      whyItMayHaveActed(invocation, failure.prepared.loaded.plan !== undefined) ??
      (await whyInputsDiffer(this.run, invocation, this.#inputs));
    if (obstacle)
      return this.#giveUp(failure, `not running again without the override: ${obstacle}. Use --no-live.`);
    result.stderr.take();
    const why = `Terraform rejected the override (${result.errors.find(blamesOverride)?.summary})`;
    unprotected(this.run, why);
    return { ...step, withoutOverride: why };
  }

  async #recover(failure: Failure): Promise<Step | Outcome> {
    const { run, hooks } = this;
    const { stderr } = failure.result;
    if (!hooks.onRetriedErrors) await stderr.release();
    this.#retryPolicy ??= new (await import('./retry/decide.ts')).RetryPolicy(
      run,
      this.#progressLog,
      this.#inputs,
    );
    const decision = await this.#retryPolicy.decide(failure);
    if (run.stopped.aborted) return this.#giveUp(failure);
    if ('stop' in decision) return this.#giveUp(failure, decision.stop);
    hooks.onRetriedErrors?.(stderr.take());
    run.reporter.note(decision.note);
    return { invocation: decision.invocation, withoutOverride: failure.step.withoutOverride };
  }

  async #giveUp({ prepared, result, inspect }: Failure, why?: string): Promise<Outcome> {
    const { run } = this;
    await result.stderr.release();
    const messages = new Set([why, ...result.guardErrors.map(({ message }) => message)]);
    for (const message of messages) if (message) run.reporter.error(message);
    const findings = await (await import('./explain-failure.ts')).explainFailure(
      run,
      prepared,
      result,
      inspect,
    );
    const exitCode = result.guardErrors.length > 0 ? 1 : result.exitCode;
    return { ...this.#outcome(exitCode, findings), error: result.errors[0] };
  }

  #outcome(exitCode: number, findings: readonly Finding[] = []): Outcome {
    return { exitCode, attempts: this.#count, findings };
  }
}

function failureOf(run: Run, step: Step, prepared: PreparedRun, result: AttemptResult): Failure {
  // Both the retry and the diagnosis ask, and Terraform is slow to answer.
  const inspect = lazily(async () =>
    (await import('./failed-attempt.ts')).inspectFailure(run, prepared, result.errors, result.startedAt),
  );
  const state = lazily(async () =>
    (await import('./retry/state-watch.ts')).watchState(
      run,
      continuing(run.folder, prepared.invocation, result.startedAt),
    ),
  );
  return { step, prepared, result, inspect, state };
}
