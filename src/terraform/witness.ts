import { type ChildProcess, spawn } from 'node:child_process';

/**
 * An idle shell in tfauth's process group. Node cannot tell a signal sent to the whole group, as by a
 * terminal, from one sent to tfauth alone. The first kind kills this shell too.
 */
export class Witness {
  readonly #shell: ChildProcess;
  readonly #ended: Promise<'died' | 'missing'>;

  constructor() {
    // A hang-up that the run outlives must not pass for a later interrupt.
    this.#shell = spawn('/bin/sh', ['-c', `trap '' HUP; while read line; do echo; done`], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: {},
    });
    this.#ended = new Promise((resolve) => {
      this.#shell.once('exit', () => resolve('died')).once('error', () => resolve('missing'));
    });
    this.#shell.stdin?.on('error', () => {});
  }

  /** Asks rather than waits, because a signalled process cannot answer however busy the machine is. */
  async wasSignalled(): Promise<boolean> {
    const answered = new Promise<'alive'>((resolve) =>
      this.#shell.stdout?.once('data', () => resolve('alive')),
    );
    this.#shell.stdin?.write('\n');
    const fate = await Promise.race([this.#ended, answered]);
    return fate === 'missing' ? process.stderr.isTTY === true : fate === 'died';
  }

  dismiss(): void {
    this.#shell.stdin?.end();
  }
}
