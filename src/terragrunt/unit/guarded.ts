import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { displayPath, resolvePath } from '../../base/files/paths.ts';
import { ask } from '../../base/ipc/client.ts';
import { currentGuest } from '../../base/process/guest.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Options } from '../../base/settings/index.ts';
import { loadSettings } from '../../base/settings/load.ts';
import { sayClosingLines } from '../../run/closing-lines.ts';
import { type GuardedCommand, runGuarded } from '../../run/guarded.ts';
import { recordErrors } from '../../terraform/process/action-wrapper.ts';
import type { SignalRelay } from '../../terraform/process/signals.ts';
import { unitOf } from '../folders.ts';
import type { Request } from '../messages.ts';
import { readLink } from '../protocol.ts';
import { StackClient } from './client.ts';
import { unitReporter } from './reporter.ts';
import { notStarted, unitResultOf } from './result.ts';

export type UnitCommand = Pick<GuardedCommand, 'binary' | 'args' | 'env' | 'relay'>;

/**
 * Runs one unit's guarded command. Terragrunt's `errors` rules search all of a failed command's stderr, so nothing
 * goes there but the errors that ended it.
 */
export async function guardUnit(command: UnitCommand, given: Environment, options: Options): Promise<number> {
  const output = unitReporter(options.log ?? 'normal', command);
  let exitCode = 1;
  try {
    exitCode = await guard(command, given, options, output.reporter);
    return exitCode;
  } finally {
    output.end(exitCode);
  }
}

async function guard(
  command: UnitCommand,
  given: Environment,
  options: Options,
  local: Reporter,
): Promise<number> {
  const link = readLink(given);
  const workingFolder = process.cwd();
  // Terragrunt leaves PWD as its user's shell set it.
  const root = link?.root ?? resolve(given.PWD ?? '.');
  const { folder: unitFolder, path } = unitOf(workingFolder, root);
  let retried: Buffer | undefined;
  const run = async (reporter: Reporter, pool?: StackClient) => {
    const config = options.config && resolvePath(root, options.config);
    const settings = await loadSettings({ ...options, config }, unitFolder ?? root);
    const onRetriedErrors = (text: Buffer) => {
      retried = text;
      if (text.length > 0)
        reporter.note(`this attempt failed:\n${stripVTControlCharacters(text.toString()).trim()}`);
    };
    const unit = displayPath(resolve(root, path), link?.origin ?? root);
    return runGuarded({
      ...command,
      settings,
      reporter: recordErrors(reporter),
      pool,
      defersFindings: pool !== undefined,
      onRetriedErrors,
      unit,
    });
  };

  if (!link) {
    if (options.report)
      local.warn('no report is written when Terragrunt starts tfauth. Run it through tfauth.');
    const result = await run(local);
    sayClosingLines(local, [result], result.hasSucceeded === true);
    return result.exitCode;
  }
  if (link.describeOnly) {
    const { binary, args, env } = command;
    const unit = { path, unitFolder: unitFolder ?? root, workingFolder, binary, args, env };
    await ask(link, { type: 'describe', unit } satisfies Request);
    return 0;
  }

  const client = new StackClient(link, path);
  client.register(workingFolder, () => stop(command.relay));
  try {
    const result = await run(client.reporter(local, options.log === 'verbose'), client);
    await client.finish(
      await unitResultOf(path, result, command, { retried, withPrincipals: link.wantsPrincipals }),
    );
    return result.exitCode;
  } catch (error) {
    await client.finish(notStarted(path, messageOf(error)));
    throw error;
  }
}

/** Stops by a signal, so that the relay can tell whether Terraform has already had one through its process group. */
function stop(relay: SignalRelay): void {
  const guest = currentGuest();
  if (guest) guest.signals.emit('SIGINT');
  else if (process.platform === 'win32') relay.interrupt();
  else process.kill(process.pid, 'SIGINT');
}
