import { withoutStepFiles } from './action-wrapper.ts';
import { type ChildOptions, runChild } from './child.ts';

export interface Captured {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs a program for tfauth's own use: its stdin is closed, and neither the user nor the runner sees its output. */
export async function captureChild(
  options: Pick<ChildOptions, 'binary' | 'args' | 'env' | 'relay' | 'input' | 'timeout'>,
): Promise<Captured> {
  const stdout: Buffer[] = [];
  const stderr: Buffer[] = [];
  const exitCode = await runChild({
    ...options,
    // A wrapper may leave stdin open, so Terraform must not prompt. Its update check only costs time.
    env: { ...withoutStepFiles(options.env), TF_INPUT: '0', CHECKPOINT_DISABLE: '1' },
    input: options.input ?? '',
    stdout: (chunk) => void stdout.push(chunk),
    stderr: (chunk) => void stderr.push(chunk),
    surviveHangUp: true,
  });
  return { exitCode, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
}
