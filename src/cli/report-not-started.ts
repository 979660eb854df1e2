import { createReporter } from '../base/reporter.ts';
import { publish } from '../run/report/index.ts';
import { guardsAnything } from '../terragrunt/stack/run.ts';

/** Writes the report of a command that never started, or a pipeline would read that of an earlier run. */
export function reportNotStarted(args: readonly string[], path: string): void {
  if (!guardsAnything(args)) return;
  publish({ exitCode: 1, units: [] }, path, {}, createReporter('quiet', process.stderr, process.env));
}
