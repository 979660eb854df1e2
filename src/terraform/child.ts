import { spawnSync } from 'node:child_process';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { execa } from 'execa';
import { TfauthError } from '../base/errors.ts';
import type { CommandLine } from './arguments.ts';
import type { SignalRelay } from './signals.ts';

/** Takes a stream's chunks in order. The child waits while a promise is pending. */
export type Consumer = (chunk: Buffer) => Promise<void> | void;

export interface ChildOptions extends CommandLine {
  readonly binary: string;
  readonly relay: SignalRelay;
  /** Text for the child's stdin. Without it, and without a consumer for an output, the child shares tfauth's. */
  readonly input?: string | undefined;
  readonly stdout?: Consumer | undefined;
  readonly stderr?: Consumer | undefined;
  /** Lets the child outlive a closed terminal for long enough to save state, where the system allows. */
  readonly surviveHangUp?: boolean;
}

/** Runs a program to its end and gives its exit code, as a shell would. */
export async function runChild(options: ChildOptions): Promise<number> {
  const { binary, args, env, relay, input, stdout, stderr } = options;
  const [file = binary, ...words] = [...(options.surviveHangUp ? hangUpShield(binary) : []), binary, ...args];
  const draining: Promise<void>[] = [];
  const result = await relay.supervise(() => {
    const child = execa(file, words, {
      env,
      extendEnv: false,
      ...(input === undefined ? { stdin: 'inherit' } : { input }),
      stdout: stdout ? 'pipe' : 'inherit',
      stderr: stderr ? 'pipe' : 'inherit',
      buffer: false,
      reject: false,
      // execa would otherwise kill Terraform while it is saving state.
      cleanup: false,
      forceKillAfterDelay: false,
    });
    draining.push(drain(child.stdout, stdout), drain(child.stderr, stderr));
    return child;
  });
  await Promise.all(draining);
  if (result.signal) return 128 + constants.signals[result.signal];
  if (result.exitCode === undefined)
    throw new TfauthError(`cannot run ${binary}: ${result.code ?? 'it did not start'}`);
  return result.exitCode;
}

function drain(stream: Readable | null | undefined, consume: Consumer | undefined): Promise<void> {
  if (!stream || !consume) return Promise.resolve();
  let pending: Promise<void> | void;
  stream.on('data', (chunk: Buffer) => {
    pending = consume(chunk);
    if (!pending) return;
    stream.pause();
    void pending.then(() => stream.resume());
  });
  return new Promise((resolve) => stream.once('close', () => resolve(pending)));
}

let shield: string[] | undefined;

/** Node resets signals in a child, and a shell would drop variables such as `TF_VAR_a-b`; GNU env does neither. */
function hangUpShield(binary: string): string[] {
  if (process.platform !== 'linux' || binary.includes('=')) return [];
  const [env, option] = ['/usr/bin/env', '--ignore-signal=HUP'];
  shield ??= spawnSync(env, [option, '--version'], { stdio: 'ignore' }).status === 0 ? [env, option] : [];
  return shield;
}
