import { REPORTED } from '../base/reporter.ts';
import { classify, tellsOfEndedLogin } from '../diagnosis/causes.ts';
import { cloudsNamedIn, clustersNamedIn, onlyCloud } from '../diagnosis/cloud-names.ts';
import { diagnose } from '../diagnosis/diagnose.ts';
import { commandValues } from '../diagnosis/evidence/command-values.ts';
import { type Finding, findingFor } from '../diagnosis/findings.ts';
import { renderFinding } from '../diagnosis/render.ts';
import type { Sources } from '../terraform/config/index.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { recordError } from '../terraform/process/action-wrapper.ts';
import type { Run } from './context.ts';
import type { FailedAttempt } from './failed-attempt.ts';
import type { GuardError } from './guard-error.ts';

/** Tells the user the cause of each error that tfauth knows. Never rejects, so that the exit code is kept. */
export async function explainFailure(run: Run, failed: FailedAttempt): Promise<Finding[]> {
  const { prepared, result } = failed;
  const explained = result.guardErrors.flatMap(findingOf);
  const isUnexplained = (error: Diagnostic) =>
    !explained.some(({ diagnostics }) => diagnostics.includes(error));
  const errors = failed.errors.filter(isUnexplained);
  const logBug = (error: unknown) => {
    run.reporter.debug(`cannot finish the diagnosis: ${error instanceof Error ? error.stack : error}`);
    return undefined;
  };
  try {
    const examined = run.stopped.aborted ? undefined : await failed.investigate(errors).catch(logBug);
    // Evidence whose collection was interrupted would mislead.
    const cases = (!run.stopped.aborted && examined) || errors.map((error) => ({ error, suspects: [] }));
    const findings = diagnose(cases, {
      ...commandValues(run, prepared.invocation),
      wasGuarded: true,
      env: prepared.env,
      cloud: cloudOfSources(prepared.loaded.sources),
      removedGrants: failed.removedGrants,
      changedGrants: result.progress?.history.changed,
    });
    const say = run.defersFindings ? recordError : run.reporter.error;
    for (const [at, finding] of findings.entries()) {
      // In a stack, a unit's name heads each message and sets it apart.
      const gap = at > 0 && run.unit === undefined ? '\n' : '';
      say(gap + renderFinding(finding, REPORTED));
    }
    return [...explained, ...findings];
  } catch (error) {
    return logBug(error) ?? explained;
  }
}

/** This finding is only for `--report`, since the user has seen the guard error's own message. */
function findingOf({ diagnostic, explanation }: GuardError): Finding[] {
  // An ended login still needs its remedy.
  if (!explanation || tellsOfEndedLogin(diagnostic)) return [];
  const headline = explanation.replace(/^./, (first) => first.toUpperCase());
  return [{ ...findingFor(classify(diagnostic), [diagnostic]), headline, facts: [], steps: [] }];
}

/** The one cloud whose clusters, or failing those, whose resources the configuration names. */
function cloudOfSources(sources: Sources | undefined) {
  const texts = (sources?.modules ?? []).flatMap(({ files }) => files.map(({ text }) => text));
  const clusters = texts.flatMap(clustersNamedIn);
  return onlyCloud(clusters.length > 0 ? clusters : texts.flatMap(cloudsNamedIn));
}
