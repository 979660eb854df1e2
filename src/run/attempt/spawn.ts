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
import { lacksHost } from '../host/needs-guard.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { ErrorBuffer } from './error-buffer.ts';
import { blamesOverride, statusOf, type TerraformExit } from './result.ts';

export interface SpawnResult extends TerraformExit {
  /** Terraform got a signal, which may have been sent to it alone. */
  readonly wasInterrupted: boolean;
  /** The buffer that still holds the errors' text. Under `-json`, an error about the override makes it stdout's. */
  readonly stderr: Pick<ErrorBuffer, 'release' | 'take'>;
}

export interface SpawnOptions {
  readonly prepared: PreparedRun;
  /** False at a terminal unless tfauth needs the output, because Terraform fits its output to the terminal. */
  readonly readsStdout: boolean;
  readonly holdsErrors: boolean;
  readonly isJson: boolean;
  /** The output waits for a promise that this gives, and stays held if that gives true. */
  progress(progress: Progress): Promise<boolean> | undefined;
  stdout?(chunk: Buffer): void;
  /** While this holds, output is queued for a slow reader, so that tfauth sees it as soon as it is printed. */
  mustKeepUp?(): boolean;
}

const MAX_ERRORS = 5000;
const MAX_QUEUED_BYTES = 256 * 1024 * 1024;

/** The result of a command that tfauth refused to start. */
export function notSpawned(): SpawnResult {
  const stderr = new ErrorBuffer(process.stderr, false);
  return { exitCode: 1, errors: [], isOverflowing: false, wasInterrupted: false, stderr };
}

/** Runs Terraform once for the user, and reads its output on the way through. */
export async function spawnTerraform(
  { tool }: Run,
  given: CommandLine,
  options: SpawnOptions,
): Promise<SpawnResult> {
  const { removal, writtenPlan, isOverriding } = options.prepared.overrides;
  const piped = writtenPlan?.piped;
  const line = piped ? writingTo(piped.path, given) : given;
  const readsStdout = options.readsStdout || piped !== undefined;
  const errors: Diagnostic[] = [];
  const diagnostic = (found: Diagnostic) => {
    if (found.severity === 'error' && errors.length <= MAX_ERRORS) errors.push(found);
  };
  let wasInterrupted = false;
  const interrupt = () => {
    wasInterrupted = true;
  };
  let staysHeld: Promise<boolean> | undefined;
  let hasExited = false;
  const holds: (() => void)[] = [];
  const passOn = () => {
    for (const endHold of holds.splice(0)) endHold();
  };
  const progress = (step: Progress) => {
    removal?.loaded();
    const verdict = options.progress(step);
    if (!verdict) return;
    holds.push(stdout.holdAll(), stderr.holdAll());
    staysHeld = verdict.then((isVoid) => {
      if (!isVoid && !hasExited) passOn();
      return isVoid;
    });
  };
  const fromStdout = new OutputParser({ diagnostic, progress, interrupt });
  const fromStderr = new OutputParser({ diagnostic });
  // When stdout and stderr go to the same place, one pipe keeps their lines in order.
  const isJoined = readsStdout && HAS_REAL_PIPES && outputsAreJoined();
  const stdout = new ErrorBuffer(process.stdout, options.holdsErrors && options.isJson, true);
  const stderr = new ErrorBuffer(process.stderr, options.holdsErrors, isJoined && options.isJson);
  const readStdout = (chunk: Buffer) => {
    // The plan must be read before the progress lines that follow it, even when one chunk holds both.
    options.stdout?.(chunk);
    fromStdout.write(chunk);
  };
  const pass = (buffer: ErrorBuffer, chunk: Buffer) => {
    const room = buffer.write(chunk);
    const queued = process.stdout.writableLength + process.stderr.writableLength;
    return options.mustKeepUp?.() && queued < MAX_QUEUED_BYTES ? undefined : room;
  };
  const onStdout: Consumer = (chunk) => {
    readStdout(chunk);
    return piped?.holds(chunk) ? undefined : pass(stdout, chunk);
  };
  const onStderr: Consumer = (chunk) => {
    if (isJoined) readStdout(chunk);
    else fromStderr.write(chunk);
    return isJoined && piped?.holds(chunk) ? undefined : pass(stderr, chunk);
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
  hasExited = true;
  for (const parser of [fromStdout, fromStderr]) parser.end();
  // An attempt that lacked a host may be run again, and then nothing that is held of it is shown.
  const holdsBoth = (await staysHeld) || errors.some(lacksHost);
  if (!holdsBoth) passOn();
  if (piped) await (isJoined ? stderr : stdout).write(piped.heldOutput());
  for (const buffer of [stdout, stderr]) buffer.end();
  const [withErrors, other] =
    stdout.isHolding && errors.some(blamesOverride) ? [stdout, stderr] : [stderr, stdout];
  if (!holdsBoth) await other.release();
  const result = {
    exitCode,
    errors,
    isOverflowing: errors.length > MAX_ERRORS,
    wasInterrupted,
    stderr: holdsBoth ? together(other, withErrors) : withErrors,
  };
  // Terraform also saves a plan that failed. The user's pipe must not get that plan and then the retry's.
  const status =
    piped && statusOf(result, { wasSignalled: wasInterrupted, isOverriding, hasGuardError: false });
  if (piped && (status === 'unauthorized' || status === 'override-rejected'))
    rmSync(piped.path, { force: true });
  return result;
}

function together(first: ErrorBuffer, second: ErrorBuffer): SpawnResult['stderr'] {
  return {
    async release() {
      await first.release();
      await second.release();
    },
    take: () => Buffer.concat([first.take(), second.take()]),
  };
}

function writingTo(path: string, line: CommandLine): CommandLine {
  const invocation = parseInvocation(line.args, line.env);
  if (!invocation) return line;
  return toCommandLine(withFlags(withoutFlags(invocation, 'out'), flag('out', path)), line.env);
}
