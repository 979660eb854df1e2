import { dirname } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import { codeOf, TfauthError } from '../../base/errors.ts';
import { readOptional } from '../../base/files/index.ts';
import { displayPath, resolvePath } from '../../base/files/paths.ts';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { type Channel, openChannel } from '../../base/ipc/server.ts';
import type { Reporter } from '../../base/reporter.ts';
import { type Options, variableFor } from '../../base/settings/index.ts';
import { loadSettings } from '../../base/settings/load.ts';
import { clearLeftovers } from '../../live/override/leftovers.ts';
import type { CommandLine } from '../../terraform/command-line/arguments.ts';
import { isGuarded } from '../../terraform/command-line/command.ts';
import { type ChildOptions, runChild } from '../../terraform/process/child.ts';
import { SignalRelay } from '../../terraform/process/signals.ts';
import { flagValue, isMultiUnit, operandsOf, readArguments, stackRoot } from '../flags.ts';
import type { UnitDescription, UnitResult } from '../messages.ts';
import { PATH_VARIABLES, STACK_VARIABLE, type StackLink } from '../protocol.ts';
import { findBinaryAttributes, mayBypass } from '../shim/binary-attribute.ts';
import { chooseInterception, type Interception } from '../shim/binary-resolver.ts';
import { intercept, Shims, withoutShims } from '../shim/shims.ts';
import { startWorker } from '../worker/start.ts';
import { argumentsFor, installedSyntax, locatePrograms } from './binaries.ts';
import { StackServer } from './server.ts';
import { byUnit, withReported } from './summary.ts';

export interface StackCommand extends Pick<ChildOptions, 'args' | 'env' | 'input' | 'stdout' | 'stderr'> {
  readonly options: Options;
  readonly reporter: Reporter;
  /** With this set, units run no guarded command, and only describe themselves. */
  readonly onDescribed?: (unit: UnitDescription) => Promise<void>;
}

export interface StackResult {
  readonly exitCode: number;
  /** Terragrunt's working folder, from which the units' paths start. */
  readonly root: string;
  readonly units: UnitResult[];
}

interface Launch {
  readonly terragrunt: string;
  readonly root: string;
  readonly relay: SignalRelay;
  start(line: CommandLine): Promise<number>;
}

/** Terragrunt's own commands that come before Terraform's. */
const STACK_COMMANDS = ['run', 'run-all', 'stack', 'graph'];
const NEVER_CALLED =
  'no unit ran through tfauth. If Terragrunt ran any, they were not protected: give their terraform to --binary.';

/** Runs Terragrunt, with tfauth in the place of every unit's Terraform. */
export async function runStack(command: StackCommand): Promise<StackResult> {
  const { options, onDescribed } = command;
  const relay = new SignalRelay();
  const usersEnv = withoutShims(command.env);
  const { terragrunt, terraform } = locatePrograms(options.binary, usersEnv);
  const args = argumentsFor(terragrunt, command.args, usersEnv);
  const env = { ...usersEnv, ...optionVariables(options, terraform) };
  const root = stackRoot(args, env);

  let hasStarted = false;
  const start = async (line: CommandLine) => {
    hasStarted = true;
    return runChild({ ...command, ...line, binary: terragrunt, relay, surviveHangUp: true });
  };
  try {
    return await runIntercepted({ ...command, args, env }, { terragrunt, root, relay, start });
  } catch (error) {
    if (hasStarted || !codeOf(error)) throw error;
    const problem = `cannot write to the temporary folder (${codeOf(error)})`;
    if (onDescribed) throw new TfauthError(`${problem}. Free some space, or set TMPDIR.`);
    if (guardsAnything(args)) await warnOrStop(`${problem}, so no unit is protected`, root, command);
    return { exitCode: relay.stopped.aborted ? 1 : await start({ args, env }), root, units: [] };
  }
}

