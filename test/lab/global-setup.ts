import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findPackageManager } from './programs/find.ts';
import { isInstalled, NoPackageManager } from './programs/install.ts';
import { SETS, type SetName } from './programs/sets.ts';

export default function setup(): () => void {
  warnOfSkips();
  // The workers' clusters outlive every test, so their files are removed here.
  const folder = mkdtempSync(join(tmpdir(), 'lab-clusters-'));
  process.env.TFAUTH_LAB_CLUSTERS = folder;
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

/** Says once, up front, why tests are about to be skipped. */
function warnOfSkips(): void {
  const hasEverything = (Object.keys(SETS) as SetName[]).every(isInstalled);
  if (!hasEverything && !findPackageManager()) console.warn(`\n${new NoPackageManager().message}\n`);
}
