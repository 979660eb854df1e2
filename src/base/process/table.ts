import { execFile, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { uptime } from 'node:os';
import { basename } from 'node:path';
import { orUndefined } from '../errors.ts';
import { procStat } from './id.ts';

export interface RunningProcess {
  readonly pid: number;
  readonly parent: number;
  /** Linux keeps only the first 15 characters. */
  readonly name: string;
  /** The program and its arguments, joined by spaces. */
  commandLine(): string;
  /** The working folder, which is known on Linux only. */
  folder(): string | undefined;
  /** The age in milliseconds, which is known on Linux only. */
  readonly age: number | undefined;
}

export type ProcessTable = ReadonlyMap<number, RunningProcess>;

/** Linux reports start times in hundredths of a second, whatever its real tick rate. */
const TICK = 10;
const USES_PS = process.platform !== 'linux' && process.platform !== 'win32';
const PS_ARGS = ['-A', '-ww', '-o', 'pid=', '-o', 'ppid=', '-o', 'args='];
const OUTPUT = { encoding: 'utf8', maxBuffer: 2 ** 26 } as const;

/** The processes that this user can see. The table is empty on Windows, where listing them is too slow. */
export async function processTable(): Promise<ProcessTable> {
  if (!USES_PS) return processTableSync();
  const listing = new Promise<string>((done) =>
    execFile('/bin/ps', PS_ARGS, OUTPUT, (_, text) => done(text)),
  );
  return tableOf(await listing.then(fromPs, () => []));
}

export function processTableSync(): ProcessTable {
  if (process.platform === 'win32') return new Map();
  return tableOf(USES_PS ? fromPs(outputOf('/bin/ps', ...PS_ARGS)) : orUndefined(fromProc));
}

/** A process's ID, and those of its ancestors. */
export function lineage(pid: number, table: ProcessTable): Set<number> {
  const found = new Set([pid]);
  for (const each of found) found.add(table.get(each)?.parent ?? each);
  return found;
}

function tableOf(found: readonly RunningProcess[] = []): ProcessTable {
  return new Map(found.map((each) => [each.pid, each]));
}

function fromProc(): RunningProcess[] {
  const now = uptime() * 1000;
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.flatMap((pid) => {
    const stat = procStat(pid);
    if (!stat) return [];
    const words = () => orUndefined(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8')) ?? '';
    return {
      pid,
      parent: stat.parent,
      name: stat.name,
      commandLine: () => words().replace(/\0$/, '').replaceAll('\0', ' '),
      folder: () => orUndefined(() => readlinkSync(`/proc/${pid}/cwd`)),
      age: now - Number(stat.startTime) * TICK,
    };
  });
}

function fromPs(text: string): RunningProcess[] {
  const rows = [...text.matchAll(/^\s*(\d+)\s+(\d+)\s+((\S+).*)/gm)];
  return rows.map(([, pid, parent, line = '', path = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    name: basename(path),
    commandLine: () => line,
    folder: () => undefined,
    age: undefined,
  }));
}

export function outputOf(program: string, ...args: readonly string[]): string {
  return spawnSync(program, args, OUTPUT).stdout ?? '';
}
