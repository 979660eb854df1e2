import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { codeOf } from '../base/errors.ts';
import { redact } from '../base/redact.ts';
import type { Reporter } from '../base/reporter.ts';
import { adviceText } from '../diagnosis/render-finding.ts';
import type { RunResult } from './guarded.ts';

/** One folder's part in `--report`. Fields may be added, never changed. */
export interface UnitReport {
  readonly path: string;
  readonly exitCode: number;
  readonly attempts: number;
  readonly renewals: number;
  readonly principals: readonly string[];
  readonly failures: readonly {
    readonly cause: string;
    readonly address: string | null;
    readonly advice: string;
  }[];
}

export async function unitReport(path: string, result: RunResult): Promise<UnitReport> {
  const { exitCode, attempts, renewals } = result;
  const failures = result.findings.flatMap((finding) =>
    finding.diagnostics.map(({ address }) => ({
      cause: finding.cause,
      address,
      advice: adviceText(finding),
    })),
  );
  return { path, exitCode, attempts, renewals, principals: await result.principals(), failures };
}

/** The run is over by now, so a report that cannot be written does not change its exit code. */
export function writeReport(
  path: string,
  exitCode: number,
  units: readonly UnitReport[],
  reporter: Reporter,
): void {
  try {
    mkdirSync(dirname(resolve(path)), { recursive: true });
    writeFileSync(path, `${redact(JSON.stringify({ version: 1, exitCode, units }, null, 2))}\n`);
  } catch (error) {
    reporter.error(
      `cannot write the report to ${path} (${codeOf(error)}). Give --report a path that can be written.`,
    );
  }
}
