import { existsSync, lstatSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../base/duration.ts';
import { codeOf } from '../base/errors.ts';
import { PARTIAL_ENDING, writeAtomically } from '../base/files.ts';
import { ownerState, ownerTag } from '../base/owner.ts';
import { readOptional } from '../terraform/manifest.ts';
import type { SourceFile } from '../terraform/module-files.ts';
import { LEASES, type Lease, leasePath, readLease } from './lease.ts';
import { isOurOverride, OVERRIDE_ENDING } from './override-name.ts';

const LOCK = 'lock';
const LOCK_TIMEOUT = 10 * SECOND;
export const HEARTBEAT = 15 * SECOND;
/** A run in another container shows that it lives only by touching its lease. */
const SILENCE = 2 * MINUTE;

/** Runs `change` while no other run can, with the other runs that still use the folder's override. */
export async function withLeases<Result>(
  folder: string,
  change: (others: Lease[]) => Result,
): Promise<Result> {
  const leases = join(folder, LEASES);
  await lock(leases);
  try {
    const names = readdirSync(leases).filter((name) => name !== LOCK && name !== ownerTag());
    const others = names.filter((name) => isLive(leases, name));
    for (const name of names) if (!others.includes(name)) rmSync(join(leases, name), { force: true });
    return change(others.map((owner) => readLease(folder, owner)));
  } finally {
    removeIfEmpty(join(leases, LOCK));
    removeIfEmpty(leases);
  }
}

/** Gives up this run's lease, if it has one. What stays is the override of the latest run that is left. */
export function leave(folder: string): Promise<void> {
  return withLeases(folder, (others) => {
    rmSync(leasePath(folder), { force: true });
    const [latest] = others.sort((a, b) => b.turn - a.turn);
    if (!latest) removeOurFiles(folder);
    else if (latest.override) putInPlace(folder, latest.override);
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
  return state === 'unknown' ? age(join(leases, name)) < SILENCE : state === 'running';
}

async function lock(leases: string): Promise<void> {
  for (const started = performance.now(); ; await sleep(5 + Math.random() * 20)) {
    try {
      if (!existsSync(leases)) mkdirSync(leases);
      mkdirSync(join(leases, LOCK));
      return;
    } catch (error) {
      const waited = performance.now() - started;
      // The folder of leases vanishes whenever its last user leaves.
      const isRace =
        codeOf(error) === 'EEXIST' || (codeOf(error) === 'ENOENT' && existsSync(join(leases, '..')));
      if (!isRace || waited > 3 * LOCK_TIMEOUT) throw error;
      if (age(join(leases, LOCK)) > LOCK_TIMEOUT || waited > 2 * LOCK_TIMEOUT)
        removeIfEmpty(join(leases, LOCK));
    }
  }
}

function age(path: string): number {
  return Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
}

function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // Another run is using it.
  }
}
