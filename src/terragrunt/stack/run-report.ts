import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import { parseJson } from '../../base/json.ts';
import type { Outcome } from '../messages.ts';
import { refusalOf } from '../unit/result.ts';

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
