import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf, orUndefined } from '../errors.ts';
import { shortHash } from '../text.ts';
import { currentGuest } from './guest.ts';

let ownTag: string | undefined;

/** Names this process in a file name, so that a later run can tell whether it has ended. */
export function ownerTag(): string {
  ownTag ??= `${machine()}-${process.pid}-${startTime(process.pid) ?? 0}`;
  const guest = currentGuest();
  return guest ? `${ownTag}.${guest.id}` : ownTag;
}

/** The state of the process whose tag is in `name`. It is `unknown` on another machine or in another container. */
export function ownerState(name: string): 'running' | 'gone' | 'unknown' {
  const [, itsMachine, pid, started] = /([\da-f]{6})-(\d+)-(\d+)/.exec(name) ?? [];
  if (itsMachine !== machine()) return 'unknown';
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') return 'gone';
  }
  // The start time tells the owner from a later process that has its ID.
  return (startTime(Number(pid)) ?? started) === started ? 'running' : 'gone';
}

export function ownerPid(name: string): string | undefined {
  return /[\da-f]{6}-(\d+)-\d+/.exec(name)?.[1];
}

function machine(): string {
  const namespace = orUndefined(() => readlinkSync('/proc/self/ns/pid'));
  return shortHash(`${hostname()} ${namespace}`);
}

function startTime(pid: number): string | undefined {
  const stat = procStat(pid);
  return stat?.state === 'Z' ? 'ended' : stat?.startTime;
}

/** Reads a process's `stat` file. Returns undefined if the process has ended, or the system is not Linux. */
export function procStat(pid: number) {
  const text = orUndefined(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
  const [, name, rest] = /\((.*)\) (.*)/s.exec(text ?? '') ?? [];
  if (name === undefined || rest === undefined) return undefined;
  const fields = rest.split(' ', 20);
  return { name, state: fields[0], parent: Number(fields[1]), startTime: fields[19] };
}
