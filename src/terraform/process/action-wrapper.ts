/**
 * hashicorp/setup-terraform and opentofu/setup-opentofu put a Node script in the program's place. It passes on
 * neither stdin nor signals, dies of an interrupt, and makes all that the program prints an output of the step.
 * tfauth runs the program behind it, and sets those outputs itself, for the user's command alone.
 */

import { readFileSync, statSync } from 'node:fs';
import { devNull, EOL } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { perCommand } from '../../base/process/guest.ts';
import type { Reporter } from '../../base/reporter.ts';
import { findProgram } from './binary.ts';
import type { Consumer } from './pipes.ts';
import type { Printed } from './step-outputs.ts';

interface WrappedProgram {
  readonly path: string;
  readonly product: string;
}

const ACTIONS = [
  { variable: 'TERRAFORM_CLI_PATH', file: 'terraform-bin', product: 'Terraform' },
  { variable: 'TOFU_CLI_PATH', file: 'tofu-bin', product: 'OpenTofu' },
];
/** The files through which a step talks to the runner. */
const STEP_FILES = ['GITHUB_OUTPUT', 'GITHUB_ENV', 'GITHUB_PATH', 'GITHUB_STATE', 'GITHUB_STEP_SUMMARY'];
/** Terraform and OpenTofu are over 80 MB. */
const MAX_WRAPPER_BYTES = 32 * 1024 * 1024;

const printed = perCommand<Printed>(() => ({ stdout: [], stderr: [], errors: [] }));

/** The real program behind the binary, if the binary is an action's wrapper. */
export function wrappedProgram(binary: string, env: Environment): WrappedProgram | undefined {
  for (const { variable, file, product } of ACTIONS) {
    const path = env[variable] && findProgram(join(env[variable], file), env);
    if (!path || !mayBeWrapper(binary)) continue;
    const script = readFileSync(binary, 'latin1');
    if (/^#!.*\bnode\b/.test(script) && script.includes(variable)) return { path, product };
  }
  return undefined;
}

/** Whether an action has installed its wrapper for this job. */
export function hasActionWrapper(env: Environment): boolean {
  return ACTIONS.some(({ variable }) => env[variable]);
}

/** Whether the binary is too small to be Terraform or OpenTofu itself. */
export function mayBeWrapper(binary: string): boolean {
  return (statSync(binary, { throwIfNoEntry: false })?.size ?? Infinity) < MAX_WRAPPER_BYTES;
}

/** Keeps tfauth's own calls out of the step's files. If the variables were unset, a wrapper would print to stdout. */
export function withoutStepFiles(env: Environment): Environment {
  const set = STEP_FILES.filter((name) => env[name]);
  return { ...env, ...Object.fromEntries(set.map((name) => [name, devNull])) };
}

/** Keeps a copy of a stream in place of the last attempt's, and passes it on. */
export function recordOutput(stream: 'stdout' | 'stderr', consume: Consumer | undefined): Consumer {
  printed()[stream] = [];
  return (chunk) => {
    printed()[stream].push(chunk);
    return consume ? consume(chunk) : void process[stream].write(chunk);
  };
}

export function recordErrors(reporter: Reporter): Reporter {
  return {
    ...reporter,
    error(message) {
      recordError(message);
      reporter.error(message);
    },
  };
}

/** Adds to the step's `stderr` output an error that another process prints. */
export function recordError(message: string): void {
  printed().errors.push(message);
}

/** Runs the user's command. Behind an action's wrapper, it sets the outputs and exit code that the wrapper would. */
export async function asStep(binary: string, env: Environment, run: () => Promise<number>): Promise<number> {
  const program = wrappedProgram(binary, env);
  if (!program) return run();
  const { setPrintedOutputs } = await import('./step-outputs.ts');
  const exitCode = await run();
  setPrintedOutputs(printed(), exitCode, env);
  // Pipelines learn of `-detailed-exitcode`'s 2 from the output, and rely on the step to pass.
  if (exitCode === 0 || exitCode === 2) return 0;
  process.stdout.write(`::error::${program.product} exited with code ${exitCode}.${EOL}`);
  return 1;
}

/** Puts the error that ends tfauth into the step's outputs, in a job that has an action's wrapper. */
export async function failStep(error: unknown, env: Environment): Promise<void> {
  if (!hasActionWrapper(env)) return;
  printed().errors.push(messageOf(error));
  (await import('./step-outputs.ts')).setPrintedOutputs(printed(), 1, env);
}
