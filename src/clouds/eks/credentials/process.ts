import { type ChildProcess, spawn } from 'node:child_process';
import { codeOf, TfauthError } from '../../../base/errors.ts';
import type { AwsConfig } from '../config.ts';
import { type AwsCredentials, type ProcessSource, parseCredentials } from './types.ts';

const MAX_OUTPUT = 1024 * 1024;
const HAS_GROUPS = process.platform !== 'win32';

/** Runs a profile's `credential_process`. Its command line and output can hold secrets, so neither is quoted. */
export function processCredentials(
  source: ProcessSource,
  { env, cwd }: AwsConfig,
  signal: AbortSignal,
): Promise<AwsCredentials> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // A detached program has no terminal to prompt on, and can be ended together with its children.
    const child = spawn(source.command, {
      shell: true,
      env,
      cwd,
      stdio: ['ignore', 'pipe', 'ignore'],
      detached: HAS_GROUPS,
      windowsHide: true,
    });
    const fail = (problem: string) =>
      reject(
        new TfauthError(
          `the credential_process of the AWS profile "${source.profile}" ${problem}. ` +
            'Run it yourself to see why; it must work without a prompt',
        ),
      );
    const stop = (problem: string) => {
      fail(problem);
      child.stdout.destroy();
      kill(child);
    };
    const abort = () => stop('did not finish in time');
    signal.addEventListener('abort', abort);

    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      if (output.length > MAX_OUTPUT) stop('printed more than 1 MiB');
    });
    child.on('error', (error) => fail(`could not start (${codeOf(error)})`));
    child.on('close', (code, killedBy) => {
      signal.removeEventListener('abort', abort);
      if (code !== 0) return fail(killedBy ? `was ended by ${killedBy}` : `exited with ${code}`);
      const credentials = parseCredentials(output);
      return credentials ? resolve(credentials) : fail('did not print credentials as JSON');
    });
  });
}

function kill(child: ChildProcess): void {
  try {
    if (HAS_GROUPS && child.pid) process.kill(-child.pid, 'SIGKILL');
    else child.kill();
  } catch {
    // The program has already ended.
  }
}
