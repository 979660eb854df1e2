/**
 * Answers shell scripts, which start far sooner than Node but cannot use a socket. A script writes the ID of a subshell
 * to the named pipe BASE.requests, and that subshell waits on BASE.open, at descriptor 8. The server reads the request
 * from /proc, writes the answer to the subshell's stdout, and kills it. If the server ends or dies, BASE.open closes,
 * and the script, left with no answer, starts Node.
 */

import { isUtf8 } from 'node:buffer';
import { closeSync, constants, fstatSync, openSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Environment } from '../environment.ts';
import { procStat } from '../process/id.ts';
import { onLines } from './lines.ts';

export interface ShellCall extends StartedWith {
  readonly cwd: string;
  /** The script's process. */
  readonly pid: number;
}

export interface StartedWith {
  /** The program and its arguments. */
  readonly words: readonly string[];
  readonly env: Environment;
}

const WAITS_AT = 8;
/** A copy of its stdout, which a redirection moves for a moment. */
const ANSWER_AT = 6;

export function pipesAt(base: string): [requests: string, open: string] {
  return [`${base}.requests`, `${base}.open`];
}

/** Serves the pipes, which must exist, on Linux. Returns what stops that. */
export function serveShells(base: string, answer: (call: ShellCall) => Promise<string>): () => void {
  const [requestsPath, openPath] = pipesAt(base);
  const requests = new Socket({ fd: openSync(requestsPath, 'r+'), writable: false }).unref();
  const open = openSync(openPath, 'r+');
  const { dev, ino } = fstatSync(open);
  const close = () => {
    if (!requests.destroyed) closeSync(open);
    requests.destroy();
  };
  const requireWaiting = (pid: number) => {
    const theirs = statSync(`/proc/${pid}/fd/${WAITS_AT}`);
    if (theirs.dev !== dev || theirs.ino !== ino) throw new Error(`process ${pid} is not waiting`);
  };
  const serve = async (pid: number) => {
    requireWaiting(pid);
    const [started, script] = [startedWith(pid), procStat(pid)?.parent];
    if (!started || !script) throw new Error(`process ${pid} cannot be read`);
    const text = await answer({ ...started, cwd: readlinkSync(`/proc/${pid}/cwd`), pid: script });
    requireWaiting(pid);
    const fd = openSync(`/proc/${pid}/fd/${ANSWER_AT}`, constants.O_WRONLY | constants.O_NONBLOCK);
    const output = new Socket({ fd, readable: false }).on('error', () => {});
    process.kill(pid, 'SIGKILL');
    output.write(text, () => output.destroy());
  };
  // A caller that cannot be reached, as in another container, can only be told by sending them all to Node.
  onLines(requests.on('error', close), (line) => serve(Number(line)).catch(close));
  return close;
}

/** What a process was started with. Undefined if that is not valid text. */
export function startedWith(pid: number): StartedWith | undefined {
  const [words, variables] = ['cmdline', 'environ'].map((name) => {
    const bytes = readFileSync(`/proc/${pid}/${name}`);
    return bytes.length > 0 && isUtf8(bytes) ? bytes.toString().split('\0').slice(0, -1) : undefined;
  });
  if (!words || !variables) return undefined;
  const pairs = variables.map((text) => /^([^=]+)=(.*)/s.exec(text)?.slice(1) ?? []);
  return { words, env: Object.fromEntries(pairs.filter((pair) => pair.length > 0)) };
}
