import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

interface Process {
  readonly name: string;
  readonly parent: number;
}

/** What may stand between Terragrunt and tfauth: a script, a package manager, a version manager. */
const LAUNCHER = /^((ba|da|a|z)?sh|cmd|node|npm.*|pnpm|yarn|volta.*)(\.exe)?$/i;
const MAX_LAUNCHERS = 4;

/** Nothing in the environment says that Terragrunt is the caller, so this looks at the processes above. */
export function isCalledByTerragrunt(): boolean {
  // Terragrunt gives a terminal to `console` alone.
  if (process.stdout.isTTY && !process.argv.includes('console')) return false;
  let above = describe(process.ppid);
  for (let step = 0; step < MAX_LAUNCHERS && above && LAUNCHER.test(above.name); step++)
    above = describe(above.parent);
  return /terragrunt/i.test(above?.name ?? '');
}

function describe(pid: number): Process | undefined {
  const [, parent, program] = /^\s*(\d+)\s+(.+)/.exec(parentAndProgram(pid)) ?? [];
  return program === undefined ? undefined : { name: basename(program.trim()), parent: Number(parent) };
}

function parentAndProgram(pid: number): string {
  const output = (file: string, ...args: string[]) =>
    spawnSync(file, args, { encoding: 'utf8' }).stdout ?? '';
  if (process.platform === 'win32') {
    const query = `Get-CimInstance Win32_Process -Filter 'ProcessId=${pid}'`;
    return output(
      'powershell',
      '-NoProfile',
      '-Command',
      `${query} | % { $_.ParentProcessId, $_.Name -join ' ' }`,
    );
  }
  if (process.platform !== 'linux') return output('/bin/ps', '-o', 'ppid=', '-o', 'comm=', '-p', String(pid));
  try {
    // A script's own name would hide that it is a shell, and that one named terragrunt is not Terragrunt.
    const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
    return `${parent} ${readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0')[0]}`;
  } catch {
    return '';
  }
}
