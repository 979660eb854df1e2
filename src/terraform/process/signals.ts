import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { isInBackground } from '../../base/process/stdio.ts';
import { findProgram } from './binary.ts';
import { RunningCommand } from './running-command.ts';

export type StopSignal = 'SIGINT' | 'SIGTERM' | 'SIGHUP';

interface Child {
  readonly pid?: number | undefined;
  kill(signal: NodeJS.Signals): unknown;
}

/** npm, `timeout` and the like deliver one signal twice. */
const ECHO_WINDOW = 500;
/** A supervisor that signals each process in turn needs a moment to reach the witness. */
const SETTLE_TIME = 50;
/** What tfauth's own work gets after a second request to stop, once no child is left. */
const LAST_CHANCE = 5000;

/** Keeps tfauth alive through a signal, and lets the child see each one exactly once. */
export class SignalRelay {
  /** Under nohup a hang-up means nothing. */
  readonly ignoresHangUp: boolean;
  readonly #stopped = new AbortController();
  readonly #children = new Map<Child, GroupSignalDetector | undefined>();
  readonly #interrupted = new AbortController();
  /** The child that is not one of tfauth's own calls. Windows can neither suspend nor interrupt it. */
  #users: { child: Child; command: RunningCommand } | undefined;
  readonly #asked = new WeakSet<Child>();
  #stoppedAt = 0;
  /** The signal that came to the whole group. Its sender can repeat it without tfauth. */
  #sentToGroup: StopSignal | undefined;
  #firstRelay: Promise<unknown> | undefined;

  /** With `repeats` off, the child never gets the second signal that would make it quit unsaved. */
  constructor(
    private readonly options: { readonly repeats: boolean; readonly ignoresHangUp?: boolean } = {
      repeats: true,
    },
  ) {
    this.ignoresHangUp = options.ignoresHangUp ?? isInBackground();
    for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => void this.#receive(signal));
    // A hang-up would kill Terraform before it saves state.
    process.on('SIGHUP', this.ignoresHangUp ? () => {} : () => this.interrupt());
  }

  /** Aborted from the first request to stop. */
  get stopped(): AbortSignal {
    return this.#stopped.signal;
  }

  /** Aborted once the child has been asked to stop, also if only by tfauth. */
  get interrupted(): AbortSignal {
    return this.#interrupted.signal;
  }

  /** Starts a child, and relays to it until it ends. */
  async supervise<Result>(start: () => Child & Promise<Result>, isUsers = true): Promise<Result> {
    const child = start();
    if (isUsers && child.pid && process.platform !== 'win32')
      this.#users = { child, command: new RunningCommand(child.pid) };
    // Younger than the child, so that it cannot have seen a signal that the child missed.
    const detector = process.platform === 'win32' ? undefined : new GroupSignalDetector();
    this.#children.set(child, detector);
    try {
      return await child;
    } finally {
      this.#children.delete(child);
      if (this.#users?.child === child) this.#users = undefined;
      detector?.dismiss();
    }
  }

  /** Asks the child to stop gracefully, unless it has been asked already. */
  interrupt(): void {
    if (this.#stop()) this.#askOnce(this.#children.keys(), 'SIGINT');
  }

  /** Asks the user's command to stop gracefully, and lets tfauth's own work go on. Says whether it could. */
  interruptCommand(): boolean {
    if (!this.#users || this.interrupted.aborted) return false;
    this.#interrupted.abort();
    this.#asked.add(this.#users.child);
    this.#users.command.interrupt();
    return true;
  }

  /** Suspends the user's command until every caller has called what this returns. */
  suspend(): () => void {
    return this.#users?.command.suspend() ?? (() => {});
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
    } else if (this.options.repeats && performance.now() - this.#stoppedAt > ECHO_WINDOW) {
      await this.#firstRelay;
      if (signal !== this.#sentToGroup) this.#send(signal);
      // A call that repairs the state may have started by then.
      if (this.#children.size === 0)
        setInterval(() => this.#children.size === 0 && process.exit(1), LAST_CHANCE).unref();
    }
  }

  /** Whether this is the first request. */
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

// A hang-up that the run outlives must not pass for a later interrupt.
const IN_SHELL = ['/bin/sh', '-c', `trap '' HUP; while read line; do echo; done`] as const;
const IN_NODE = [
  process.execPath,
  '-e',
  `process.on('SIGHUP', () => {}).stdin.pipe(process.stdout)`,
] as const;

/**
 * An idle process in tfauth's process group. Node cannot tell a signal sent to the whole group, as by a
 * terminal, from one sent to tfauth alone. The first kind kills this process too.
 */
class GroupSignalDetector {
  readonly #child: ChildProcess;
  readonly #ended: Promise<'died' | 'missing'>;

  constructor() {
    // A shell costs far less to start.
    const [program, ...args] = findProgram(IN_SHELL[0], {}) ? IN_SHELL : IN_NODE;
    this.#child = spawn(program, args, { stdio: ['pipe', 'pipe', 'ignore'], env: {} });
    this.#ended = new Promise((resolve) => {
      this.#child.once('exit', () => resolve('died')).once('error', () => resolve('missing'));
    });
    this.#child.stdin?.on('error', () => {});
  }

  /** Asks rather than waits, because a signalled process cannot answer however busy the machine is. */
  async wasSignalled(): Promise<boolean> {
    const answered = new Promise<'alive'>((resolve) =>
      this.#child.stdout?.once('data', () => resolve('alive')),
    );
    this.#child.stdin?.write('\n');
    const fate = await Promise.race([this.#ended, answered]);
    return fate === 'missing' ? process.stderr.isTTY === true : fate === 'died';
  }

  dismiss(): void {
    this.#child.stdin?.end();
  }
}
