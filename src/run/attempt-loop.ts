import { rmSync } from 'node:fs';
import { lazily } from '../base/cached.ts';
import { TfauthError } from '../base/errors.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { flagValue, type Invocation } from '../terraform/command-line/arguments.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { type AttemptOptions, runAttempt } from './attempt/index.ts';
import { ProgressLog } from './attempt/progress-log.ts';
import { blamesOverride, statusOf } from './attempt/result.ts';
import type { Run } from './context.ts';
import type { FailedAttempt } from './failed-attempt.ts';
import type { StoredHosts } from './host/stored-hosts.ts';
import { isAutoApproved } from './invocation.ts';
import { type PreparedRun, prepareRun } from './prepare/index.ts';
import { type Inputs, inputsOf } from './prepare/inputs.ts';
import { reportUnprotected } from './prepare/install-overrides.ts';

export interface LoopResult {
  readonly exitCode: number;
  readonly attempts: number;
  readonly findings: readonly Finding[];
  /** Exit code 2 may mean either. */
  readonly hasSucceeded?: boolean | undefined;
  readonly planHoldsToken?: boolean | undefined;
  /** The first error of the attempt that ended the run, whatever its cause. */
  readonly error?: Diagnostic | undefined;
}

interface NextAttempt extends AttemptOptions {
  readonly invocation: Invocation;
  /** Why the override is left out. */
  readonly withoutOverride?: string | undefined;
}

/** Runs a command, and runs it again for as long as that is both useful and safe. */
export class AttemptLoop {
  readonly #progressLog = new ProgressLog();
  #count = 0;
  /** The files that an `-auto-approve` run began with, which are what the user approved. */
  #inputs: Inputs | undefined;
  readonly #retryPolicy = lazily(async () => {
    const { RetryPolicy } = await import('./retry/decide.ts');
    return new RetryPolicy(this.run, this.#progressLog, this.#inputs);
  });

  constructor(
    private readonly run: Run,
    /** Takes the text of errors that a retry follows, which otherwise goes to stderr. */
    private readonly onRetriedErrors?: (text: Buffer) => void,
  ) {}

  async untilDone(first: NextAttempt): Promise<LoopResult> {
    let next: NextAttempt | LoopResult = first;
    try {
      while ('invocation' in next) next = await this.#attempt(next);
      return next;
    } catch (error) {
      // A run that tfauth stops, as under --strict, is still reported. In a stack, the summary reports it.
      if (!(error instanceof TfauthError) || this.run.unit !== undefined) throw error;
      this.run.reporter.error(error.message);
      return this.#result(1);
    }
  }

  async #attempt(next: NextAttempt): Promise<NextAttempt | LoopResult> {
    const { run } = this;
    const prepared = await prepareRun(run, next.invocation, next.withoutOverride, next.storedHosts?.amend);
    const result = await this.#runAttempt(prepared, next).finally(prepared.close);
    if (!result) return this.#result(1);
    if (result.hasRun) this.#count++;

    const status = statusOf(result, {
      wasSignalled: run.stopped.aborted || result.wasInterrupted,
      isOverriding: prepared.overrides.isOverriding && !this.#progressLog.hasChanged,
      hasGuardError: result.guardErrors.length > 0,
      mayHaveGranted: result.mayHaveGranted,
    });
    try {
      if (status === 'succeeded' && !result.storedHosts)
        return await this.#succeed(prepared, result.exitCode);
      const failed = new (await import('./failed-attempt.ts')).FailedAttempt(run, prepared, result);
      if (result.storedHosts)
        return await this.#planAgain(failed, { ...next, storedHosts: result.storedHosts });
      if (status === 'override-rejected') return await this.#dropOverride(failed, next);
      if (status === 'unauthorized') return await this.#retry(failed);
      return await this.#giveUp(failed);
    } finally {
      await result.stderr.release();
    }
  }

  async #runAttempt(prepared: PreparedRun, next: NextAttempt) {
    const { invocation } = next;
    if (isAutoApproved(invocation) && !prepared.loaded.plan)
      this.#inputs ??= inputsOf(this.run, invocation, prepared.loaded.sources);
    const result = await runAttempt(this.run, prepared, this.#progressLog, next);
    // The user's pipe must get only the plan that counts.
    const { piped } = prepared.overrides.writtenPlan ?? {};
    if (piped && result?.storedHosts) rmSync(piped.path, { force: true });
    return result;
  }

  async #planAgain(failed: FailedAttempt, next: NextAttempt & { storedHosts: StoredHosts }) {
    const obstacle = await (await this.#retryPolicy()).whyNotWithoutOverride(failed);
    if (obstacle || this.run.stopped.aborted) {
      const result = await this.#giveUp(
        failed,
        obstacle && `not planning again with the state's host: ${obstacle}`,
      );
      return { ...result, exitCode: 1 };
    }
    failed.result.stderr.take();
    this.run.tool.relay.forgetInterruption();
    this.run.reporter.note(next.storedHosts.note);
    this.run.broker.rescues.add({ kind: 'host' });
    return next;
  }

  async #dropOverride(failed: FailedAttempt, attempt: NextAttempt): Promise<NextAttempt | LoopResult> {
    const obstacle = await (await this.#retryPolicy()).whyNotWithoutOverride(failed);
    if (obstacle)
      return this.#giveUp(failed, `not running again without the override: ${obstacle}. Use --no-live.`);
    failed.result.stderr.take();
    const why = `Terraform rejected the override (${failed.result.errors.find(blamesOverride)?.summary})`;
    reportUnprotected(this.run, why);
    return { ...attempt, storedHosts: undefined, withoutOverride: why };
  }

  async #retry(failed: FailedAttempt): Promise<NextAttempt | LoopResult> {
    const { stderr } = failed.result;
    if (!this.onRetriedErrors) await stderr.release();
    const decision = await (await this.#retryPolicy()).decide(failed);
    if (this.run.stopped.aborted) return this.#giveUp(failed);
    if ('stop' in decision) return this.#giveUp(failed, decision.stop);
    this.onRetriedErrors?.(stderr.take());
    this.run.reporter.note(decision.note);
    this.run.broker.rescues.add({ kind: 'retry' });
    return { invocation: decision.invocation, withoutOverride: failed.prepared.withoutOverride };
  }

  async #succeed(prepared: PreparedRun, exitCode: number): Promise<LoopResult> {
    const { invocation } = prepared;
    const result = { ...this.#result(exitCode), hasSucceeded: true };
    if (invocation.command !== 'plan' || !flagValue(invocation, 'out')) return result;
    const { planHoldsToken } = await import('./stored-tokens.ts');
    // A configuration that tfauth cannot read has been reported already.
    return { ...result, planHoldsToken: await planHoldsToken(this.run, prepared).catch(() => false) };
  }

  async #giveUp(failed: FailedAttempt, why?: string): Promise<LoopResult> {
    const { stderr, guardErrors, errors, exitCode } = failed.result;
    await stderr.release();
    const messages = new Set([why, ...guardErrors.map(({ message }) => message)]);
    for (const message of messages) if (message) this.run.reporter.error(message);
    const findings = await (await import('./explain-failure.ts')).explainFailure(this.run, failed);
    return { ...this.#result(guardErrors.length > 0 ? 1 : exitCode, findings), error: errors[0] };
  }

  #result(exitCode: number, findings: readonly Finding[] = []): LoopResult {
    return { exitCode, attempts: this.#count, findings };
  }
}