async function runIntercepted(
  command: StackCommand,
  { terragrunt, root, relay, start }: Launch,
): Promise<StackResult> {
  const { args, env, options, reporter, onDescribed } = command;
  const server = new StackServer(reporter, relay.stopped, onDescribed);
  const channel = await openChannel(server.answer);
  const temporary = temporaryFolder(channel);
  const shims = new Shims(env, temporary);
  const scratch = new TempFolder(temporary);
  const hasWork = !onDescribed && (guardsAnything(args) || isMultiUnit(args, env));
  const worker = hasWork && shims.canUseWorker ? startWorker(shims.workerFolder, env) : undefined;
  try {
    const configured = findBinaryAttributes(root);
    const bypass = onDescribed || guardsAnything(args) ? configured.find(mayBypass) : undefined;
    const interception: Interception = bypass
      ? await chooseInterception(
          { binary: terragrunt, syntax: installedSyntax(terragrunt, env), relay },
          { args, env },
          root,
          temporary,
        )
      : { kind: 'path' };
    if (bypass && !relay.stopped.aborted && interception.kind === 'none')
      await warnOfBypass(bypass.file, root, command);
    if (interception.kind === 'per-unit') server.resolver = interception.resolver;
    const names = [
      ...configured.map(({ value }) => value),
      interception.kind === 'path' ? interception.name : undefined,
    ];
    const line = intercept({ args, env }, root, shims, names);
    const report = wantsReport(args, env) ? scratch.path('report.json') : undefined;
    const { path, key } = channel;
    const link: StackLink = {
      path,
      key,
      root,
      origin: process.cwd(),
      wantsPrincipals: !!options.report,
      describeOnly: !!onDescribed,
      isInBackground: relay.ignoresHangUp,
    };
    if (relay.stopped.aborted) return { exitCode: 1, root, units: [] };
    const exitCode = await start({
      args: line.args,
      env: {
        ...line.env,
        ...(server.resolver && shims.perUnitVariables()),
        ...(report && { TG_REPORT_FILE: report }),
        [STACK_VARIABLE]: JSON.stringify(link),
      },
    });
    await server.unitsEnded();
    for (const folder of server.killedFolders) await clearLeftovers(folder, env);
    const wasBypassed = exitCode === 0 && server.results.length === 0 && guardsAnything(args);
    if (wasBypassed && !onDescribed && interception.kind !== 'none') reporter.warn(NEVER_CALLED);
    const seen = byUnit([...server.results, ...server.uninitialised.values()]);
    const isReported = report && exitCode !== 0 && !relay.stopped.aborted;
    return { exitCode, root, units: isReported ? byUnit(withReported(seen, readOptional(report))) : seen };
  } finally {
    await worker?.stop();
    channel.close();
    shims.remove();
    scratch.remove();
  }
}

export function guardsAnything(args: readonly string[]): boolean {
  const command = operandsOf(readArguments(args)).find((word) => !STACK_COMMANDS.includes(word));
  return command !== undefined && isGuarded([command, ...args]);
}

/** Options reach the units as variables. Units work in other folders, and only the parent writes the report. */
export function optionVariables(options: Options, terraform: string | undefined): Environment {
  const { config, tokenLifetime } = options;
  const forUnits = {
    ...options,
    binary: terraform,
    report: undefined,
    config: config && resolvePath('.', config),
    tokenLifetime: tokenLifetime && `${tokenLifetime}ms`,
  };
  return Object.fromEntries([
    ...Object.entries(forUnits).map(([key, value]) => [variableFor(key), value?.toString()]),
    ...(terraform ? PATH_VARIABLES.map((name) => [name, terraform]) : []),
  ]);
}

/** Terragrunt writes only one report, so tfauth asks for it only if the user has not. */
function wantsReport(args: readonly string[], env: Environment): boolean {
  const usersOwn = flagValue(args, 'report-file') ?? firstSet(env, 'TG_REPORT_FILE');
  return usersOwn === undefined && guardsAnything(args) && isMultiUnit(args, env);
}

/** Reuses the temporary folder of the channel's socket, which is known to be writable. */
function temporaryFolder({ path }: Channel): string | undefined {
  return process.platform === 'win32' ? undefined : dirname(dirname(path));
}

function warnOfBypass(file: string, root: string, command: StackCommand): Promise<void> {
  const problem = `terraform_binary in ${displayPath(file, root)} may be a path, and tfauth could not learn it from Terragrunt, so the units that use it may be unprotected. Give it to --binary`;
  return warnOrStop(problem, root, command);
}

/** Warns of the problem in one line, or throws under `--strict`. */
async function warnOrStop(problem: string, root: string, { options, reporter }: StackCommand): Promise<void> {
  if ((await loadSettings(options, root)).strict) {
    throw new TfauthError(`${problem}. Stopping, because --strict allows no unprotected token.`);
  }
  reporter.warn(`${problem}.`);
}
