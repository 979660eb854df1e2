import { lstatSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { parseJson } from '../../base/json.ts';
import { ownerTag } from '../../base/process/id.ts';

/** Beside the override: an empty file for each run whose Terraform has yet to load it. */
export const LEASES = '.tfauth-runs';
/** Among the leases. It ignores itself too. */
export const GIT_IGNORE = '.gitignore';
const ANCESTORS_VARIABLE = 'TFAUTH_ANCESTORS';

export function leasePath(folder: string): string {
  return join(folder, LEASES, ownerTag());
}

export function takeLease(folder: string): void {
  const ignore = join(folder, LEASES, GIT_IGNORE);
  // It may be another user's.
  if (!lstatSync(ignore, { throwIfNoEntry: false })) writeFileSync(ignore, '*\n');
  writeFileSync(leasePath(folder), '');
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

/** For Terraform's environment, so that a run which it starts knows the leases that are waiting for it. */
export function asAncestor(env: Environment, folders: readonly string[]): Environment {
  const leases = [...ancestorsIn(env), ...folders.map(leasePath)].slice(0, MAX_ANCESTORS);
  return { [ANCESTORS_VARIABLE]: JSON.stringify(leases) };
}

/** A Terraform that has started this run has loaded its files, even if its own tfauth saw no sign of that. */
export function endAncestorsLeases(env: Environment): void {
  for (const path of ancestorsIn(env).filter((each) => basename(dirname(each)) === LEASES)) {
    try {
      rmSync(path);
    } catch {
      // It has ended already, or is another user's.
    }
  }
}

function ancestorsIn(env: Environment): string[] {
  const leases = parseJson(env[ANCESTORS_VARIABLE] ?? '');
  return Array.isArray(leases) ? leases.map(String) : [];
}
