import { redact } from '../../base/redact.ts';
import type { GuardedCommand, RunResult } from '../../run/guarded.ts';
import { unitReport } from '../../run/report/index.ts';
import { isOn, parseInvocation } from '../../terraform/command-line/arguments.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { errorsIn } from '../../terraform/output/parser.ts';
import type { Outcome } from '../messages.ts';

type Command = Pick<GuardedCommand, 'args' | 'env' | 'relay'>;

const MAX_PROBLEM_LENGTH = 100;

/** What a unit tells the top of its run. */
export async function outcomeOf(
  path: string,
  result: RunResult,
  command: Command,
  { retried, withPrincipals }: { retried: Buffer | undefined; withPrincipals: boolean },
): Promise<Outcome> {
  return {
    ...(await unitReport(path, result, withPrincipals)),
    problem: problemOf(result, command),
    // Under `-json` the errors went to stdout, and the text is empty.
    retriedFor: retried && `after ${describeError(errorsIn(retried.toString())[0]) ?? 'a refused token'}`,
  };
}

/** The unit was stopped before Terraform ran its command. */
export function refusalOf(path: string, message: string): Outcome {
  return {
    path,
    exitCode: 1,
    attempts: 0,
    renewals: 0,
    principals: [],
    failures: [],
    problem: brief(message),
  };
}

function problemOf({ exitCode, findings, error }: RunResult, { args, env, relay }: Command) {
  const invocation = parseInvocation(args, env);
  if (exitCode === 0 || (exitCode === 2 && invocation && isOn(invocation, 'detailed-exitcode')))
    return undefined;
  if (relay.stopped.aborted) return 'it was interrupted';
  const causes = findings.map(({ headline, cause }) => `${headline} (${cause})`);
  return causes.join(', ') || describeError(error) || `exit code ${exitCode}`;
}

export function describeError(error: Diagnostic | undefined): string | undefined {
  return error && `"${brief(error.summary)}"${error.address ? ` on ${error.address}` : ''}`;
}

function brief(message: string): string {
  const [line = ''] = redact(message).split('\n');
  return line.length > MAX_PROBLEM_LENGTH ? `${line.slice(0, MAX_PROBLEM_LENGTH)}…` : line;
}
