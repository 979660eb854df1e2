import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import { displayPath } from '../../base/files/paths.ts';
import { parseJson } from '../../base/json.ts';
import { plural } from '../../base/text.ts';
import type { UnitReport } from '../../run/report/types.ts';
import type { UnitResult } from '../messages.ts';
import { notStarted } from '../unit/result.ts';

/** One row for each unit, by path. Terragrunt's own retry runs a unit again, and the last run decides. */
export function byUnit(results: readonly UnitResult[]): UnitResult[] {
  const units = new Map<string, UnitResult>();
  for (const result of results) {
    const earlier = units.get(result.path);
    units.set(result.path, earlier ? merged(earlier, result) : result);
  }
  return [...units.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Names each unit that outlasted a token, was retried or failed. Undefined when there is none. */
export function summarise(units: readonly UnitResult[]): string | undefined {
  const notable = units.filter((unit) => eventsOf(unit).length > 0);
  if (notable.length === 0) return undefined;
  const width = Math.max(...notable.map(({ path }) => path.length));
  return [
    `summary of ${plural(units.length, 'unit')}:`,
    ...notable.map((unit) => `  ${unit.path.padEnd(width)}  ${eventsOf(unit).join('; ')}`),
  ].join('\n');
}

/** Makes the unit's path relative to tfauth's folder, which is where an annotation looks for its files. */
export function toReport(unit: UnitResult, root: string): UnitReport {
  const { exitCode, attempts, renewals, principals, failures } = unit;
  const path = displayPath(resolve(root, unit.path), process.cwd());
  return { path, exitCode, attempts, renewals, principals, failures };
}

function merged(earlier: UnitResult, later: UnitResult): UnitResult {
  return {
    ...later,
    attempts: earlier.attempts + later.attempts,
    renewals: earlier.renewals + later.renewals,
    rescues: [...(earlier.rescues ?? []), ...(later.rescues ?? [])],
    principals: [...new Set([...earlier.principals, ...later.principals])],
    retriedFor:
      later.retriedFor ?? (earlier.problem ? `by Terragrunt, after ${earlier.problem}` : earlier.retriedFor),
  };
}

function eventsOf({ rescues = [], attempts, retriedFor, problem }: UnitResult): string[] {
  const renewals = rescues.filter(({ kind }) => kind === 'token').length;
  return [
    renewals > 0 && `renewed ${plural(renewals, 'token')}`,
    retriedFor && `retried ${retriedFor} (${plural(attempts, 'attempt')})`,
    problem && `failed: ${problem}`,
  ].flatMap((event) => event || []);
}

const reportSchema = z.array(
  z.object({ Name: z.string(), Result: z.string(), Cause: z.optional(z.string()) }),
);

/** Adds the failures that no shim saw, as in a hook or a download, from the report that Terragrunt 1.0 writes. */
export function withReported(units: readonly UnitResult[], report: string): UnitResult[] {
  const byPath = new Map(units.map((unit) => [unit.path, unit]));
  for (const { Name: path, Result, Cause = '' } of reportSchema.safeParse(parseJson(report)).data ?? []) {
    const known = byPath.get(path);
    if (Result !== 'failed' || known?.problem) continue;
    const failed = notStarted(path, firstLineOf(Cause));
    byPath.set(path, { ...failed, ...known, exitCode: failed.exitCode, problem: failed.problem });
  }
  return [...byPath.values()];
}

function firstLineOf(cause: string): string {
  const lines = stripVTControlCharacters(cause).split('\n');
  const first = lines.find((line) => line.trim() !== '' && !/errors? occurred:$/.test(line));
  return first?.replace(/^[\s*]+| in \S*\.terragrunt-cache\S*$/g, '') ?? 'Terragrunt gave no reason';
}
