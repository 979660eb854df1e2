import { spawnSync } from 'node:child_process';

/** Node resets signals in a child, and a shell would drop variables such as `TF_VAR_a-b`; GNU env does neither. */
const IGNORE_HANG_UP = ['/usr/bin/env', '--ignore-signal=HUP'] as const;
export const SYSTEM_ENVIRONMENT = { PATH: '/usr/bin:/bin' };

let canIgnoreHangUp: boolean | undefined = process.platform === 'linux' ? undefined : false;

/** The words to put before a program so that it outlives a closed terminal, where the system allows. */
export function ignoringHangUp(binary: string): readonly string[] {
  canIgnoreHangUp ??= succeeds([...IGNORE_HANG_UP, '--version']);
  return canIgnoreHangUp && !binary.includes('=') ? IGNORE_HANG_UP : [];
}

/** Runs one of the system's own programs. The first call also tests `env --ignore-signal`, which saves a process. */
export function runSystemProgram(line: readonly string[]): void {
  if (canIgnoreHangUp === undefined && succeeds([...IGNORE_HANG_UP, ...line])) canIgnoreHangUp = true;
  else succeeds(line);
}

function succeeds([program = '', ...args]: readonly string[]): boolean {
  return spawnSync(program, args, { env: SYSTEM_ENVIRONMENT, stdio: 'ignore' }).status === 0;
}
