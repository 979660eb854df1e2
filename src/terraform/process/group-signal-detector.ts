import { type ChildProcess, spawn } from 'node:child_process';
import { findProgram } from './binary.ts';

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
export class GroupSignalDetector {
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
