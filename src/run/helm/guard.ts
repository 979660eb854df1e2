import { flagValue } from '../../terraform/command-line/arguments.ts';
import type { Diagnostic, Progress } from '../../terraform/output/diagnostic.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { AttemptOutput } from './attempt-output.ts';

/**
 * Version 3 of the helm provider takes any error for "the release is gone". A guard lets a release leave the state
 * only when its cluster confirms that it is gone, or the cloud confirms that the cluster is.
 */
export interface ReleaseGuard {
  /** Whether a step that Terraform prints may have to be checked at once, while the cluster is still there. */
  readonly mayHaveToStop: boolean;
  /** Why the command must not start. */
  prepare(): Promise<GuardError[]>;
  /** Why a targeted refresh before the command could lose a release. */
  whyNotRefresh(): Promise<string | undefined>;
  /** Takes Terraform's stdout. */
  read(chunk: Buffer): void;
  progress(progress: Progress): void;
  /** Checks the outcome, repairs it, and says what went wrong. */
  finish(attempt: {
    readonly exitCode: number;
    readonly errors: readonly Diagnostic[];
  }): Promise<GuardError[]>;
}

export async function guardReleases(run: Run, prepared: PreparedRun): Promise<ReleaseGuard> {
  const output = new AttemptOutput(prepared.invocation, prepared.loaded.sources);
  if (prepared.invocation.command !== 'plan')
    return new (await import('./state-guard.ts')).StateGuard(run, prepared, output);
  // A plan writes no state, so it is only read, and costs more only when a release is missing from it.
  return {
    mayHaveToStop: false,
    prepare: async () => [],
    whyNotRefresh: async () => undefined,
    read: (chunk) => output.plan.read(chunk),
    progress: (progress) => output.progress(progress),
    async finish({ exitCode, errors }) {
      if (![0, 2].includes(exitCode) || errors.length > 0) return [];
      const isSaved = Boolean(flagValue(prepared.invocation, 'out')) && output.hasTouchedReleases;
      const files = isSaved ? await import('./plan-file.ts') : undefined;
      const dropped = files?.droppedInPlanFile(files.planFileOf(run, prepared)) ?? [];
      if (!output.mayTakeAnyForGone && dropped.length === 0) return [];
      return (await import('./plan-check.ts')).checkPlan(run, prepared, output, dropped);
    },
  };
}
