import { type ChildProcess, spawn } from 'node:child_process';
import type { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { packageRoot } from '../../base/assets.ts';
import { currentGuest, whenGuestEnds } from '../../base/process/guest.ts';
import { isInBackground } from '../../base/process/stdio.ts';
import { findProgram } from './binary.ts';
import { RunningCommand, sendSignal } from './running-command.ts';

export type StopSignal = 'SIGINT' | 'SIGTERM' | 'SIGHUP';

interface Child {
  readonly pid?: number | undefined;
  kill(signal: NodeJS.Signals): unknown;
}

/** npm, `timeout` and the like deliver one signal twice. */
const DUPLICATE_WINDOW = 500;
/** A supervisor that signals each process in turn needs a moment to reach the detector. */
const SETTLE_TIME = 50;
/** The time that tfauth's own work gets after a second request to stop, once no child is left. */
const EXIT_DELAY = 5000;

/** Keeps tfauth alive through a signal, and lets the child see each one exactly once. */
export class SignalRelay {
  /** Under nohup a hang-up means nothing. */
  readonly ignoresHangUp: boolean;
  readonly #stopped = new AbortController();
  readonly #children = new Map<Child, Detector | undefined>();
  #interrupted = new AbortController();
  /** The child that runs the user's command. Windows can neither suspend nor interrupt it. */
  #userCommand: { child: Child; command: RunningCommand } | undefined;
  readonly #asked = new WeakSet<Child>();
  #stoppedAt = 0;
  /** The signal that was sent to the whole group. tfauth does not relay repeats of it, which reach the child anyway. */
  #sentToGroup: StopSignal | undefined;
  #firstRelay: Promise<unknown> | undefined;

  /** With `repeats` off, the child never gets the second signal that would make it quit without saving state. */
  constructor(
    private readonly options: { readonly repeats: boolean; readonly ignoresHangUp?: boolean } = {
      repeats: true,
    },
  ) {
    this.ignoresHangUp = options.ignoresHangUp ?? isInBackground();
    const source: EventEmitter = currentGuest()?.signals ?? process;
    for (const signal of ['SIGINT', 'SIGTERM'] as const) source.on(signal, () => void this.#receive(signal));
    // A hang-up would kill Terraform before it saves state.
    source.on('SIGHUP', this.ignoresHangUp ? () => {} : () => this.interrupt());
    // The watchdog does this for a child that outlives a process.
    whenGuestEnds(() => {
      this.interrupt();
      if (this.#userCommand) sendSignal('SIGCONT', this.#userCommand.command.pid());
    });
  }

  /** This signal aborts at the first request to stop. */
  get stopped(): AbortSignal {
    return this.#stopped.signal;
  }

  /** This signal aborts once the child has been asked to stop, even if only by tfauth. */
  get interrupted(): AbortSignal {
    return this.#interrupted.signal;
  }

  /** Starts a child, and relays signals to it until it ends. */
  async supervise<Result>(start: () => Child & Promise<Result>, isUserCommand = true): Promise<Result> {
    const child = start();
    if (isUserCommand && child.pid && process.platform !== 'win32')
      this.#userCommand = { child, command: new RunningCommand(child.pid) };
    // Start the detector after the child: any group signal that it gets has then reached the child too.
    const detector = process.platform === 'win32' ? undefined : startDetector();
    this.#children.set(child, detector);
    try {
      return await child;
    } finally {
      this.#children.delete(child);
      if (this.#userCommand?.child === child) this.#userCommand = undefined;
      detector?.stop();
    }
  }

  /** Asks the child to stop gracefully, unless it has been asked already. */
  interrupt(): void {
    if (this.#stop()) this.#askOnce(this.#children.keys(), 'SIGINT');
  }

  /** Asks the user's command to stop gracefully, and lets tfauth's own work go on. Says whether it could. */
  interruptCommand(): boolean {
    if (!this.#userCommand || this.interrupted.aborted) return false;
    this.#interrupted.abort();
    this.#asked.add(this.#userCommand.child);
    this.#userCommand.command.interrupt();
    return true;
  }

  /** Lets the next command be interrupted too, after one that tfauth alone has interrupted. */
  forgetInterruption(): void {
    if (!this.stopped.aborted) this.#interrupted = new AbortController();
  }

  /** Finds Terraform while it has a provider to be known by, so that suspending it later takes no search. */
  locateCommand(): void {
    this.#userCommand?.command.pid();
  }

  /** Suspends the user's command until every caller has called what this returns. */
  suspend(): () => void {
    return this.#userCommand?.command.suspend() ?? (() => {});
  }

  /** A second request would make Terraform quit without saving state. */
  #askOnce(children: Iterable<Child>, signal: StopSignal): void {
    // On Windows this would end Terraform outright, and the console tells it of Ctrl-C.
    for (const child of process.platform === 'win32' ? [] : children) {
      if (!this.#asked.has(child)) child.kill(signal);
      this.#asked.add(child);
    }
  }

  async #receive(signal: StopSignal): Promise<void> {
    if (this.#stop()) {
      this.#firstRelay = Promise.all(
        [...this.#children].map(async ([child, detector]) => {
          await sleep(SETTLE_TIME);
          if (await detector?.wasSignalled()) this.#sentToGroup = signal;
          else if (detector) this.#askOnce([child], signal);
        }),
      );
    } else if (this.options.repeats && performance.now() - this.#stoppedAt > DUPLICATE_WINDOW) {
      await this.#firstRelay;
      if (signal !== this.#sentToGroup) this.#send(signal);
      // A call that repairs the state may have started by then.
      if (this.#children.size === 0)
        setInterval(() => this.#children.size === 0 && process.exit(1), EXIT_DELAY).unref();
    }
  }

  /** Records a request to stop, and says whether it is the first. */
  #stop(): boolean {
    if (this.stopped.aborted) return false;
    this.#stoppedAt = performance.now();
    this.#stopped.abort();
    this.#interrupted.abort();
    return true;
  }

  #send(signal: StopSignal): void {
    // On Windows this would end Terraform outright, and the console tells it of Ctrl-C.
    if (process.platform !== 'win32') for (const child of this.#children.keys()) child.kill(signal);
  }
}

// The detector ignores SIGHUP, or a hang-up that the run survives would be mistaken for a later interrupt.
const IN_SHELL = ['/bin/sh', '-c', `trap '' HUP; while read line; do echo; done`] as const;
const IN_NODE = [process.execPath, join(packageRoot, 'bin', 'echo.js')] as const;

type Detector = Pick<GroupSignalDetector, 'wasSignalled' | 'stop'>;

let shared: GroupSignalDetector | undefined;

/** A worker's children share a detector. One that answers after a child has started serves as well as a new one. */
function startDetector(): Detector {
  if (!currentGuest()) return new GroupSignalDetector();
  shared ??= new GroupSignalDetector();
  const asked = shared;
  const detector = asked.wasSignalled().then((hasDied) => {
    if (!hasDied) return asked;
    // Its successor may be older than this child too, so the child gets one of its own.
    if (shared === asked) shared = undefined;
    return new GroupSignalDetector();
  });
  return {
    wasSignalled: async () => (await detector).wasSignalled(),
    stop: () => void detector.then((each) => each !== asked && each.stop()),
  };
}

/**
 * An idle process in tfauth's process group. Node cannot tell a signal sent to the whole group, as by a
 * terminal, from one sent to tfauth alone. The first kind kills this process too.
 */
class GroupSignalDetector {
  readonly #child: ChildProcess;
  /** Those who wait for an echo, in the order in which they asked. */
  readonly #waiting: ((wasSignalled: boolean) => void)[] = [];
  #verdict: boolean | undefined;

  constructor() {
    // A shell costs far less to start.
    const [program, ...args] = findProgram(IN_SHELL[0], {}) ? IN_SHELL : IN_NODE;
    this.#child = spawn(program, args, { stdio: ['pipe', 'pipe', 'ignore'], env: {}, cwd: '/' });
    const end = (verdict: boolean) => {
      this.#verdict = verdict;
      for (const answer of this.#waiting.splice(0)) answer(verdict);
    };
    this.#child.once('exit', () => end(true)).once('error', () => end(process.stderr.isTTY === true));
    this.#child.stdout?.on('data', (echoes: Buffer) => {
      for (const answer of this.#waiting.splice(0, echoes.length)) answer(false);
    });
    this.#child.stdin?.on('error', () => {});
  }

  /** Asks the process to echo a line. Unlike a time-out, that is reliable on a busy machine. */
  async wasSignalled(): Promise<boolean> {
    if (this.#verdict !== undefined) return this.#verdict;
    this.#child.stdin?.write('\n');
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  stop(): void {
    this.#child.stdin?.end();
  }
}
