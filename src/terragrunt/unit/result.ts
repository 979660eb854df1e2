import { redact } from '../../base/redact.ts';
import { unitFindingsOf } from '../../diagnosis/unit-findings.ts';
import type { GuardedCommand, RunResult } from '../../run/guarded.ts';
import { unitReport } from '../../run/report/index.ts';
import { isOn, parseInvocation } from '../../terraform/command-line/arguments.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { errorsIn } from '../../terraform/output/parser.ts';
import type { UnitResult } from '../messages.ts';

type Command = Pick<GuardedCommand, 'args' | 'env' | 'relay'>;

const MAX_PROBLEM_LENGTH = 100;

/** What a unit tells the stack server of its run. */
export async function unitResultOf(
  path: string,
  result: RunResult,
  command: Command,
  { retried, withPrincipals }: { retried: Buffer | undefined; withPrincipals: boolean },
): Promise<UnitResult> {
  return {
    ...(await unitReport(path, result, withPrincipals)),
    findings: unitFindingsOf(result.findings),
    problem: problemOf(result, command),
    rescues: result.rescues,
    planHoldsToken: result.planHoldsToken,
    // Under `-json` the errors went to stdout, and the text is empty.
    retriedFor: retried && `after ${describeError(errorsIn(retried.toString())[0]) ?? 'a refused token'}`,
  };
}

/** The result of a unit that failed before Terraform ran its command. */
export function notStarted(path: string, message: string): UnitResult {
  return {
    path,
    exitCode: 1,
    attempts: 0,
    renewals: 0,
    principals: [],
    failures: [],
    problem: shorten(message),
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
  return error && `"${shorten(error.summary)}"${error.address ? ` on ${error.address}` : ''}`;
}

function shorten(message: string): string {
  const [line = ''] = redact(message).split('\n');
  return line.length > MAX_PROBLEM_LENGTH ? `${line.slice(0, MAX_PROBLEM_LENGTH)}…` : line;
}
