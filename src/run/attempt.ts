import { outputsAreJoined } from '../base/stdio.ts';
import type { Diagnostic, Progress } from '../diagnosis/diagnostic.ts';
import { OutputParser } from '../diagnosis/output-parser.ts';
import type { CommandLine } from '../terraform/arguments.ts';
import { type Consumer, runChild } from '../terraform/child.ts';
import { HAS_REAL_PIPES } from '../terraform/pipes.ts';
import type { Run } from './context.ts';
import { blamesOverride } from './judge.ts';
import type { Stage } from './stage.ts';
import { ErrorStream } from './streams.ts';

export interface Attempt {
  readonly exitCode: number;
  readonly errors: readonly Diagnostic[];
  /** More errors than tfauth keeps, so that it cannot say what all of them were. */
  readonly isOverflowing: boolean;
  /** Terraform got a signal, which may have been sent to it alone. */
  readonly wasInterrupted: boolean;
  /** Still holds the errors' text. It is stdout where `-json` has put an error about the override there. */
  readonly stderr: ErrorStream;
}

export interface Watch {
  readonly stage: Stage;
  /** Off at a terminal when nothing depends on it, because Terraform lays its output out for the width. */
  readonly readsStdout: boolean;
  readonly holdsErrors: boolean;
  readonly isJson: boolean;
  progress(progress: Progress): void;
  stdout?(chunk: Buffer): void;
}

const MAX_ERRORS = 5000;

/** Stands for a command that tfauth did not start. */
export function withheldAttempt(): Attempt {
  const stderr = new ErrorStream(process.stderr, false);
  return { exitCode: 1, errors: [], isOverflowing: false, wasInterrupted: false, stderr };
}

/** Runs Terraform once for the user, and reads its output on the way through. */
export async function runAttempt({ tool }: Run, line: CommandLine, watch: Watch): Promise<Attempt> {
  const errors: Diagnostic[] = [];
  const diagnostic = (found: Diagnostic) => {
    if (found.severity === 'error' && errors.length <= MAX_ERRORS) errors.push(found);
  };
  let wasInterrupted = false;
  const interrupt = () => {
    wasInterrupted = true;
  };
  const fromStdout = new OutputParser({ diagnostic, progress: watch.progress, interrupt });
  const fromStderr = new OutputParser({ diagnostic });
  // Two pipes that lead to one place would lose the order between them.
  const isJoined = watch.readsStdout && HAS_REAL_PIPES && outputsAreJoined();
  const stdout = new ErrorStream(process.stdout, watch.holdsErrors && watch.isJson, true);
  const stderr = new ErrorStream(process.stderr, watch.holdsErrors, isJoined && watch.isJson);
  const readStdout = (chunk: Buffer) => {
    // A plan comes before the steps that carry it out, also when one chunk holds both.
    watch.stdout?.(chunk);
    fromStdout.write(chunk);
  };
  const onStdout: Consumer = (chunk) => {
    readStdout(chunk);
    return stdout.write(chunk);
  };
  const onStderr: Consumer = (chunk) => {
    if (isJoined) readStdout(chunk);
    else fromStderr.write(chunk);
    return stderr.write(chunk);
  };
  const exitCode = await runChild({
    ...line,
    binary: tool.binary,
    relay: tool.relay,
    surviveHangUp: true,
    stdout: isJoined ? onStderr : watch.readsStdout ? onStdout : undefined,
    stderr: onStderr,
  });
  for (const reader of [fromStdout, fromStderr, stdout, stderr]) reader.end();
  const [held, other] = stdout.isHolding && errors.some(blamesOverride) ? [stdout, stderr] : [stderr, stdout];
  await other.release();
  return { exitCode, errors, isOverflowing: errors.length > MAX_ERRORS, wasInterrupted, stderr: held };
}
