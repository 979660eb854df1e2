import {
  existsSync,
  mkdirSync,
  readdirSync,
  rmdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../base/duration.ts';
import type { Environment } from '../base/environment.ts';
import { codeOf } from '../base/errors.ts';
import { PARTIAL_ENDING } from '../base/files.ts';
import { ownerState, ownerTag } from '../base/owner.ts';
import { readOptional } from '../terraform/manifest.ts';
import { isOurOverride, OVERRIDE_ENDING } from './override-name.ts';

/** Beside the override: a file for each run that is using it. */
export const LEASES = '.tfauth-runs';
const ANCESTORS_VARIABLE = 'TFAUTH_ANCESTORS';
const LOCK = 'lock';
const LOCK_TIMEOUT = 10 * SECOND;
export const HEARTBEAT = 15 * SECOND;
/** A run in another container shows that it lives only by touching its lease. */
const SILENCE = 2 * MINUTE;

/** Runs `change` while no other run can, with the other runs that still use the folder's override. */
export async function withLeases<Result>(
  folder: string,
  change: (others: string[]) => Result,
): Promise<Result> {
  const leases = join(folder, LEASES);
  await lock(leases);
  try {
    const names = readdirSync(leases).filter((name) => name !== LOCK && name !== ownerTag());
    const others = names.filter((name) => isLive(leases, name));
    for (const name of names) if (!others.includes(name)) rmSync(join(leases, name), { force: true });
    return change(others);
  } finally {
    removeIfEmpty(join(leases, LOCK));
    removeIfEmpty(leases);
  }
}

/** For Terraform's environment, so that a run which it starts knows the runs that are waiting for it. */
export function asAncestor(env: Environment): Environment {
  return { [ANCESTORS_VARIABLE]: [...ancestorsIn(env), ownerTag()].join(' ') };
}

export function ancestorsIn(env: Environment): string[] {
  return env[ANCESTORS_VARIABLE]?.split(' ') ?? [];
}

export function takeLease(folder: string): void {
  writeFileSync(join(folder, LEASES, ownerTag()), '');
}

export function renewLease(folder: string): void {
  try {
    utimesSync(join(folder, LEASES, ownerTag()), new Date(), new Date());
  } catch {
    // The folder may have been cleaned by the run itself.
  }
}

/** Gives up this run's lease, if it has one. The last run to leave removes the override. */
export function leave(folder: string): Promise<void> {
  return withLeases(folder, (others) => {
    rmSync(join(folder, LEASES, ownerTag()), { force: true });
    if (others.length === 0) removeOurFiles(folder);
  });
}

/** The override, and what is left of one that was being written. */
export function ourFiles(folder: string): string[] {
  return readdirSync(folder).filter((name) => {
    if (!name.includes(OVERRIDE_ENDING)) return false;
    return name.endsWith(PARTIAL_ENDING) || isOurOverride({ name, text: readOptional(join(folder, name)) });
  });
}

export function removeOurFiles(folder: string): void {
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
