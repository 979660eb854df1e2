// Finds the releases that the refresh of a `plan -out` dropped.
import { exactJson, parseExactJson } from '../../base/exact-json.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isRecord } from '../../base/json.ts';
import { flagValue } from '../../terraform/command-line/arguments.ts';
import { isPlainFile } from '../../terraform/command-line/named-files.ts';
import { memberText, type PlanArchive, readPlan } from '../../terraform/plan/archive.ts';
import { parseState } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { comparableAddress } from './addresses.ts';
import { missingFrom, releasesIn } from './releases.ts';

/** The file that `plan -out` has written. A plan for a pipe is still in a private one. */
export function planFileOf({ folder }: Run, { invocation, overrides }: PreparedRun): string | undefined {
  const out = overrides.writtenPlan?.path ?? flagValue(invocation, 'out');
  const path = out ? resolvePath(folder, out) : undefined;
  return path && isPlainFile(path) ? path : undefined;
}

/** The state that a plan was made from. Only the refreshed copy beside it has the lineage and the serial. */
export function stateBefore(archive: PlanArchive | undefined): string | undefined {
  const [before, refreshed] = ['tfstate-prev', 'tfstate'].map(
    (member) => archive && parseExactJson(memberText(archive, member)),
  );
  if (!isRecord(before) || !isRecord(refreshed)) return undefined;
  return exactJson({ ...before, lineage: refreshed.lineage, serial: refreshed.serial });
}

/** The releases that the plan's refresh dropped, by `comparableAddress`. The output omits one that was to be destroyed. */
export function droppedInPlanFile(path: string | undefined): string[] {
  try {
    const archive = path === undefined ? {} : readPlan(path);
    const releasesOf = (member: string) =>
      releasesIn(parseState(memberText(archive, member)) ?? [], undefined);
    return missingFrom(releasesOf('tfstate'), releasesOf('tfstate-prev')).map(({ address }) =>
      comparableAddress(address),
    );
  } catch {
    // An encrypted plan is checked when it is applied.
    return [];
  }
}
