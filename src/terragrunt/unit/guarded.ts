import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { displayPath, resolvePath } from '../../base/files/paths.ts';
import { ask } from '../../base/ipc/client.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Options } from '../../base/settings/index.ts';
import { loadSettings } from '../../base/settings/load.ts';
import { type GuardedCommand, runGuarded } from '../../run/guarded.ts';
import { recordErrors } from '../../terraform/process/action-wrapper.ts';
import type { SignalRelay } from '../../terraform/process/signals.ts';
import { unitOf } from '../folders.ts';
import type { Request } from '../messages.ts';
import { readLink } from '../protocol.ts';
import { StackClient } from './client.ts';
import { unitReporter } from './reporter.ts';
import { outcomeOf, refusalOf } from './result.ts';

export type UnitCommand = Pick<GuardedCommand, 'binary' | 'args' | 'env' | 'relay'>;

/**
 * One unit's guarded command. Terragrunt's `errors` rules search all of a failed command's stderr, so nothing
 * goes there but the errors that ended it.
 */
export async function guardUnit(command: UnitCommand, given: Environment, options: Options): Promise<number> {
  const voice = unitReporter(options.log ?? 'normal', command);
  let exitCode = 1;
  try {
    exitCode = await guard(command, given, options, voice.reporter);
    return exitCode;
  } finally {
    voice.end(exitCode);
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
      onRetriedErrors,
      unit,
    });
  };

  if (!link) {
    if (options.report)
      local.warn('no report is written when Terragrunt starts tfauth. Run it through tfauth.');
    return (await run(local)).exitCode;
  }
  if (link.isVisit) {
    const { binary, args, env } = command;
    const unit = { path, unitFolder: unitFolder ?? root, workingFolder, binary, args, env };
    await ask(link, { type: 'visit', unit } satisfies Request);
    return 0;
  }

  const stackClient = new StackClient(link, path);
  stackClient.attend(workingFolder, () => stop(command.relay));
  try {
    const result = await run(stackClient.reporter(local, options.log === 'verbose'), stackClient);
    await stackClient.finish(
      await outcomeOf(path, result, command, { retried, withPrincipals: link.wantsPrincipals }),
    );
    return result.exitCode;
  } catch (error) {
    await stackClient.finish(refusalOf(path, messageOf(error)));
    throw error;
  }
}

/** As a signal, so that the relay can tell whether Terraform has had one already, with its whole group. */
function stop(relay: SignalRelay): void {
  if (process.platform === 'win32') relay.interrupt();
  else process.kill(process.pid, 'SIGINT');
}
