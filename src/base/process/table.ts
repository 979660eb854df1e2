import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { uptime } from 'node:os';
import { basename } from 'node:path';

export interface RunningProcess {
  readonly pid: number;
  readonly parent: number;
  /** Linux keeps its first 15 characters. */
  readonly name: string;
  /** Its words, joined by spaces. */
  commandLine(): string;
  /** Known on Linux only. */
  folder(): string | undefined;
  /** In milliseconds. Known on Linux only. */
  readonly age: number | undefined;
}

export type ProcessTable = ReadonlyMap<number, RunningProcess>;

/** Linux counts in hundredths of a second here, whatever its clock does. */
const TICK = 10;

/** The processes that this user can see. Empty where the system does not tell. */
export async function processTable(): Promise<ProcessTable> {
  const found = process.platform === 'linux' ? orNothing(fromProc) : await fromPs().catch(() => []);
  return new Map(found?.map((each) => [each.pid, each]));
}

/** A process's ID, and those of the processes above it. */
export function lineage(pid: number, table: ProcessTable): Set<number> {
  const found = new Set([pid]);
  for (const each of found) found.add(table.get(each)?.parent ?? each);
  return found;
}

function fromProc(): RunningProcess[] {
  const now = uptime() * 1000;
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.flatMap((pid) => {
    const read = (file: string) => orNothing(() => readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';
    const [, name, rest] = /\((.*)\) (.*)/s.exec(read('stat')) ?? [];
    if (name === undefined || rest === undefined) return [];
    const fields = rest.split(' ');
    return {
      pid,
      parent: Number(fields[1]),
      name,
      commandLine: () => read('cmdline').replace(/\0$/, '').replaceAll('\0', ' '),
      folder: () => orNothing(() => readlinkSync(`/proc/${pid}/cwd`)),
      age: now - Number(fields[19]) * TICK,
    };
  });
}

async function fromPs(): Promise<RunningProcess[]> {
  if (process.platform === 'win32') return [];
  const text = await new Promise<string>((resolve) => {
    const words = ['-A', '-ww', '-o', 'pid=', '-o', 'ppid=', '-o', 'args='];
    execFile('/bin/ps', words, { maxBuffer: 2 ** 26 }, (_error, stdout) => resolve(stdout));
  });
  return [...text.matchAll(/^\s*(\d+)\s+(\d+)\s+((\S+).*)/gm)].map(
    ([, pid, parent, line = '', path = '']) => ({
      pid: Number(pid),
      parent: Number(parent),
      name: basename(path),
      commandLine: () => line,
      folder: () => undefined,
      age: undefined,
    }),
  );
}

/** A process may end at any moment, or be another user's. */
function orNothing<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
