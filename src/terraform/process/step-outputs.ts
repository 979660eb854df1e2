import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { EOL } from 'node:os';
import type { Environment } from '../../base/environment.ts';
import { codeOf, TfauthError } from '../../base/errors.ts';
import { createReporter } from '../../base/reporter.ts';

/** What this process has printed for the user's command: the last attempt's output, and tfauth's own errors. */
export interface Printed {
  stdout: Buffer[];
  stderr: Buffer[];
  readonly errors: string[];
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

/** Sets the outputs that an action's wrapper sets. */
export function setPrintedOutputs(printed: Printed, exitCode: number, env: Environment): void {
  const stderr = [...printed.stderr];
  const reporter = createReporter('quiet', { write: (text) => stderr.push(Buffer.from(text)) }, {});
  for (const message of printed.errors) reporter.error(message);
  setOutput('stdout', Buffer.concat(printed.stdout), env);
  setOutput('stderr', Buffer.concat(stderr), env);
  setOutput('exitcode', `${exitCode}`, env);
}
