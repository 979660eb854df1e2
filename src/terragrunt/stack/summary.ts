import { resolve } from 'node:path';
import { displayPath } from '../../base/files/paths.ts';
import type { UnitReport } from '../../run/report/index.ts';
import type { Outcome } from '../messages.ts';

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
    `summary of ${counted(units.length, 'unit')}:`,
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
    renewals > 0 && `renewed ${counted(renewals, 'dead or expiring token')}`,
    retriedFor && `retried ${retriedFor} (${counted(attempts, 'attempt')})`,
    problem && `failed: ${problem}`,
  ].flatMap((event) => event || []);
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
