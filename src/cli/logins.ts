import { join } from 'node:path';
import { lazily } from '../base/cached.ts';
import { type Environment, firstSet } from '../base/environment.ts';
import { orUndefined } from '../base/errors.ts';
import { readOptional } from '../base/files/index.ts';
import { resolvePath, workingFolder } from '../base/files/paths.ts';
import { TempFolder } from '../base/files/temp-folder.ts';
import { createReporter } from '../base/reporter.ts';
import { type LoginOptions, type Options, variableFor } from '../base/settings/index.ts';
import { renewLogins } from '../clouds/renewal/index.ts';
import { findCommand, onlyPrints } from '../terraform/command-line/command.ts';
import { readSources } from '../terraform/config/index.ts';
import { dataFolder } from '../terraform/config/manifest.ts';
import { CALLERS_VARIABLE } from '../terraform/process/loop-guard.ts';
import { stackRoot } from '../terragrunt/flags.ts';
import { configFilesAround } from '../terragrunt/folders.ts';
import { STACK_VARIABLE } from '../terragrunt/protocol.ts';
import type { Route } from '../terragrunt/route.ts';

const LOCAL_COMMANDS = ['version', 'fmt', 'hclfmt', 'explain'];

/** Keeps the job's logins alive for this command, by changing the environment that everything after it reads. */
export async function startRenewals(
  args: readonly string[],
  route: Route | 'own',
  { awsRole, awsSessionName, awsAudience }: LoginOptions,
  { log = 'normal' }: Options,
): Promise<void> {
  if (needsNoLogin(args)) return;
  const env = { ...process.env };
  const folder = route === 'terragrunt' ? undefined : workingFolder(findCommand(args).chdir);
  const isForAws = args[0] !== 'token' || args[1] === 'eks';
  const changes = await renewLogins({
    env,
    cwd: process.cwd(),
    // Terragrunt's retry rules search a unit's stderr.
    reporter: createReporter(route === 'unit' ? 'quiet' : log, process.stderr, env),
    role:
      awsRole && isForAws ? { arn: awsRole, sessionName: awsSessionName, audience: awsAudience } : undefined,
    isStartedByUser:
      route !== 'unit' && !firstSet(env, CALLERS_VARIABLE, STACK_VARIABLE, 'KUBERNETES_EXEC_INFO'),
    folder,
    scratch: removedOnSignal(new TempFolder(), args[0] === 'token'),
    texts: lazily(() =>
      folder ? terraformTexts(folder, args, env) : configFilesAround(stackRoot(args, env)).map(readOptional),
    ),
  });
  // A tfauth further down must not log in again.
  const options = ['awsRole', 'awsSessionName', 'awsAudience'].map(
    (key) => [variableFor(key), undefined] as const,
  );
  for (const [name, value] of [...options, ...Object.entries(changes)]) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

/**
 * A signal that nothing else handles ends the process with no exit event, at which the folder would have gone.
 * `endsAtOnce` says that so does any other listener, as execa's does while a cloud's program runs.
 */
function removedOnSignal(folder: TempFolder, endsAtOnce: boolean): TempFolder {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      const isHandled = process.listenerCount(signal) > 0;
      if (!isHandled || endsAtOnce) folder.remove();
      if (!isHandled) process.kill(process.pid, signal);
    });
  }
  return folder;
}

function needsNoLogin(args: readonly string[]): boolean {
  const { command, rest } = findCommand(args);
  const isOffline =
    (command === 'doctor' && rest.includes('--offline')) || (command === 'hcl' && rest[0] === 'fmt');
  return args.length === 0 || onlyPrints(args) || LOCAL_COMMANDS.includes(command) || isOffline;
}

/** The configuration's files, and the backend's settings wherever they are given. */
function terraformTexts(folder: string, args: readonly string[], env: Environment): string[] {
  const modules = orUndefined(() => readSources(folder, env).modules) ?? [];
  const flags = [...args, ...(env.TF_CLI_ARGS_init?.split(/\s+/) ?? [])];
  const backendFiles = flags.flatMap((word) => /^--?backend-config=([^=]+\.\w+)$/.exec(word)?.[1] ?? []);
  return [
    ...modules.flatMap(({ files }) => files.map(({ text }) => text)),
    ...flags,
    ...backendFiles.map((path) => readOptional(resolvePath(folder, path))),
    readOptional(join(dataFolder(folder, env), 'terraform.tfstate')),
  ];
}
