import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { isRecord, parseJson } from '../base/json.ts';
import { ownerTag } from '../base/owner.ts';
import { readOptional } from '../terraform/manifest.ts';
import type { SourceFile } from '../terraform/module-files.ts';
import { isOurOverride } from './override-name.ts';

/** Beside the override: a file for each run that is using it. */
export const LEASES = '.tfauth-runs';
const ANCESTORS_VARIABLE = 'TFAUTH_ANCESTORS';
const LOADED = 'loaded';

/** One run's use of a folder's override. */
export interface Lease {
  readonly owner: string;
  /** Later leases have higher numbers. */
  readonly turn: number;
  readonly override: SourceFile | undefined;
  /** Its Terraform has started another run, and so has read its files already. */
  readonly isLoaded: boolean;
}

export function leasePath(folder: string, owner = ownerTag()): string {
  return join(folder, LEASES, owner);
}

export function takeLease(folder: string, override: SourceFile, others: readonly Lease[]): void {
  const turn = 1 + Math.max(0, ...others.map((other) => other.turn));
  writeFileSync(leasePath(folder), `${JSON.stringify({ turn, ...override })}\n`);
}

export function readLease(folder: string, owner: string): Lease {
  const [line = '', mark] = readOptional(leasePath(folder, owner)).split('\n');
  const written = parseJson(line);
  const fields = isRecord(written) ? written : {};
  // The file may have come with a checkout, and must not name a path.
  const override = { name: basename(String(fields.name)), text: String(fields.text) };
  return {
    owner,
    turn: Number(fields.turn) || 0,
    override: isOurOverride(override) ? override : undefined,
    isLoaded: mark === LOADED,
  };
}

export function renewLease(folder: string): void {
  try {
    utimesSync(leasePath(folder), new Date(), new Date());
  } catch {
    // The folder may have been cleaned by the run itself.
  }
}

/** For Terraform's environment, so that a run which it starts knows the leases that are waiting for it. */
export function asAncestor(env: Environment, folders: readonly string[]): Environment {
  const leases = [...ancestorsIn(env), ...folders.map((folder) => leasePath(folder))];
  return { [ANCESTORS_VARIABLE]: JSON.stringify(leases) };
}

export function ancestorsIn(env: Environment): string[] {
  const leases = parseJson(env[ANCESTORS_VARIABLE] ?? '');
  return Array.isArray(leases) ? leases.map(String) : [];
}

export function markLoaded(path: string): void {
  try {
    const text = readFileSync(path, 'utf8');
    // `r+` does not bring back a lease that has just gone.
    if (!text.endsWith(LOADED)) writeFileSync(path, text + LOADED, { flag: 'r+' });
  } catch {
    // Its run has ended, or is another user's.
  }
}
