import { type Finding, findingsFor } from '../diagnosis/findings.ts';
import { renderFinding } from '../diagnosis/render-finding.ts';
import type { Run } from './context.ts';
import type { Inspection } from './inspect.ts';
import type { PhaseResult } from './phase.ts';
import type { Stage } from './stage.ts';

/** Tells the user the cause of each failure that is tfauth's business. */
export async function explainFailure(
  run: Run,
  _stage: Stage,
  { errors }: PhaseResult,
  _inspect: () => Promise<Inspection[]>,
): Promise<Finding[]> {
  const findings = findingsFor(errors, () => ({ tool: run.tool.name }));
  for (const finding of findings) run.reporter.error(renderFinding(finding));
  return findings;
}
