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

/** Whether to trust what was read of a process `staleness` milliseconds ago, when it had this age. */
export type MayReuse = (age: number, staleness: number) => boolean;

/** Reading every process again would be most of the cost of a poll. */
let lastRead = new Map<number, { readonly found: RunningProcess; readonly at: number }>();

/** Linux reports start times in hundredths of a second, whatever its real tick rate. */
const TICK = 10;
const USES_PS = process.platform !== 'linux' && process.platform !== 'win32';
const PS_ARGS = ['-A', '-ww', '-o', 'pid=', '-o', 'ppid=', '-o', 'args='];
const OUTPUT = { encoding: 'utf8', maxBuffer: 2 ** 26 } as const;

/** The processes that this user can see. The table is empty on Windows, where listing them is too slow. */
export async function processTable(mayReuse?: MayReuse): Promise<ProcessTable> {
  if (!USES_PS) return processTableSync(mayReuse);
  const listing = new Promise<string>((done) =>
    execFile('/bin/ps', PS_ARGS, OUTPUT, (_, text) => done(text)),
  );
  return tableOf(await listing.then(fromPs, () => []));
}

export function processTableSync(mayReuse?: MayReuse): ProcessTable {
  if (process.platform === 'win32') return new Map();
  return tableOf(USES_PS ? fromPs(outputOf('/bin/ps', ...PS_ARGS)) : orUndefined(() => fromProc(mayReuse)));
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

function fromProc(mayReuse?: MayReuse): RunningProcess[] {
  const [at, sinceBoot] = [performance.now(), uptime() * 1000];
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  const earlier = lastRead;
  lastRead = new Map();
  for (const pid of pids) {
    const known = earlier.get(pid);
    if (known && mayReuse?.(known.found.age ?? 0, at - known.at)) lastRead.set(pid, known);
    else {
      const found = readProcess(pid, sinceBoot);
      if (found) lastRead.set(pid, { found, at });
    }
  }
  return Array.from(lastRead.values(), ({ found }) => found);
}

function readProcess(pid: number, sinceBoot: number): RunningProcess | undefined {
  const stat = procStat(pid);
  if (!stat) return undefined;
  const words = () => orUndefined(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8')) ?? '';
  return {
    pid,
    parent: stat.parent,
    name: stat.name,
    commandLine: () => words().replace(/\0$/, '').replaceAll('\0', ' '),
    folder: () => orUndefined(() => readlinkSync(`/proc/${pid}/cwd`)),
    age: sinceBoot - Number(stat.startTime) * TICK,
  };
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
