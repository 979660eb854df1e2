import { basename } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { type Invocation, toCommandLine } from './arguments.ts';
import { runChild } from './child.ts';
import type { Flavour } from './module-files.ts';
import { singleUseFile } from './named-files.ts';
import type { SignalRelay } from './signals.ts';

export interface Captured {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Release {
  readonly flavour: Flavour;
  /** Major × 1000 + minor, so that 1.3 is 1003. */
  readonly version: number;
}

export interface CaptureOptions {
  readonly env?: Environment;
  readonly input?: string;
  readonly timeout?: number | undefined;
  /** Runs after a request to stop too, for work that leaves the state in order. */
  readonly evenIfStopped?: boolean;
}

/** The terraform or tofu binary, for the commands that tfauth runs on its own account. */
export class Tool {
  #release: Promise<Release | undefined> | undefined;

  constructor(
    readonly binary: string,
    readonly relay: SignalRelay,
    private readonly env: Environment,
  ) {}

  /** What to call it in a printed command. */
  get name(): string {
    return basename(this.binary).replace(/\.exe$/i, '');
  }

  /** Runs with no terminal. Nothing starts once the user has asked to stop. */
  async capture(invocation: Invocation, options: CaptureOptions = {}): Promise<Captured> {
    if (this.relay.stopped.aborted && !options.evenIfStopped) return { exitCode: 1, stdout: '', stderr: '' };
    const once = singleUseFile(invocation.chdir ?? '.', invocation);
    if (once) return { exitCode: 1, stdout: '', stderr: `Error: ${once} can be read only once\n` };
    // The user's log would be overwritten, and Terraform's update check only costs time.
    const env = {
      ...(options.env ?? this.env),
      TF_LOG: undefined,
      TF_LOG_PATH: undefined,
      CHECKPOINT_DISABLE: '1',
    };
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    const exitCode = await runChild({
      ...toCommandLine(invocation, env),
      binary: this.binary,
      relay: this.relay,
      input: options.input ?? '',
      timeout: options.timeout,
      stdout: (chunk) => void stdout.push(chunk),
      stderr: (chunk) => void stderr.push(chunk),
      surviveHangUp: true,
    });
    return { exitCode, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
  }

  release(): Promise<Release | undefined> {
    const invocation = { global: [], chdir: undefined, command: 'version', flags: [], operands: [] };
    this.#release ??= this.capture(invocation).then(({ stdout }) => parseRelease(stdout));
    return this.#release;
  }
}

export function parseRelease(output: string): Release | undefined {
  const [, name, major, minor] = /^(Terraform|OpenTofu) v(\d+)\.(\d+)/m.exec(output) ?? [];
  if (!name) return undefined;
  return {
    flavour: name === 'OpenTofu' ? 'tofu' : 'terraform',
    version: Number(major) * 1000 + Number(minor),
  };
}
