import { realpathSync, statSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { codeOf } from '../../base/errors.ts';
import { writeAtomically } from '../../base/files/index.ts';
import {
  memberName,
  memberText,
  type PlanArchive,
  packPlan,
  readPlan,
} from '../../terraform/plan/archive.ts';
import { isOurOverride, OVERRIDE_ENDING } from './name.ts';
import type { ModuleOverride } from './render.ts';

export function addOverrides(archive: PlanArchive, overrides: readonly ModuleOverride[]): PlanArchive {
  const added = overrides.map(({ module, name, text }) => [memberName(module.key, name), Buffer.from(text)]);
  return { ...removeOverrides(archive), ...Object.fromEntries(added) };
}

export function removeOverrides(archive: PlanArchive): PlanArchive {
  const isOurs = (member: string) =>
    member.endsWith(OVERRIDE_ENDING) &&
    isOurOverride({ name: posix.basename(member), text: memberText(archive, member) });
  return Object.fromEntries(Object.entries(archive).filter(([member]) => !isOurs(member)));
}

/** Removes the overrides from a plan that Terraform has just written. */
export function cleanPlanFile(path: string): void {
  const archive = readPlan(path);
  const clean = removeOverrides(archive);
  if (Object.keys(clean).length === Object.keys(archive).length) return;
  const bytes = packPlan(clean);
  if (!replace(path, bytes)) writeFileSync(path, bytes);
}

/** Replaces the file atomically. Returns false if it is hard-linked, mounted, or in a read-only folder. */
function replace(path: string, bytes: Uint8Array): boolean {
  const { mode, nlink } = statSync(path);
  if (nlink > 1) return false;
  try {
    writeAtomically(realpathSync(path), bytes, mode & 0o777);
    return true;
  } catch (error) {
    if (['EACCES', 'EPERM', 'EBUSY', 'EROFS'].includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}
