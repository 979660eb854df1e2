import { lstatSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { MINUTE, SECOND } from '../../base/duration.ts';
import { ageOf, removeIfEmpty, withLock } from '../../base/files/folder-lock.ts';
import { PARTIAL_ENDING, readOptional, writeAtomically } from '../../base/files/index.ts';
import { ownerState, ownerTag } from '../../base/process/id.ts';
import type { SourceFile } from '../../terraform/config/files.ts';
import { GIT_IGNORE, LEASES, leasePath } from './lease.ts';
import { isOurOverride, OVERRIDE_ENDING } from './name.ts';

const LOCK = 'lock';
export const HEARTBEAT = 15 * SECOND;
/** A run in another container shows that it lives only by touching its lease. */
const SILENCE = 2 * MINUTE;

/** Runs `change` while no other run can, with the names of the other runs that need the folder's override. */
export function withLeases<Result>(folder: string, change: (others: string[]) => Result): Promise<Result> {
  const leases = join(folder, LEASES);
  return withLock(join(leases, LOCK), () => {
    const names = readdirSync(leases).filter((name) => ![LOCK, GIT_IGNORE, ownerTag()].includes(name));
    const others = names.filter((name) => isLive(leases, name));
    for (const name of names) if (!others.includes(name)) rmSync(join(leases, name), { force: true });
    return change(others);
  }).finally(() => removeIfEmpty(leases));
}

/** Gives up this run's lease, if it has one. The last to leave removes the override. */
export function leave(folder: string): Promise<void> {
  return withLeases(folder, (others) => {
    rmSync(leasePath(folder), { force: true });
    if (others.length > 0) return;
    removeOurFiles(folder);
    rmSync(join(folder, LEASES, GIT_IGNORE), { force: true });
  });
}

export function isInPlace(folder: string, { name, text }: SourceFile): boolean {
  return readOptional(join(folder, name)) === text;
}

/** False when a file of the user's has the name. */
export function putInPlace(folder: string, override: SourceFile): boolean {
  if (isInPlace(folder, override)) return true;
  removeOurFiles(folder);
  const path = join(folder, override.name);
  if (lstatSync(path, { throwIfNoEntry: false })) return false;
  writeAtomically(path, override.text);
  return true;
}

/** The override, and what is left of one that was being written. */
export function ourFiles(folder: string): string[] {
  return readdirSync(folder).filter((name) => {
    if (!name.includes(OVERRIDE_ENDING)) return false;
    return name.endsWith(PARTIAL_ENDING) || isOurOverride({ name, text: readOptional(join(folder, name)) });
  });
}

function removeOurFiles(folder: string): void {
  for (const name of ourFiles(folder)) rmSync(join(folder, name), { force: true });
}

function isLive(leases: string, name: string): boolean {
  const state = ownerState(name);
  return state === 'unknown' ? ageOf(join(leases, name)) < SILENCE : state === 'running';
}
