import { createReporter, type LogLevel, type Reporter } from '../../base/reporter.ts';
import { type CommandLine, isOn, parseInvocation } from '../../terraform/command-line/arguments.ts';

export interface UnitReporter {
  readonly reporter: Reporter;
  end(exitCode: number): void;
}

/**
 * The reporter of a unit that has no stack server. Terragrunt's rules search the stderr of a failed call, so messages
 * go to stdout. Under `-json` they go to stderr at the end instead, and after a failure only the errors do.
 */
export function unitReporter(
  level: LogLevel,
  { args, env }: CommandLine,
  { stdout, stderr }: Record<'stdout' | 'stderr', { write(text: string): unknown }> = process,
): UnitReporter {
  const invocation = parseInvocation(args, env);
  if (!invocation || !isOn(invocation, 'json'))
    return { reporter: createReporter(level, stdout, env), end() {} };

  const held: { text: string; isError: boolean }[] = [];
  const holding = (isError: boolean) =>
    createReporter(level, { write: (text) => held.push({ text, isError }) }, env);
  return {
    reporter: { ...holding(false), error: holding(true).error },
    end(exitCode) {
      for (const { text, isError } of held.splice(0)) if (isError || exitCode === 0) stderr.write(text);
    },
  };
}
