import { spawn } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { runSystemProgram, SYSTEM_ENVIRONMENT } from './hang-up.ts';

/** Takes a stream's chunks in order. The child waits while a promise is pending. */
export type Consumer = (chunk: Buffer) => Promise<void> | void;

/** A pipe for a child's output. */
export interface Pipe {
  /** The child's end. */
  readonly input: number;
  readonly output: Socket;
  /** A second reading end, for the watchdog. */
  readonly fallback: number;
}

/** macOS never reports the end of a named pipe to Node, and Windows has none of this kind. */
export const HAS_REAL_PIPES = process.platform === 'linux';

/** The watchdog's stdin ends only if tfauth dies. It then resumes the child, and interrupts it unless it was sent a line. */
const WATCHDOG = `trap '' HUP INT TERM; read -r _ || kill -INT "$1"; read -r _; kill -CONT "$1"; cat <&3 & cat <&4`;

/**
 * Node's own pipes are sockets, which cannot serve as both stdout and stderr, nor be opened by name, as
 * `TF_LOG_PATH=/dev/stderr` needs. Returns none where the system has no named pipes.
 */
export function openPipes(count: number): Pipe[] {
  if (!HAS_REAL_PIPES || count === 0) return [];
  const folder = new TempFolder();
  try {
    const paths = Array.from({ length: count }, (_, index) => folder.path(`pipe-${index}`));
    runSystemProgram(['mkfifo', ...paths]);
    return paths.map((path) => {
      const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      const input = openSync(path, constants.O_WRONLY);
      return { input, fallback: openSync(path, 'r'), output: new Socket({ fd, writable: false }) };
    });
  } catch {
    return [];
  } finally {
    folder.remove();
  }
}

/**
 * If tfauth is killed outright, Terraform would die of its next write, with its lock held and its state unsaved. This
 * starts a shell that then interrupts it and reads on, and closes tfauth's spare ends. Returns what stops that shell.
 */
export function startWatchdog(
  pipes: readonly Pipe[],
  pid: number | undefined,
  stopped: AbortSignal,
): () => void {
  const [first, second = first] = pipes.map(({ fallback }) => fallback);
  const watchdog =
    first === undefined || pid === undefined
      ? undefined
      : spawn('/bin/sh', ['-c', WATCHDOG, 'tfauth-watchdog', `${pid}`], {
          stdio: ['pipe', 'ignore', 'ignore', first, second],
          env: SYSTEM_ENVIRONMENT,
          detached: true,
        }).on('error', () => {});
  for (const { input, fallback } of pipes) for (const fd of [input, fallback]) closeSync(fd);
  watchdog?.stdin?.on('error', () => {});
  const notify = () => watchdog?.stdin?.write('\n');
  stopped.addEventListener('abort', notify);
  return () => {
    stopped.removeEventListener('abort', notify);
    watchdog?.kill('SIGKILL');
  };
}
