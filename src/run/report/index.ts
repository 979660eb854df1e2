import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { codeOf } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { redact } from '../../base/redact.ts';
import type { Reporter } from '../../base/reporter.ts';
import { adviceText } from '../../diagnosis/render.ts';
import type { RunResult } from '../guarded.ts';
import { annotations, stepSummary } from './github.ts';
import type { UnitReport } from './types.ts';

export interface Report {
  readonly exitCode: number;
  readonly units: readonly UnitReport[];
}

/** Whether anything reads the report. Making one has a cost, because naming principals asks the cloud. */
export function isReportWanted(reportPath: string | undefined, env: Environment): boolean {
  return reportPath !== undefined || env.GITHUB_ACTIONS === 'true';
}

export async function unitReport(
  path: string,
  result: RunResult,
  withPrincipals = true,
): Promise<UnitReport> {
  const { exitCode, attempts, renewals } = result;
  const failures = result.findings.flatMap((finding) =>
    finding.diagnostics.map(({ address, file = null, line = null }) => {
      return { cause: finding.cause, address, file, line, advice: adviceText(finding) };
    }),
  );
  return {
    path,
    exitCode,
    attempts,
    renewals,
    principals: withPrincipals ? await result.principals() : [],
    failures,
  };
}

/**
 * Writes `--report`, and under GitHub Actions the annotations and the step summary. The run is over by now,
 * so a failure here does not change its exit code.
 */
export function publish(
  report: Report,
  reportPath: string | undefined,
  env: Environment,
  reporter: Reporter,
): void {
  const tryWriting = (what: string, write: () => void) => {
    try {
      write();
    } catch (error) {
      reporter.error(`cannot write ${what} (${codeOf(error)}). Check that the path can be written.`);
    }
  };
  if (reportPath !== undefined) {
    tryWriting(`the report to ${reportPath}`, () => {
      mkdirSync(dirname(resolvePath('.', reportPath)), { recursive: true });
      writeFileSync(reportPath, `${JSON.stringify({ version: 1, ...report }, redactText, 2)}\n`);
    });
  }
  if (env.GITHUB_ACTIONS !== 'true') return;
  // The runner reads both streams, and stdout is Terraform's.
  process.stderr.write(annotations(report.units, env.GITHUB_WORKSPACE ?? '.'));
  const [summary, path] = [stepSummary(report.units), env.GITHUB_STEP_SUMMARY];
  if (summary && path) tryWriting(`the step summary to ${path}`, () => appendFileSync(path, summary));
}

function redactText(_key: string, value: unknown): unknown {
  return typeof value === 'string' ? redact(value) : value;
}
