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
import { runChild } from '../../terraform/process/child.ts';
import type { Consumer } from '../../terraform/process/pipes.ts';
import { HAS_REAL_PIPES } from '../../terraform/process/pipes.ts';
import type { Run } from '../context.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { ErrorBuffer } from './error-buffer.ts';
import { blamesOverride, statusOf, type TerraformExit } from './result.ts';

export interface SpawnResult extends TerraformExit {
  /** Terraform got a signal, which may have been sent to it alone. */
  readonly wasInterrupted: boolean;
  /** Still holds the errors' text. It is stdout where `-json` has put an error about the override there. */
  readonly stderr: ErrorBuffer;
}

export interface Watch {
  readonly prepared: PreparedRun;
  /** Off at a terminal when nothing depends on it, because Terraform lays its output out for the width. */
  readonly readsStdout: boolean;
  readonly holdsErrors: boolean;
  readonly isJson: boolean;
  progress(progress: Progress): void;
  stdout?(chunk: Buffer): void;
}

const MAX_ERRORS = 5000;

/** Stands for a command that tfauth did not start. */
export function notSpawned(): SpawnResult {
  const stderr = new ErrorBuffer(process.stderr, false);
  return { exitCode: 1, errors: [], isOverflowing: false, wasInterrupted: false, stderr };
}

/** Runs Terraform once for the user, and reads its output on the way through. */
export async function spawnTerraform({ tool }: Run, given: CommandLine, watch: Watch): Promise<SpawnResult> {
  const { removal, writtenPlan, isOverriding } = watch.prepared.overrides;
  const piped = writtenPlan?.piped;
  const line = piped ? writingTo(piped.path, given) : given;
  const readsStdout = watch.readsStdout || piped !== undefined;
  const errors: Diagnostic[] = [];
  const diagnostic = (found: Diagnostic) => {
    if (found.severity === 'error' && errors.length <= MAX_ERRORS) errors.push(found);
  };
  let wasInterrupted = false;
  const interrupt = () => {
    wasInterrupted = true;
  };
  const progress = (step: Progress) => {
    removal?.loaded();
    watch.progress(step);
  };
  const fromStdout = new OutputParser({ diagnostic, progress, interrupt });
  const fromStderr = new OutputParser({ diagnostic });
  // Two pipes that lead to one place would lose the order between them.
  const isJoined = readsStdout && HAS_REAL_PIPES && outputsAreJoined();
  const stdout = new ErrorBuffer(process.stdout, watch.holdsErrors && watch.isJson, true);
  const stderr = new ErrorBuffer(process.stderr, watch.holdsErrors, isJoined && watch.isJson);
  const readStdout = (chunk: Buffer) => {
    // A plan comes before the steps that carry it out, also when one chunk holds both.
    watch.stdout?.(chunk);
    fromStdout.write(chunk);
  };
  const onStdout: Consumer = (chunk) => {
    readStdout(chunk);
    return piped?.holds(chunk) ? undefined : stdout.write(chunk);
  };
  const onStderr: Consumer = (chunk) => {
    if (isJoined) readStdout(chunk);
    else fromStderr.write(chunk);
    return isJoined && piped?.holds(chunk) ? undefined : stderr.write(chunk);
  };
  removal?.watch(line.args);
  const exitCode = await runChild({
    ...line,
    binary: tool.binary,
    relay: tool.relay,
    surviveHangUp: true,
    stdout: isJoined ? onStderr : readsStdout ? onStdout : undefined,
    stderr: onStderr,
  });
  if (piped) await (isJoined ? stderr : stdout).write(piped.heldOutput());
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
    piped && statusOf(attempt, { wasSignalled: wasInterrupted, isOverriding, hasGuardError: false });
  if (piped && (verdict === 'unauthorized' || verdict === 'override-rejected'))
    rmSync(piped.path, { force: true });
  return attempt;
}

function writingTo(path: string, line: CommandLine): CommandLine {
  const invocation = parseInvocation(line.args, line.env);
  if (!invocation) return line;
  return toCommandLine(withFlags(withoutFlags(invocation, 'out'), flag('out', path)), line.env);
}
