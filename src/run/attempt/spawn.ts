import { rmSync } from 'node:fs';
import { outputsAreJoined } from '../../base/process/stdio.ts';
import {
  type CommandLine,
  flag,
  parseInvocation,
  toCommandLine,
  withFlags,
  withoutFlags,
} from '../../terraform/command-line/arguments.ts';
import type { Diagnostic, Progress } from '../../terraform/output/diagnostic.ts';
import { OutputParser } from '../../terraform/output/parser.ts';
import { type Consumer, runChild } from '../../terraform/process/child.ts';
import { HAS_REAL_PIPES } from '../../terraform/process/pipes.ts';
import type { Run } from '../context.ts';
import type { Stage } from '../prepare/index.ts';
import { ErrorStream } from './error-buffer.ts';
import { blamesOverride, judge } from './result.ts';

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
export async function runAttempt({ tool }: Run, given: CommandLine, watch: Watch): Promise<Attempt> {
  const { withdrawal, writtenPlan, isOverriding } = watch.stage.shield;
  const diverted = writtenPlan?.diverted;
  const line = diverted ? writingTo(diverted.path, given) : given;
  const readsStdout = watch.readsStdout || diverted !== undefined;
  const errors: Diagnostic[] = [];
  const diagnostic = (found: Diagnostic) => {
    if (found.severity === 'error' && errors.length <= MAX_ERRORS) errors.push(found);
  };
  let wasInterrupted = false;
  const interrupt = () => {
    wasInterrupted = true;
  };
  const progress = (step: Progress) => {
    withdrawal?.loaded();
    watch.progress(step);
  };
  const fromStdout = new OutputParser({ diagnostic, progress, interrupt });
  const fromStderr = new OutputParser({ diagnostic });
  // Two pipes that lead to one place would lose the order between them.
  const isJoined = readsStdout && HAS_REAL_PIPES && outputsAreJoined();
  const stdout = new ErrorStream(process.stdout, watch.holdsErrors && watch.isJson, true);
  const stderr = new ErrorStream(process.stderr, watch.holdsErrors, isJoined && watch.isJson);
  const readStdout = (chunk: Buffer) => {
    // A plan comes before the steps that carry it out, also when one chunk holds both.
    watch.stdout?.(chunk);
    fromStdout.write(chunk);
  };
  const onStdout: Consumer = (chunk) => {
    readStdout(chunk);
    return diverted?.holds(chunk) ? undefined : stdout.write(chunk);
  };
  const onStderr: Consumer = (chunk) => {
    if (isJoined) readStdout(chunk);
    else fromStderr.write(chunk);
    return isJoined && diverted?.holds(chunk) ? undefined : stderr.write(chunk);
  };
  withdrawal?.watch(line.args);
  const exitCode = await runChild({
    ...line,
    binary: tool.binary,
    relay: tool.relay,
    surviveHangUp: true,
    stdout: isJoined ? onStderr : readsStdout ? onStdout : undefined,
    stderr: onStderr,
  });
  if (diverted) await (isJoined ? stderr : stdout).write(diverted.heldOutput());
  for (const reader of [fromStdout, fromStderr, stdout, stderr]) reader.end();
  const [held, other] = stdout.isHolding && errors.some(blamesOverride) ? [stdout, stderr] : [stderr, stdout];
  await other.release();
  const attempt = {
    exitCode,
    errors,
    isOverflowing: errors.length > MAX_ERRORS,
    wasInterrupted,
    stderr: held,
  };
  // Terraform saves a plan that failed too, and a stream must not get that one and then the next attempt's.
  const verdict =
    diverted && judge(attempt, { wasSignalled: wasInterrupted, isOverriding, hasHalted: false });
  if (diverted && (verdict === 'unauthorized' || verdict === 'override-rejected'))
    rmSync(diverted.path, { force: true });
  return attempt;
}

function writingTo(path: string, line: CommandLine): CommandLine {
  const invocation = parseInvocation(line.args, line.env);
  if (!invocation) return line;
  return toCommandLine(withFlags(withoutFlags(invocation, 'out'), flag('out', path)), line.env);
}
