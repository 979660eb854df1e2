import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { resolvePath, workingFolder } from '../../base/files/paths.ts';
import { redact } from '../../base/redact.ts';
import { printable } from '../../base/reporter.ts';
import { plural } from '../../base/text.ts';
import type { ReportedFailure, UnitReport } from './types.ts';

/** GitHub Actions workflow commands, one for each diagnosis. */
export function annotations(units: readonly UnitReport[], workspace: string): string {
  const lines = units.flatMap((unit) =>
    diagnoses(unit).map(({ cause, file, line, advice }) => {
      const path = file === null ? undefined : resolvePath(workingFolder(unit.path), file);
      const inRepository =
        path && existsSync(path) ? relative(workingFolder(workspace), path).replaceAll('\\', '/') : '..';
      const place = inRepository.startsWith('..')
        ? []
        : [`file=${property(inRepository)}`, `line=${line ?? 1}`];
      const title = `tfauth: ${cause}${unit.path === '.' ? '' : ` in ${unit.path}`}`;
      return `::error ${[...place, `title=${property(title)}`].join(',')}::${data(advice)}\n`;
    }),
  );
  return lines.join('');
}

/** Markdown for the job's page. It is empty if no run failed, retried or renewed a token. */
export function stepSummary(units: readonly UnitReport[]): string {
  const eventful = units.filter(
    ({ attempts, renewals, failures }) => attempts > 1 || renewals > 0 || failures.length > 0,
  );
  if (eventful.length === 0) return '';
  const sections = eventful.flatMap((unit) => [
    `${code(unit.path)}: ${plural(unit.attempts, 'attempt')}, ${plural(unit.renewals, 'renewal')}, exit code ${unit.exitCode}.`,
    ...diagnoses(unit).map(({ cause, advice }) => {
      const addresses = unit.failures.flatMap(
        (failure) => (failure.cause === cause && failure.address) || [],
      );
      const text = clean([[cause, ...new Set(addresses)].join('\n  '), advice].join('\n\n'));
      const fence = fenceFor(text, 3);
      return `${fence}text\n${text}\n${fence}`;
    }),
  ]);
  return `${['### tfauth', ...sections].join('\n\n')}\n\n`;
}

/** Failures that share their advice are one diagnosis, shown at the first of them. */
function diagnoses({ failures }: UnitReport): ReportedFailure[] {
  const seen = new Set<string>();
  return failures.filter(({ advice }) => !seen.has(advice) && seen.add(advice));
}

const clean = (text: string) => printable(redact(text));
const data = (text: string) => clean(text).replace(/[%\n]/g, encodeURIComponent);
const property = (text: string) => data(text).replace(/[:,]/g, encodeURIComponent);

function code(text: string): string {
  const fence = fenceFor(text, 1);
  return `${fence} ${clean(text).replaceAll('\n', ' ')} ${fence}`;
}

/** The fence is longer than any run of backticks in the text, so that none of it is read as Markdown. */
function fenceFor(text: string, shortest: number): string {
  return '`'.repeat(
    (text.match(/`+/g) ?? []).reduce((longest, { length }) => Math.max(longest, length + 1), shortest),
  );
}
