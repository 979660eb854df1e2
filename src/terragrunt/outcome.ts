import { redact } from '../base/redact.ts';
import { errorsIn } from '../diagnosis/errors-in.ts';
import type { GuardedCommand, RunResult } from '../run/guarded.ts';
import { unitReport } from '../run/report.ts';
import { isOn, parseInvocation } from '../terraform/arguments.ts';
import type { Outcome } from './requests.ts';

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
    retriedFor: retried && `after ${describeError(retried)}`,
  };
}

/** tfauth itself stopped the unit. */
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

function problemOf({ exitCode, findings }: RunResult, { args, env, relay }: Command) {
  const invocation = parseInvocation(args, env);
  if (exitCode === 0 || (exitCode === 2 && invocation && isOn(invocation, 'detailed-exitcode')))
    return undefined;
  if (relay.stopped.aborted) return 'it was interrupted';
  const causes = findings.map(({ headline, cause }) => `${headline} (${cause})`);
  return causes.join(', ') || `exit code ${exitCode}`;
}

/** Under `-json` the errors went to stdout, and there is no text. */
function describeError(text: Buffer): string {
  const [error] = errorsIn(text.toString());
  if (!error) return 'a refused token';
  return `"${brief(error.summary)}"${error.address ? ` on ${error.address}` : ''}`;
}

function brief(message: string): string {
  const [line = ''] = redact(message).split('\n');
  return line.length > MAX_PROBLEM_LENGTH ? `${line.slice(0, MAX_PROBLEM_LENGTH)}…` : line;
}
