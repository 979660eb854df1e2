import { spawnSync } from 'node:child_process';

/** Node resets signals in a child, and a shell would drop variables such as `TF_VAR_a-b`; GNU env does neither. */
const SHIELD = ['/usr/bin/env', '--ignore-signal=HUP'] as const;
export const SYSTEM_ENVIRONMENT = { PATH: '/usr/bin:/bin' };

let hasShield: boolean | undefined = process.platform === 'linux' ? undefined : false;

/** The words to put before a program so that it outlives a closed terminal, where the system allows. */
export function ignoringHangUp(binary: string): readonly string[] {
  hasShield ??= succeeds([...SHIELD, '--version']);
  return hasShield && !binary.includes('=') ? SHIELD : [];
}

/** Runs one of the system's own programs. The first also tries the shield, which saves starting another. */
export function runSystemProgram(line: readonly string[]): void {
  if (hasShield === undefined && succeeds([...SHIELD, ...line])) hasShield = true;
  else succeeds(line);
}

function succeeds([program = '', ...args]: readonly string[]): boolean {
  return spawnSync(program, args, { env: SYSTEM_ENVIRONMENT, stdio: 'ignore' }).status === 0;
}
