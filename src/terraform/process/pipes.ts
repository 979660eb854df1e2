import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { currentGuest } from '../../base/process/guest.ts';
import { runSystemProgram, SYSTEM_ENVIRONMENT } from './hang-up.ts';

/** Takes a stream's chunks in order. The child waits while a promise is pending. */
export type Consumer = (chunk: Buffer) => Promise<void> | void;

/** A pipe for a child's output. */
export interface Pipe {
  /** The child's end. */
  readonly input: number;
  readonly output: Socket;
  readonly watchdog: Watchdog;
}

type ChildState = 'running' | 'stopping' | 'ended';

/** macOS never reports the end of a named pipe to Node, and Windows has none of this kind. */
export const HAS_REAL_PIPES = process.platform === 'linux';

/**
 * Starting `mkfifo` and a watchdog costs far more than a pipe, so a process that runs many commands makes several at
 * once. A shell can name no descriptor above 9.
 */
const BATCH = 7;
const spare: { fd: number; input: number; watchdog: Watchdog }[] = [];

/**
 * Node's own pipes are sockets, which cannot serve as both stdout and stderr, nor be opened by name, as
 * `TF_LOG_PATH=/dev/stderr` needs. Returns none where the system has no named pipes.
 */
export function openPipes(count: number): Pipe[] {
  if (!HAS_REAL_PIPES) return [];
  if (spare.length < count) makePipes(currentGuest() ? BATCH : count);
  if (spare.length < count) return [];
  return spare
    .splice(0, count)
    .map(({ fd, ...rest }) => ({ ...rest, output: new Socket({ fd, writable: false }) }));
}

function makePipes(count: number): void {
  const folder = new TempFolder();
  try {
    const paths = Array.from({ length: count }, (_, index) => folder.path(`pipe-${index}`));
    runSystemProgram(['mkfifo', ...paths]);
    const ends = paths.map((path) => ({
      fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
      input: openSync(path, constants.O_WRONLY),
    }));
    const watchdog = new Watchdog(paths.map((path) => openSync(path, 'r')));
    spare.push(...ends.map((each) => ({ ...each, watchdog })));
  } catch {
    // Node's own pipes serve instead.
  } finally {
    folder.remove();
  }
}

/** Has the pipes' watchdogs look after the child, and closes tfauth's copies of its ends. Returns what ends that. */
export function watchOver(pipes: readonly Pipe[], pid: number | undefined, stopped: AbortSignal): () => void {
  for (const { input } of pipes) closeSync(input);
  for (const { watchdog } of pipes) watchdog.start();
  const [first] = pipes;
  const note = (state: ChildState) => pid && first?.watchdog.note(pid, state);
  const onStop = () => note('stopping');
  note('running');
  stopped.addEventListener('abort', onStop);
  return () => {
    stopped.removeEventListener('abort', onStop);
    note('ended');
    for (const { watchdog } of pipes) watchdog.release();
  };
}

/** Its stdin ends only with tfauth. The last line lists the children to interrupt, and those to resume. */
const WATCHDOG = `trap '' HUP INT TERM
while IFS=: read -r line rest; do running=$line all=$rest; done
kill -INT $running; kill -CONT $all
for fd; do eval "cat <&$fd &"; done; wait`;

/**
 * If tfauth is killed outright, Terraform would die of its next write, with its lock held and its state unsaved. This
 * is a shell that then interrupts it, unless it is stopping already, and reads on from a second end of each pipe.
 */
class Watchdog {
  readonly #children = new Map<number, ChildState>();
  #shell: ChildProcess | undefined;
  #released = 0;

  constructor(private readonly ends: readonly number[]) {}

  start(): void {
    if (this.#shell) return;
    const names = this.ends.map((_, at) => `${at + 3}`);
    this.#shell = spawn('/bin/sh', ['-c', WATCHDOG, 'tfauth-watchdog', ...names], {
      cwd: '/',
      stdio: ['pipe', 'ignore', 'ignore', ...this.ends],
      env: SYSTEM_ENVIRONMENT,
      detached: true,
    }).on('error', () => {});
    this.#shell.stdin?.on('error', () => {});
    for (const fd of this.ends) closeSync(fd);
  }

  note(pid: number, state: ChildState): void {
    if (state === 'ended') this.#children.delete(pid);
    else this.#children.set(pid, state);
    const all = [...this.#children.keys()];
    const running = all.filter((each) => this.#children.get(each) === 'running');
    this.#shell?.stdin?.write(`${running.join(' ')}:${all.join(' ')}\n`);
  }

  /** Called once for each pipe, when its child has ended. */
  release(): void {
    if (++this.#released === this.ends.length) this.#shell?.kill('SIGKILL');
  }
}
