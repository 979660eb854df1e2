import manifest from '../../package.json' with { type: 'json' };
import { createReporter } from '../base/reporter.ts';
import type { Options } from '../base/settings/index.ts';
import { sayClosingLines } from '../run/closing-lines.ts';
import { hasActionWrapper } from '../terraform/process/action-wrapper.ts';
import { guardsAnything, runStack } from '../terragrunt/stack/run.ts';
import { summarise, toReport } from '../terragrunt/stack/summary.ts';

/** Runs Terragrunt in the user's place, and reports on its units at the end. */
export async function wrapTerragrunt(args: readonly string[], options: Options): Promise<number> {
  const { env } = process;
  const reporter = createReporter(options.log ?? 'normal', process.stderr, env);
  const { exitCode, root, units } = await runStack({ args, env, options, reporter });
  if (args[0] === '--version') process.stdout.write(`tfauth ${manifest.version}\n`);

  if (units.some(({ findings }) => findings?.length)) {
    const { renderStackFindings } = await import('../diagnosis/render-stack.ts');
    for (const block of renderStackFindings(units)) reporter.error(`${block}\n`);
  }
  const summary = summarise(units);
  if (summary) reporter[units.some(({ problem }) => problem) ? 'error' : 'note'](summary);
  if (units.length > 0 || guardsAnything(args)) {
    const { publish } = await import('../run/report/index.ts');
    publish({ exitCode, units: units.map((unit) => toReport(unit, root)) }, options.report, env, reporter);
  }
  if (hasActionWrapper(env) && (exitCode !== 0 || guardsAnything(args))) {
    const { setOutput } = await import('../terraform/process/step-outputs.ts');
    // Each unit has set the outputs as it ended, and told Terragrunt 0 for 2, as the wrapper does.
    const hasChanges = exitCode === 0 && units.some((unit) => unit.exitCode === 2);
    setOutput('exitcode', `${hasChanges ? 2 : exitCode}`, env);
  }
  // Under `-detailed-exitcode`, 2 means that there are changes.
  const isClean = exitCode === 0 || (exitCode === 2 && units.some((unit) => unit.exitCode === 2));
  sayClosingLines(reporter, units, isClean && !units.some(({ problem }) => problem));
  return exitCode;
}
