import { dirname, resolve } from 'node:path';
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
import { flagValue, isMultiUnit, operandsOf, readArguments } from '../flags.ts';
import type { Outcome } from '../messages.ts';
import { PATH_VARIABLES, STACK_VARIABLE, type StackLink } from '../protocol.ts';
import { configuredBinaries, mayBypass } from '../shim/binary-attribute.ts';
import { type Approach, chooseApproach } from '../shim/binary-resolver.ts';
import { intercept, Shims, withoutShims } from '../shim/shims.ts';
import { argumentsFor, installedSyntax, locatePrograms } from './binaries.ts';
import { StackServer, type Visitor } from './server.ts';
import { byUnit, withReported } from './summary.ts';

export interface StackCommand extends Pick<ChildOptions, 'args' | 'env' | 'input' | 'stdout' | 'stderr'> {
  readonly options: Options;
  readonly reporter: Reporter;
  /** Called in place of each unit's guarded command. */
  readonly visit?: Visitor;
}

export interface StackResult {
  readonly exitCode: number;
  /** Terragrunt's working folder, from which the units' paths start. */
  readonly root: string;
  readonly units: Outcome[];
}

interface Launch {
  readonly terragrunt: string;
  readonly root: string;
  readonly relay: SignalRelay;
  start(line: CommandLine): Promise<number>;
}

/** These come before Terraform's command. */
const MULTIPLIERS = ['run', 'run-all', 'stack', 'graph'];
const NEVER_CALLED =
  'no unit ran through tfauth. If Terragrunt ran any, they were not protected: give their terraform to --binary.';

/** Runs Terragrunt, with tfauth standing in for the Terraform of every unit. */
export async function runStack(command: StackCommand): Promise<StackResult> {
  const { options, visit } = command;
  const relay = new SignalRelay();
  const usersEnv = withoutShims(command.env);
  const { terragrunt, terraform } = locatePrograms(options.binary, usersEnv);
  const args = argumentsFor(terragrunt, command.args, usersEnv);
  const env = { ...usersEnv, ...optionVariables(options, terraform) };
  const root = resolve(
    flagValue(args, 'working-dir') ?? firstSet(env, 'TG_WORKING_DIR', 'TERRAGRUNT_WORKING_DIR') ?? '.',
  );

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
    if (visit) throw new TfauthError(`${problem}. Free some space, or set TMPDIR.`);
    if (guardsAnything(args)) await object(`${problem}, so no unit is protected`, root, command);
    return { exitCode: relay.stopped.aborted ? 1 : await start({ args, env }), root, units: [] };
  }
}

async function runIntercepted(
  command: StackCommand,
  { terragrunt, root, relay, start }: Launch,
): Promise<StackResult> {
  const { args, env, options, reporter, visit } = command;
  const stackServer = new StackServer(reporter, relay.stopped, visit);
  const channel = await openChannel(stackServer.answer);
  const temporary = temporaryFolder(channel);
  const shims = new Shims(env, temporary);
  const scratch = new TempFolder(temporary);
  try {
    const configured = configuredBinaries(root);
    const doubt = visit || guardsAnything(args) ? configured.find(mayBypass) : undefined;
    const approach: Approach = doubt
      ? await chooseApproach(
          { binary: terragrunt, syntax: installedSyntax(terragrunt, env), relay },
          { args, env },
          root,
          temporary,
        )
      : { kind: 'path' };
    if (doubt && !relay.stopped.aborted && approach.kind === 'none')
      await objectToBypass(doubt.file, root, command);
    if (approach.kind === 'switchboard') stackServer.binaryResolver = approach.binaryResolver;
    const names = [
      ...configured.map(({ value }) => value),
      approach.kind === 'path' ? approach.name : undefined,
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
      isVisit: !!visit,
      isInBackground: relay.ignoresHangUp,
    };
    if (relay.stopped.aborted) return { exitCode: 1, root, units: [] };
    const exitCode = await start({
      args: line.args,
      env: {
        ...line.env,
        ...(stackServer.binaryResolver && shims.switchboardVariables()),
        ...(report && { TG_REPORT_FILE: report }),
        [STACK_VARIABLE]: JSON.stringify(link),
      },
    });
    await stackServer.unitsEnded();
    for (const folder of stackServer.untidy) await clearLeftovers(folder, env);
    const wasPassedBy = exitCode === 0 && stackServer.outcomes.length === 0 && guardsAnything(args);
    if (wasPassedBy && !visit && approach.kind !== 'none') reporter.warn(NEVER_CALLED);
    const seen = byUnit([...stackServer.outcomes, ...stackServer.uninitialised.values()]);
    const isReported = report && exitCode !== 0 && !relay.stopped.aborted;
    return { exitCode, root, units: isReported ? byUnit(withReported(seen, readOptional(report))) : seen };
  } finally {
    channel.close();
    shims.remove();
    scratch.remove();
  }
}

export function guardsAnything(args: readonly string[]): boolean {
  const command = operandsOf(readArguments(args)).find((word) => !MULTIPLIERS.includes(word));
  return command !== undefined && isGuarded([command, ...args]);
}

/** Options reach the units as variables. Units work in other folders, and only the top writes the report. */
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

/** Terragrunt writes one report, and the user's comes first. */
function wantsReport(args: readonly string[], env: Environment): boolean {
  const usersOwn = flagValue(args, 'report-file') ?? firstSet(env, 'TG_REPORT_FILE');
  return usersOwn === undefined && guardsAnything(args) && isMultiUnit(args, env);
}

/** The channel has found one that can be written. */
function temporaryFolder({ path }: Channel): string | undefined {
  return process.platform === 'win32' ? undefined : dirname(dirname(path));
}

function objectToBypass(file: string, root: string, command: StackCommand): Promise<void> {
  const problem = `terraform_binary in ${displayPath(file, root)} may be a path, and tfauth could not learn it from Terragrunt, so the units that use it may be unprotected. Give it to --binary`;
  return object(problem, root, command);
}

/** Says so in one line, or under `--strict`, stops. */
async function object(problem: string, root: string, { options, reporter }: StackCommand): Promise<void> {
  if ((await loadSettings(options, root)).strict) {
    throw new TfauthError(`${problem}. Stopping, because --strict allows no unprotected token.`);
  }
  reporter.warn(`${problem}.`);
}
