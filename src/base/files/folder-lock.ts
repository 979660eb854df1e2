import { existsSync, mkdirSync, readdirSync, rmdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../duration.ts';
import { codeOf } from '../errors.ts';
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
    // Another machine's clock may be ahead.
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
    // The parent vanishes whenever its last user leaves.
    if (codeOf(error) === 'EEXIST' || (codeOf(error) === 'ENOENT' && existsSync(dirname(parent))))
      return false;
    throw error;
  }
  // While it had no name in it, the lock may have been broken and made again by another.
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
    const isSilent = state === 'unknown' && (isOverdue || ageOf(join(lock, owner)) > TIMEOUT);
    if (state === 'gone' || isSilent) free(lock, owner);
  }
}

function free(lock: string, owner: string): void {
  removeIfEmpty(join(lock, owner));
  removeIfEmpty(lock);
}

function ownersOf(lock: string): string[] {
  try {
    return readdirSync(lock);
  } catch {
    return [];
  }
}

/** The time since a file was changed, or none if it is gone. */
export function ageOf(path: string): number {
  return Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
}

export function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // Another process is using it.
  }
}
