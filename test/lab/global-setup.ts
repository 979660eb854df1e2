import { findPackageManager } from './programs/find.ts';
import { isInstalled, NoPackageManager } from './programs/install.ts';
import { SETS, type SetName } from './programs/sets.ts';

/** Says once, up front, why tests are about to be skipped. */
export default function setup(): void {
  const hasEverything = (Object.keys(SETS) as SetName[]).every(isInstalled);
  if (!hasEverything && !findPackageManager()) console.warn(`\n${new NoPackageManager().message}\n`);
}
