import { REPORTED } from '../base/reporter.ts';
import { combine, type Finding, unique } from './findings.ts';
import { renderFinding } from './render.ts';
import type { UnitFinding } from './unit-findings.ts';

interface Unit {
  readonly path: string;
  readonly findings?: readonly UnitFinding[] | undefined;
}

/** One block for each cause in a stack, however many units failed for it. */
export function renderStackFindings(units: readonly Unit[]): string[] {
  const all = units.flatMap(({ path, findings = [] }) =>
    findings.map(({ places, ...finding }): Finding => {
      const diagnostics = places.map(
        (place) => ({ severity: 'error', summary: '', detail: '', ...place, unit: path }) as const,
      );
      return { ...finding, diagnostics, addresses: [] };
    }),
  );
  return combine(all).map((finding) => {
    const paths = unique(finding.diagnostics.map(({ unit }) => unit));
    if (paths.length > 1)
      return renderFinding({ ...finding, facts: [['units', paths.join(', ')], ...finding.facts] }, REPORTED);
    const diagnostics = finding.diagnostics.map((diagnostic) => ({ ...diagnostic, unit: undefined }));
    return `[${paths[0]}] ${renderFinding({ ...finding, diagnostics }, REPORTED)}`;
  });
}
