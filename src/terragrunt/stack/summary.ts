import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import { displayPath } from '../../base/files/paths.ts';
import { parseJson } from '../../base/json.ts';
import { plural } from '../../base/text.ts';
import type { UnitReport } from '../../run/report/index.ts';
import type { Outcome } from '../messages.ts';
import { refusalOf } from '../unit/result.ts';

/** One row for each unit, by path. Terragrunt's own retry runs a unit again, and the last run decides. */
export function byUnit(outcomes: readonly Outcome[]): Outcome[] {
  const units = new Map<string, Outcome>();
  for (const outcome of outcomes) {
    const earlier = units.get(outcome.path);
    units.set(outcome.path, earlier ? merged(earlier, outcome) : outcome);
  }
  return [...units.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Names each unit that was renewed, retried or failed. Undefined when there is none. */
export function summarise(units: readonly Outcome[]): string | undefined {
  const notable = units.filter((unit) => eventsOf(unit).length > 0);
  if (notable.length === 0) return undefined;
  const width = Math.max(...notable.map(({ path }) => path.length));
  return [
    `summary of ${plural(units.length, 'unit')}:`,
    ...notable.map((unit) => `  ${unit.path.padEnd(width)}  ${eventsOf(unit).join('; ')}`),
  ].join('\n');
}

/** With the path from tfauth's own folder, which is where an annotation looks for the unit's files. */
export function toReport(unit: Outcome, root: string): UnitReport {
  const { problem: _problem, retriedFor: _retriedFor, ...report } = unit;
  return { ...report, path: displayPath(resolve(root, unit.path), process.cwd()) };
}

function merged(earlier: Outcome, later: Outcome): Outcome {
  return {
    ...later,
    attempts: earlier.attempts + later.attempts,
    renewals: earlier.renewals + later.renewals,
    principals: [...new Set([...earlier.principals, ...later.principals])],
    retriedFor:
      later.retriedFor ?? (earlier.problem ? `by Terragrunt, after ${earlier.problem}` : earlier.retriedFor),
  };
}

function eventsOf({ renewals, attempts, retriedFor, problem }: Outcome): string[] {
  return [
    renewals > 0 && `renewed ${plural(renewals, 'dead or expiring token')}`,
    retriedFor && `retried ${retriedFor} (${plural(attempts, 'attempt')})`,
    problem && `failed: ${problem}`,
  ].flatMap((event) => event || []);
}

const reportSchema = z.array(
  z.object({ Name: z.string(), Result: z.string(), Cause: z.optional(z.string()) }),
);

/** Adds the failures that no shim saw, as in a hook or a download, from the report that Terragrunt 1.0 writes. */
export function withReported(units: readonly Outcome[], report: string): Outcome[] {
  const byPath = new Map(units.map((unit) => [unit.path, unit]));
  for (const { Name: path, Result, Cause = '' } of reportSchema.safeParse(parseJson(report)).data ?? []) {
    const known = byPath.get(path);
    if (Result !== 'failed' || known?.problem) continue;
    const failed = refusalOf(path, gistOf(Cause));
    byPath.set(path, { ...failed, ...known, exitCode: failed.exitCode, problem: failed.problem });
  }
  return [...byPath.values()];
}

function gistOf(cause: string): string {
  const lines = stripVTControlCharacters(cause).split('\n');
  const first = lines.find((line) => line.trim() !== '' && !/errors? occurred:$/.test(line));
  return first?.replace(/^[\s*]+| in \S*\.terragrunt-cache\S*$/g, '') ?? 'Terragrunt gave no reason';
}
