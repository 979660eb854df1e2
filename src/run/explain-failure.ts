import { REPORTED } from '../base/reporter.ts';
import { classify } from '../diagnosis/causes.ts';
import { diagnose } from '../diagnosis/diagnose.ts';
import { commandValues } from '../diagnosis/evidence/command-values.ts';
import { type Finding, findingFor } from '../diagnosis/findings.ts';
import { renderFinding } from '../diagnosis/render.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import type { Run } from './context.ts';
import type { FailedAttempt } from './failed-attempt.ts';
import type { GuardError } from './guard-error.ts';

/** Tells the user the cause of each error that tfauth knows. Never rejects, so that the exit code is kept. */
export async function explainFailure(run: Run, failed: FailedAttempt): Promise<Finding[]> {
  const { prepared, result } = failed;
  const explained = result.guardErrors.flatMap(findingOf);
  const isUnexplained = (error: Diagnostic) =>
    !explained.some(({ diagnostics }) => diagnostics.includes(error));
  const errors = result.errors.filter(isUnexplained);
  const logBug = (error: unknown) => {
    run.reporter.debug(`cannot finish the diagnosis: ${error instanceof Error ? error.stack : error}`);
    return undefined;
  };
  try {
    const examined = run.stopped.aborted ? undefined : await failed.investigate(errors).catch(logBug);
    // Evidence whose collection was interrupted would mislead.
    const cases = (!run.stopped.aborted && examined) || errors.map((error) => ({ error, suspects: [] }));
    const findings = diagnose(cases, { ...commandValues(run, prepared.invocation), wasGuarded: true });
    for (const [at, finding] of findings.entries()) {
      // In a stack, a unit's name heads each message and sets it apart.
      const gap = at > 0 && run.unit === undefined ? '\n' : '';
      run.reporter.error(gap + renderFinding(finding, REPORTED));
    }
    return [...explained, ...findings];
  } catch (error) {
    return logBug(error) ?? explained;
  }
}

/** This finding is only for `--report`, since the user has seen the guard error's own message. */
function findingOf({ diagnostic, explanation }: GuardError): Finding[] {
  if (!explanation) return [];
  const headline = explanation.replace(/^./, (first) => first.toUpperCase());
  return [{ ...findingFor(classify(diagnostic), [diagnostic]), headline, facts: [], steps: [] }];
}
