import { basename } from 'node:path';
import { SECOND } from '../../base/duration.ts';
import type { Environment } from '../../base/environment.ts';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { type Invocation, isOn, toCommandLine } from '../command-line/arguments.ts';
import { singleUseFile } from '../command-line/named-files.ts';
import { parseVersion, type TerraformVersion } from '../version.ts';
import { mayBeWrapper, wrappedProgram } from './action-wrapper.ts';
import { type Captured, captureChild } from './capture.ts';
import type { SignalRelay } from './signals.ts';

export type { Captured };

export interface CaptureOptions {
  readonly env?: Environment;
  readonly input?: string;
  /** In milliseconds. A call that may lock or write the state has no limit, whatever this says. */
  readonly timeout?: number | undefined;
  /** Lets the call start after a request to stop, for work that repairs the state. */
  readonly evenIfStopped?: boolean;
}

/** What becomes of the stdin that the binary is given. Behind a wrapper, Terraform's may be empty or never end. */
type Stdin = 'passed' | 'empty' | 'endless';

const READ_ONLY = ['version', 'fmt', 'show', 'output', 'state pull'];
const STDIN_TIMEOUT = 10 * SECOND;

/** The terraform or tofu binary, for the commands that tfauth runs for its own use. */
export class Tool {
  #version: Promise<TerraformVersion | undefined> | undefined;
  #stdin: Promise<Stdin> | undefined;

  constructor(
    readonly binary: string,
    readonly relay: SignalRelay,
    private readonly env: Environment,
  ) {}

  /** The binary's name in a printed command. */
  get name(): string {
    return basename(this.binary).replace(/\.exe$/i, '');
  }

  /** Runs with no terminal. Nothing starts once the user has asked to stop. */
  async capture(invocation: Invocation, options: CaptureOptions = {}): Promise<Captured> {
    const isStopped = () => this.relay.stopped.aborted && !options.evenIfStopped;
    if (isStopped()) return failure();
    const once = singleUseFile(invocation.chdir ?? '.', invocation);
    if (once) return failure(`${once} can be read only once`);
    if (!options.input) return this.#run(invocation, options);

    const stdin = await this.#checkStdin();
    if (isStopped()) return failure();
    if (stdin !== 'passed' && invocation.operands.includes('-')) return this.#runOnFile(invocation, options);
    // The console would wait for ever with the state locked, and no signal makes it unlock.
    if (stdin === 'endless') return failure(`${this.binary} does not pass its input on to Terraform`);
    return this.#run(invocation, options);
  }

  version(): Promise<TerraformVersion | undefined> {
    this.#version ??= this.capture(bareCommand('version')).then(({ stdout }) => parseVersion(stdout));
    return this.#version;
  }

  #run(invocation: Invocation, { env = this.env, input, timeout }: CaptureOptions): Promise<Captured> {
    return captureChild({
      // With these set, the call would overwrite the user's log.
      ...toCommandLine(invocation, { ...env, TF_LOG: undefined, TF_LOG_PATH: undefined }),
      binary: this.binary,
      relay: this.relay,
      input,
      timeout: mayBeKilled(invocation) ? timeout : undefined,
    });
  }

  /** Names a private file in the place of the operand `-`. */
  #runOnFile(invocation: Invocation, { input = '', ...options }: CaptureOptions): Promise<Captured> {
    const folder = new TempFolder();
    const operands = invocation.operands.map((word) => (word === '-' ? folder.write('input', input) : word));
    return this.#run({ ...invocation, operands }, options).finally(folder.remove);
  }

  /** Tests whether stdin reaches Terraform with `fmt -`, which repeats its input and takes no lock. */
  async #checkStdin(): Promise<Stdin> {
    if (!mayBeWrapper(this.binary) || wrappedProgram(this.binary, this.env)) return 'passed';
    const input = 'stdin = true';
    const began = performance.now();
    this.#stdin ??= this.#run(bareCommand('fmt', '-'), { input, timeout: STDIN_TIMEOUT }).then(
      ({ stdout }) => {
        if (stdout.includes(input)) return 'passed';
        // An interrupt may have ended `fmt` early.
        const hasEnded = performance.now() - began < STDIN_TIMEOUT && !this.relay.stopped.aborted;
        return hasEnded ? 'empty' : 'endless';
      },
    );
    return this.#stdin;
  }
}

function mayBeKilled(invocation: Invocation): boolean {
  const { command } = invocation;
  return READ_ONLY.includes(command) || (command === 'plan' && !isOn(invocation, 'lock', true));
}

function bareCommand(command: string, ...operands: string[]): Invocation {
  return { global: [], chdir: undefined, command, flags: [], operands };
}

function failure(cause?: string): Captured {
  return { exitCode: 1, stdout: '', stderr: cause ? `Error: ${cause}\n` : '' };
}
