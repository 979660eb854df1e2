import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';

export interface Process {
  readonly pid: number;
  /** Of its executable. A title or a script's name could say anything. */
  readonly name: string;
  readonly parent: number;
}

/** The processes above this one, the nearest first, for as far as the system tells. */
export function* processesAbove(): Generator<Process> {
  // Windows reuses the IDs of parents that have ended, so the chain may be a ring.
  const seen = new Set<number>();
  for (let above = describe(process.ppid); above && !seen.has(above.pid); above = describe(above.parent)) {
    seen.add(above.pid);
    yield above;
  }
}

/** The IDs of a process's descendants. On Windows there are none to be had in time. */
export function processesBelow(top: number): number[] {
  const parents = parentsOfAll();
  const family = new Set([top]);
  for (const member of family) for (const [pid, parent] of parents) if (parent === member) family.add(pid);
  return [...family].slice(1);
}

/** The parent of the nearest descendant whose name begins so. macOS tells only 16 characters of a name. */
export function parentOfDescendant(top: number, name: string): number | undefined {
  for (const pid of processesBelow(top)) {
    const found = describe(pid);
    if (found?.name.startsWith(name.slice(0, 16))) return found.parent;
  }
  return undefined;
}

function parentsOfAll(): [pid: number, parent: number][] {
  if (process.platform === 'win32') return [];
  if (process.platform !== 'linux') {
    const rows = outputOf('/bin/ps', '-A', '-o', 'pid=', '-o', 'ppid=').matchAll(/(\d+) +(\d+)/g);
    return [...rows].map(([, pid, parent]) => [Number(pid), Number(parent)]);
  }
  const pids = existsSync('/proc') ? readdirSync('/proc').map(Number).filter(Boolean) : [];
  return pids.map((pid) => [pid, Number.parseInt(parentAndProgram(pid), 10)]);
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
