import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf } from '../errors.ts';
import { shortHash } from '../text.ts';

/** Names this process in a file name, so that a later run can tell whether it has ended. */
export function ownerTag(): string {
  return `${machine()}-${process.pid}-${startTime(process.pid) ?? 0}`;
}

/** `unknown` for a process on another machine, or in another container. */
export function ownerState(name: string): 'running' | 'gone' | 'unknown' {
  const [, itsMachine, pid, started] = /([\da-f]{6})-(\d+)-(\d+)/.exec(name) ?? [];
  if (itsMachine !== machine()) return 'unknown';
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') return 'gone';
  }
  // Process IDs are reused.
  return (startTime(Number(pid)) ?? started) === started ? 'running' : 'gone';
}

export function ownerPid(name: string): string | undefined {
  return /[\da-f]{6}-(\d+)-\d+/.exec(name)?.[1];
}

function machine(): string {
  const namespace = onLinux(() => readlinkSync('/proc/self/ns/pid'));
  return shortHash(`${hostname()} ${namespace}`);
}

function startTime(pid: number): string | undefined {
  const fields = onLinux(() => readFileSync(`/proc/${pid}/stat`, 'utf8'))
    ?.replace(/.*\) /s, '')
    .split(' ');
  return fields?.[0] === 'Z' ? 'ended' : fields?.[19];
}

function onLinux(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
