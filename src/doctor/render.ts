import type { Environment } from '../base/environment.ts';
import { redact } from '../base/redact.ts';
import type { Styles } from '../base/reporter.ts';
import type { Settings } from '../base/settings/index.ts';
import { combine } from '../diagnosis/diagnose.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { adviceText, renderFinding, safe, wrap } from '../diagnosis/render.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import type { Configuration } from '../terraform/config/index.ts';

/** One provider block. Fields may be added, never changed. */
export interface Row {
  readonly name: string;
  readonly alias: string | null;
  readonly unit: string | null;
  readonly module: string | null;
  readonly file: string;
  readonly line: number;
  readonly protection: 'live' | 'retry' | 'none' | 'unneeded';
  readonly reason: string;
  readonly principal: string | null;
  readonly accepted: boolean | null;
  readonly authentication: string;
  /** The cluster's answer in a word or two; null when it was not asked. */
  readonly cluster: string | null;
  readonly host: string | null;
  readonly notes: readonly string[];
  /** The command that tfauth answers for, since its program is missing. */
  readonly standIn: string | null;
  /** It is not printed. */
  readonly subject: Subject;
}

/** The block that a row is about, and what it was checked with. */
export interface Subject {
  readonly block: KubernetesBlock;
  readonly configuration: Configuration;
  readonly folder: string;
  readonly env: Environment;
  readonly settings: Settings;
}

/** What `--suggest` says of one provider block. Fields may be added, never changed. */
export interface Suggestion extends Pick<Row, 'name' | 'alias' | 'unit' | 'module' | 'file' | 'line'> {
  /** HCL to put beside the block's `host`. Null if it needs none, or none is sure to have its identity. */
  readonly exec: string | null;
  /** The program that must be installed where Terraform runs. */
  readonly program: string | null;
  /** The arguments that `exec` takes the place of. */
  readonly remove: readonly string[];
  readonly reason: string;
  readonly notes: readonly string[];
}

/** One use of a cloud token outside the provider blocks. Fields may be added, never changed. */
export interface UseRow extends Pick<Row, 'unit' | 'module' | 'file' | 'line' | 'reason'> {
  readonly address: string;
  /** A provisioner's type, or else the type of the resource or data source, or `provider`. */
  readonly kind: string;
  /** What is given the token, in a word or two. */
  readonly user: string;
  /** The data sources and variables that the token comes from. */
  readonly sources: readonly string[];
  readonly protection: 'live' | 'none' | 'unknown';
}

/** What `doctor` found, in a folder or a whole stack. */
export interface DoctorReport {
  readonly rows: readonly Row[];
  readonly uses: readonly UseRow[];
  readonly findings: readonly Finding[];
  /** What could not be read, and why. */
  readonly unknown: readonly { readonly unit: string | null; readonly reason: string }[];
  readonly overrides: readonly { readonly path: string; readonly text: string }[];
}

const WIDTH = 80;
const INDENT = '  ';

export function joinReports(reports: readonly DoctorReport[]): DoctorReport {
  return {
    rows: reports.flatMap(({ rows }) => rows),
    uses: reports.flatMap(({ uses }) => uses),
    findings: combine(reports.flatMap(({ findings }) => findings)),
    unknown: reports.flatMap(({ unknown }) => unknown),
    overrides: reports.flatMap(({ overrides }) => overrides),
  };
}

export function unknownPart(unit: string | null, reason: string): DoctorReport {
  return { rows: [], uses: [], findings: [], unknown: [{ unit, reason }], overrides: [] };
}

export function reportAsJson(
  { rows, uses, findings, unknown, overrides }: DoctorReport,
  isVerbose: boolean,
  repairs?: readonly object[],
  suggestions?: readonly Suggestion[],
): string {
  const problems = findings.map((finding) => ({
    cause: finding.cause,
    providers: finding.facts.flatMap(([label, value]) => (label === 'provider' ? [value] : [])),
    advice: adviceText(finding),
  }));
  const whole = {
    version: 1,
    providers: rows.map(({ subject, ...row }) => row),
    uses,
    problems,
    unknown,
    repairs,
    suggestions,
    ...(isVerbose && { overrides }),
  };
  return JSON.stringify(whole, (_, value) => (typeof value === 'string' ? redact(value) : value), 2);
}

