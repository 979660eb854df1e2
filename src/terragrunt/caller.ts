import { spawnSync } from 'node:child_process';
import { readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';

interface Process {
  readonly pid: number;
  /** Of its executable. A title or a script's name could say anything. */
  readonly name: string;
  readonly parent: number;
}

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
  let above = describe(process.ppid);
  for (let step = 0; step < MAX_LAUNCHERS && above && LAUNCHER.test(above.name); step++) {
    above = describe(above.parent);
  }
  return above;
}

function describe(pid: number): Process | undefined {
  const [, parent, program] = /^\s*(\d+)\s+(.+)/.exec(parentAndProgram(pid)) ?? [];
  return program === undefined ? undefined : { pid, name: basename(program.trim()), parent: Number(parent) };
}

function parentAndProgram(pid: number): string {
  if (process.platform === 'win32') {
    const query = `Get-CimInstance Win32_Process -Filter 'ProcessId=${pid}'`;
    return outputOf(
      'powershell',
      '-NoProfile',
      '-Command',
      `${query} | % { $_.ParentProcessId, $_.Name -join ' ' }`,
    );
  }
  if (process.platform !== 'linux') return outputOf('/bin/ps', '-o', 'ppid=', '-o', 'ucomm=', '-p', `${pid}`);
  try {
    const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
    return `${parent} ${readlinkSync(`/proc/${pid}/exe`)}`;
  } catch {
    return '';
  }
}

function outputOf(program: string, ...args: readonly string[]): string {
  return spawnSync(program, args, { encoding: 'utf8' }).stdout ?? '';
}
