import manifest from '../../package.json' with { type: 'json' };
import type { Options } from '../base/settings/index.ts';
import { passThrough } from '../run/pass-through.ts';
import { chooseProgram } from '../terraform/choose-program.ts';
import { findCommand, isGuarded } from '../terraform/command-line/command.ts';
import { asStep, recordErrors } from '../terraform/process/action-wrapper.ts';
import { loopGuard } from '../terraform/process/loop-guard.ts';
import { SignalRelay } from '../terraform/process/signals.ts';

/** Runs terraform or tofu in the user's place. */
export async function wrap(args: readonly string[], options: Options): Promise<number> {
  const loop = loopGuard(args, process.env);
  const binary = await chooseProgram(options.binary, args, process.env, loop.visited);
  const command = { binary, args, env: loop.environment(binary), relay: new SignalRelay() };
  if (isGuarded(args) && loop.visited.length === 0)
    return asStep(binary, command.env, () => guard(command, options));
  const exitCode = await asStep(binary, command.env, () => passThrough(command));
  if (args.join() === '--version' && loop.visited.length === 0)
    process.stdout.write(`tfauth ${manifest.version}\n`);
  return exitCode;
}

async function guard(command: Parameters<typeof passThrough>[0], options: Options): Promise<number> {
  const [{ loadSettings }, { createReporter }, { runGuarded }, { sayClosingLines }] = await Promise.all([
    import('../base/settings/load.ts'),
    import('../base/reporter.ts'),
    import('../run/guarded.ts'),
    import('../run/closing-lines.ts'),
  ]);
  const { chdir = '.' } = findCommand(command.args);
  const reporter = recordErrors(createReporter(options.log ?? 'normal', process.stderr, process.env));
  const result = await runGuarded({
    ...command,
    reporter,
    settings: await loadSettings(options, chdir),
  });
  const { isReportWanted, publish, unitReport } = await import('../run/report/index.ts');
  if (isReportWanted(options.report, process.env)) {
    const units = [await unitReport(chdir, result, options.report !== undefined)];
    publish({ exitCode: result.exitCode, units }, options.report, process.env, reporter);
  }
  sayClosingLines(reporter, [result], result.hasSucceeded === true);
  return result.exitCode;
}
