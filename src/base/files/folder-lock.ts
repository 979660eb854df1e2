import { existsSync, mkdirSync, readdirSync, rmdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../duration.ts';
import { codeOf, orUndefined } from '../errors.ts';
import { ownerState, ownerTag } from '../process/id.ts';

const TIMEOUT = 10 * SECOND;

/**
 * Runs `change` while no other process holds the lock. The lock is a folder that holds its owner's name, and it is
 * broken by that name, so a waiter that comes late cannot break the next owner's. Its parent is made if need be.
 */
export async function withLock<Result>(lock: string, change: () => Result): Promise<Result> {
  for (const started = performance.now(); !take(lock); await sleep(5 + Math.random() * 20)) {
    const waited = performance.now() - started;
    if (waited > 3 * TIMEOUT) throw new Error(`another process holds ${lock}`);
    // A lock from a machine whose clock is ahead never looks old, so the time waited counts too.
    breakIfStale(lock, waited > 2 * TIMEOUT);
  }
  try {
    return change();
  } finally {
    free(lock, ownerTag());
  }
}

function take(lock: string): boolean {
  const parent = dirname(lock);
  try {
    if (!existsSync(parent)) mkdirSync(parent);
    mkdirSync(lock);
    mkdirSync(join(lock, ownerTag()));
  } catch (error) {
    // Another process may have just removed the empty parent folder.
    if (codeOf(error) === 'EEXIST' || (codeOf(error) === 'ENOENT' && existsSync(dirname(parent))))
      return false;
    throw error;
  }
  // Before our name was in the lock, another process may have broken it and made it again.
  if (ownersOf(lock).length === 1) return true;
  free(lock, ownerTag());
  return false;
}

function breakIfStale(lock: string, isOverdue: boolean): void {
  const isOld = isOverdue || ageOf(lock) > TIMEOUT;
  const owners = ownersOf(lock);
  if (owners.length === 0 && isOld) removeIfEmpty(lock);
  for (const owner of owners) {
    const state = ownerState(owner);
    const isAbandoned = state === 'unknown' && (isOverdue || ageOf(join(lock, owner)) > TIMEOUT);
    if (state === 'gone' || isAbandoned) free(lock, owner);
  }
}

function free(lock: string, owner: string): void {
  removeIfEmpty(join(lock, owner));
  removeIfEmpty(lock);
}

function ownersOf(lock: string): string[] {
  return orUndefined(() => readdirSync(lock)) ?? [];
}

/** The time since a file was changed, or 0 if it is gone. */
export function ageOf(path: string): number {
  return Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
}

export function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // Another process is using the folder.
  }
}
