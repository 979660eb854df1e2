import { lstatSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { MINUTE, SECOND } from '../../base/duration.ts';
import type { Environment } from '../../base/environment.ts';
import { ageOf, removeIfEmpty, withLock } from '../../base/files/folder-lock.ts';
import { PARTIAL_ENDING, readOptional, writeAtomically } from '../../base/files/index.ts';
import { removeQuietly } from '../../base/files/temp-folder.ts';
import { parseJson } from '../../base/json.ts';
import { whenGuestEnds } from '../../base/process/guest.ts';
import { ownerState, ownerTag } from '../../base/process/id.ts';
import type { SourceFile } from '../../terraform/config/files.ts';
import { isOurOverride, OVERRIDE_ENDING } from './name.ts';

/** A folder beside the override, with an empty file (a lease) for each run whose Terraform has yet to load it. */
export const LEASES = '.tfauth-runs';
/** This file in the leases' folder makes Git ignore the folder, itself included. */
const GIT_IGNORE = '.gitignore';
const ANCESTORS_VARIABLE = 'TFAUTH_ANCESTORS';

function leasePath(folder: string): string {
  return join(folder, LEASES, ownerTag());
}

export function takeLease(folder: string): void {
  const ignore = join(folder, LEASES, GIT_IGNORE);
  // An existing file may be another user's, and so not writable.
  if (!lstatSync(ignore, { throwIfNoEntry: false })) writeFileSync(ignore, '*\n');
  const lease = leasePath(folder);
  writeFileSync(lease, '');
  // A lease counts for as long as its process lives.
  whenGuestEnds(() => removeQuietly(lease));
}

export function renewLease(folder: string): void {
  try {
    utimesSync(leasePath(folder), new Date(), new Date());
  } catch {
    // The folder may have been cleaned by the run itself.
  }
}

/** Linux limits a variable to 128 KiB. A lease that is left out only ends a little later. */
const MAX_ANCESTORS = 300;

/** Lists this run's leases and its ancestors' in a variable, for any run that Terraform starts. */
export function asAncestor(env: Environment, folders: readonly string[]): Environment {
  const leases = [...ancestorsIn(env), ...folders.map(leasePath)].slice(0, MAX_ANCESTORS);
  return { [ANCESTORS_VARIABLE]: JSON.stringify(leases) };
}

/**
 * Ends the parent runs' leases: a Terraform that started this run has loaded its files, even if its tfauth missed
 * that.
 */
export function endAncestorsLeases(env: Environment): void {
  for (const path of ancestorsIn(env).filter((each) => basename(dirname(each)) === LEASES)) {
    try {
      rmSync(path);
    } catch {
      // The lease has ended already, or is another user's.
    }
  }
}

function ancestorsIn(env: Environment): string[] {
  const leases = parseJson(env[ANCESTORS_VARIABLE] ?? '');
  return Array.isArray(leases) ? leases.map(String) : [];
}

const LOCK = 'lock';
export const HEARTBEAT = 15 * SECOND;
/** A run in another container has no visible process, so its lease ends when it goes untouched for this long. */
const STALE_AFTER = 2 * MINUTE;

/** Runs `change` while no other run can, with the names of the other runs that need the folder's override. */
export function withLeases<Result>(folder: string, change: (others: string[]) => Result): Promise<Result> {
  const leases = join(folder, LEASES);
  return withLock(join(leases, LOCK), () => {
    const names = readdirSync(leases).filter((name) => ![LOCK, GIT_IGNORE, ownerTag()].includes(name));
    const others = names.filter((name) => isRunning(leases, name));
    for (const name of names) if (!others.includes(name)) rmSync(join(leases, name), { force: true });
    return change(others);
  }).finally(() => removeIfEmpty(leases));
}

/** Gives up this run's lease, if it has one. The last run to do so removes the override. */
export function releaseLease(folder: string): Promise<void> {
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

/** Writes the override. Returns false if a file of the user's has its name. */
export function putInPlace(folder: string, override: SourceFile): boolean {
  if (isInPlace(folder, override)) return true;
  removeOurFiles(folder);
  const path = join(folder, override.name);
  if (lstatSync(path, { throwIfNoEntry: false })) return false;
  writeAtomically(path, override.text);
  return true;
}

/** Lists the folder's override, and any half-written one. */
export function ourFiles(folder: string): string[] {
  return readdirSync(folder).filter((name) => {
    if (!name.includes(OVERRIDE_ENDING)) return false;
    return name.endsWith(PARTIAL_ENDING) || isOurOverride({ name, text: readOptional(join(folder, name)) });
  });
}

function removeOurFiles(folder: string): void {
  for (const name of ourFiles(folder)) rmSync(join(folder, name), { force: true });
}

function isRunning(leases: string, name: string): boolean {
  const state = ownerState(name);
  return state === 'unknown' ? ageOf(join(leases, name)) < STALE_AFTER : state === 'running';
}
