import { createReporter } from '../base/reporter.ts';
import { publish } from '../run/report/index.ts';
import { guardsAnything } from '../terragrunt/stack/run.ts';

/** For a command that never started. A pipeline would otherwise read the report of an earlier run. */
export function reportRefusal(args: readonly string[], path: string): void {
  if (!guardsAnything(args)) return;
  publish({ exitCode: 1, units: [] }, path, {}, createReporter('quiet', process.stderr, process.env));
}