export function reportAsText(report: DoctorReport, isVerbose: boolean, styles: Styles): string {
  const { rows, uses, findings, unknown, overrides } = report;
  const gaps = unknown.flatMap(({ unit, reason }) =>
    wrap(`unknown: ${unit ? `[${unit}] ` : ''}${reason}`, WIDTH),
  );
  return [
    rows.length > 0 ? providerTable(rows, styles) : 'No Kubernetes provider block was found.',
    uses.length > 0 && useTable(uses, styles),
    gaps.join('\n'),
    ...(isVerbose ? overrides : []).map(({ path, text }) =>
      [styles.bold(`# ${safe(path)}`), ...text.trimEnd().split('\n').map(safe)].join('\n'),
    ),
    ...findings.map((finding) => renderFinding(finding, styles)),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** All but the blocks is a comment, so that any part can be pasted. */
export function suggestionsAsText(suggestions: readonly Suggestion[], styles: Styles): string {
  const comment = (text: string) => wrap(text, WIDTH - 2).map((line) => `# ${line}`);
  return suggestions
    .map((each) => {
      const { name, alias, unit, exec, program, remove, reason, notes } = each;
      const title = `${unit ? `[${unit}] ` : ''}${alias ? `${name}.${alias}` : name} (${placeOf(each)})`;
      const steps = exec
        ? [`Put it in the place of ${remove.join(', ')}.`, `It needs ${program} where Terraform runs.`]
        : [];
      return [
        styles.bold(`# ${safe(title)}`),
        ...comment([`${reason}.`, ...steps, ...notes].join(' ')).map((line) => styles.dim(line)),
        ...(exec?.split('\n').map(safe) ?? []),
      ].join('\n');
    })
    .join('\n\n');
}

type Placed = Pick<Row, 'unit' | 'file' | 'line'>;
type Column<Each> = [heading: string, cell: (row: Each) => string];

const placeOf = ({ file, line }: Placed) => `${file}:${line}`;

function providerTable(rows: readonly Row[], styles: Styles): string {
  const columns: Column<Row>[] = [
    ['PROVIDER', ({ name, alias }) => (alias ? `${name}.${alias}` : name)],
    ['FILE', placeOf],
    ['LOGIN', ({ authentication }) => authentication],
    ['PROTECTION', ({ protection }) => protection],
  ];
  if (rows.some(({ cluster }) => cluster)) columns.push(['CLUSTER', ({ cluster }) => cluster ?? 'unknown']);
  return table(rows, columns, styles, (row) => [
    row.principal && `as ${row.principal}`,
    (row.protection === 'retry' || row.protection === 'none') && `not live: ${row.reason}`,
    row.standIn && row.protection === 'live' && row.reason,
    ...row.notes,
  ]);
}

function useTable(uses: readonly UseRow[], styles: Styles): string {
  const columns: Column<UseRow>[] = [
    ['TOKEN USED IN', ({ address }) => address],
    ['FILE', placeOf],
    ['BY', ({ user }) => user],
    ['PROTECTION', ({ protection }) => protection],
  ];
  return table(uses, columns, styles, ({ protection, reason, sources }) => [
    protection === 'none' && `nothing can renew the token of ${sources.join(', ')}: ${reason}`,
    protection === 'unknown' && reason,
  ]);
}

/** The second column is the place, which moves below its row if the table would be too wide. */
function table<Each extends Placed>(
  rows: readonly Each[],
  columns: Column<Each>[],
  styles: Styles,
  detailsOf: (row: Each) => readonly (string | false | null)[],
): string {
  const widths = () =>
    columns.map(([heading, cell]) => Math.max(heading.length, ...rows.map((row) => cell(row).length)) + 2);
  const isNarrow = widths().reduce((sum, width) => sum + width) - 2 > WIDTH;
  if (isNarrow) columns.splice(1, 1);
  const sizes = widths();
  const line = (cells: readonly string[]) =>
    cells
      .map((cell, at) => safe(cell).padEnd(sizes[at] ?? 0))
      .join('')
      .trimEnd();

  const lines = rows.flatMap((row, at) => {
    const details = [isNarrow && `in ${placeOf(row)}`, ...detailsOf(row)];
    return [
      ...(row.unit !== null && row.unit !== (rows[at - 1]?.unit ?? '.')
        ? [styles.cyan(`[${safe(row.unit)}]`)]
        : []),
      line(columns.map(([, cell]) => cell(row))),
      ...details
        .flatMap((text) => (text ? wrap(text, WIDTH - INDENT.length) : []))
        .map((text) => INDENT + styles.dim(text)),
    ];
  });
  return [styles.bold(line(columns.map(([heading]) => heading))), ...lines].join('\n');
}
