import { readFileSync } from 'node:fs';
import { type Process, processesAbove } from '../base/process/tree.ts';

/** What may stand between Terragrunt and tfauth: a script, a package manager, a version manager. */
const LAUNCHER = /^((ba|da|z)?sh|busybox|cmd|node|pnpm|volta.*)(\.exe)?$/i;
const MAX_LAUNCHERS = 4;

/** Nothing in the environment says that Terragrunt is the caller, so this looks at the processes above. */
export function isCalledByTerragrunt(): boolean {
  // Terragrunt gives a terminal to `console` alone.
  if (process.stdout.isTTY && !process.argv.includes('console')) return false;
  return /^\.?terragrunt/i.test(caller()?.name ?? '');
}

/** As under `nohup terragrunt`. Only Linux tells. */
export function callerIgnoresHangUp(): boolean {
  if (process.platform !== 'linux') return false;
  try {
    // SIGHUP is the mask's lowest bit.
    return /^SigIgn:\s*\w*[13579bdf]$/m.test(readFileSync(`/proc/${caller()?.pid}/status`, 'utf8'));
  } catch {
    return false;
  }
}

function caller(): Process | undefined {
  let launchers = 0;
  for (const above of processesAbove()) {
    if (!LAUNCHER.test(above.name) || launchers++ === MAX_LAUNCHERS) return above;
  }
  return undefined;
}
