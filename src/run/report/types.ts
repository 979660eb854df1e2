/** One folder's part in `--report`. Fields may be added, never changed. */
export interface UnitReport {
  readonly path: string;
  readonly exitCode: number;
  readonly attempts: number;
  readonly renewals: number;
  readonly principals: readonly string[];
  readonly failures: readonly ReportedFailure[];
}

export interface ReportedFailure {
  readonly cause: string;
  readonly address: string | null;
  /** Relative to the unit's working folder. */
  readonly file: string | null;
  readonly line: number | null;
  readonly advice: string;
}
