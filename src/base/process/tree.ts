import { readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { orUndefined } from '../errors.ts';
import { procStat } from './id.ts';
import { outputOf, processTableSync } from './table.ts';

export interface Process {
  readonly pid: number;
  /** The name of the executable, because a process's title or a script's name could be anything. */
  readonly name: string;
  readonly parent: number;
}

/** The ancestors of this process, nearest first, as far as the system reports them. */
export function* processesAbove(): Generator<Process> {
  // Windows reuses the IDs of parents that have ended, so the chain may loop.
  const seen = new Set<number>();
  for (let above = describe(process.ppid); above && !seen.has(above.pid); above = describe(above.parent)) {
    seen.add(above.pid);
    yield above;
  }
}

/** The IDs of a process's descendants. The list is empty on Windows. */
export function processesBelow(top: number): number[] {
  const all = [...processTableSync().values()];
  const family = new Set([top]);
  for (const member of family) for (const { pid, parent } of all) if (parent === member) family.add(pid);
  return [...family].slice(1);
}

/** The parent of the nearest descendant whose name starts with `name`. macOS reports only 16 characters. */
export function parentOfDescendant(top: number, name: string): number | undefined {
  for (const pid of processesBelow(top)) {
    const found = describe(pid);
    if (found?.name.startsWith(name.slice(0, 16))) return found.parent;
  }
  return undefined;
}

function describe(pid: number): Process | undefined {
  const [, parent, program] = /^\s*(\d+)\s+(.+)/.exec(parentAndProgram(pid)) ?? [];
  return program === undefined ? undefined : { pid, name: basename(program.trim()), parent: Number(parent) };
}

function parentAndProgram(pid: number): string {
  if (process.platform === 'win32') {
    const query = `Get-CimInstance Win32_Process -Filter 'ProcessId=${pid}'`;
    const script = `${query} | % { $_.ParentProcessId, $_.Name -join ' ' }`;
    return outputOf('powershell', '-NoProfile', '-Command', script);
  }
  if (process.platform !== 'linux') return outputOf('/bin/ps', '-o', 'ppid=', '-o', 'ucomm=', '-p', `${pid}`);
  return orUndefined(() => `${procStat(pid)?.parent} ${readlinkSync(`/proc/${pid}/exe`)}`) ?? '';
}
