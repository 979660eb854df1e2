import { REPORTED } from '../base/reporter.ts';
import { classify } from '../diagnosis/causes.ts';
import { type Case, diagnose } from '../diagnosis/diagnose.ts';
import { commandValues } from '../diagnosis/evidence/command-values.ts';
import type { Inspection } from '../diagnosis/evidence/provider.ts';
import { type Finding, findingFor } from '../diagnosis/findings.ts';
import { renderFinding } from '../diagnosis/render.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import type { GuardError } from './attempt/guard-errors.ts';
import type { AttemptResult } from './attempt/index.ts';
import type { Run } from './context.ts';
import { suspectsOf } from './failed-attempt.ts';
import type { PreparedRun } from './prepare/index.ts';

/** Tells the user the cause of each failure that is tfauth's business. Never rejects: the run's result stands. */
export async function explainFailure(
  run: Run,
  prepared: PreparedRun,
  result: AttemptResult,
  inspect: () => Promise<Inspection[]>,
): Promise<Finding[]> {
  const explained = result.guardErrors.flatMap(findingOf);
  const isOpen = (error: Diagnostic) => !explained.some(({ diagnostics }) => diagnostics.includes(error));
  const failure = { ...result, errors: result.errors.filter(isOpen) };
  const giveUp = (error: unknown) => {
    run.reporter.debug(`cannot finish the diagnosis: ${error instanceof Error ? error.stack : error}`);
    return undefined;
  };
  try {
    const cases =
      (await withEvidence(run, prepared, failure, inspect).catch(giveUp)) ??
      failure.errors.map((error) => ({ error, suspects: [] }));
    const findings = diagnose(cases, { ...commandValues(run, prepared.invocation), wasGuarded: true });
    for (const [at, finding] of findings.entries()) {
      // In a stack, a unit's name heads each message and sets it apart.
      const gap = at > 0 && run.unit === undefined ? '\n' : '';
      run.reporter.error(gap + renderFinding(finding, REPORTED));
    }
    return [...explained, ...findings];
  } catch (error) {
    return giveUp(error) ?? explained;
  }
}

/** For the report alone, since the alarm's own message has been shown. */
function findingOf({ diagnostic, explanation }: GuardError): Finding[] {
  if (!explanation) return [];
  const headline = explanation.replace(/^./, (first) => first.toUpperCase());
  return [{ ...findingFor(classify(diagnostic), [diagnostic]), headline, facts: [], steps: [] }];
}

async function withEvidence(
  run: Run,
  prepared: PreparedRun,
  failure: AttemptResult,
  inspect: () => Promise<Inspection[]>,
): Promise<Case[] | undefined> {
  if (run.stopped.aborted || failure.errors.every((error) => suspectsOf(error, run, prepared).length === 0))
    return undefined;
  const [{ investigate }, inspections] = await Promise.all([
    import('../diagnosis/evidence/investigate.ts'),
    inspect(),
  ]);
  const cases = await investigate(run, prepared, failure, inspections);
  // What was cut short is no evidence.
  return run.stopped.aborted ? undefined : cases;
}
