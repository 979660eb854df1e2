import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { EOL } from 'node:os';
import type { Environment } from '../../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { createReporter } from '../../base/reporter.ts';
import { hasActionWrapper, printed, type WrappedProgram } from './action-wrapper.ts';

/** Sets the step's outputs as an action's wrapper does, and gives the exit code with which that would end. */
export async function runAsWrapper(
  { product }: WrappedProgram,
  env: Environment,
  run: () => Promise<number>,
): Promise<number> {
  const exitCode = await run();
  setPrintedOutputs(exitCode, env);
  // Pipelines learn of `-detailed-exitcode`'s 2 from the output, and rely on the step to pass.
  if (exitCode === 0 || exitCode === 2) return 0;
  process.stdout.write(`::error::${product} exited with code ${exitCode}.${EOL}`);
  return 1;
}

/** Puts the error that ends tfauth into the outputs, in a job that has an action's wrapper. */
export function failStep(error: unknown, env: Environment): void {
  if (!hasActionWrapper(env)) return;
  printed.errors.push(messageOf(error));
  setPrintedOutputs(1, env);
}

export function setOutput(name: string, value: string | Buffer, { GITHUB_OUTPUT: path }: Environment): void {
  if (!path) return;
  const delimiter = `tfauth_${randomUUID()}`;
  const parts = [`${name}<<${delimiter}${EOL}`, value, `${EOL}${delimiter}${EOL}`];
  try {
    // One write, because Terragrunt's units share the file.
    appendFileSync(path, Buffer.concat(parts.map((part) => Buffer.from(part))));
  } catch (error) {
    throw new TfauthError(
      `cannot write the step's outputs to ${path} (${codeOf(error)}). Check GITHUB_OUTPUT.`,
    );
  }
}

function setPrintedOutputs(exitCode: number, env: Environment): void {
  const stderr = [...printed.stderr];
  const reporter = createReporter('quiet', { write: (text) => stderr.push(Buffer.from(text)) }, {});
  for (const message of printed.errors) reporter.error(message);
  setOutput('stdout', Buffer.concat(printed.stdout), env);
  setOutput('stderr', Buffer.concat(stderr), env);
  setOutput('exitcode', `${exitCode}`, env);
}
