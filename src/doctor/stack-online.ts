import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Environment } from '../base/environment.ts';
import { TfauthError } from '../base/errors.ts';
import { createReporter } from '../base/reporter.ts';
import type { Options } from '../base/settings/index.ts';
import { loadSettings } from '../base/settings/load.ts';
import { parseInvocation } from '../terraform/command-line/arguments.ts';
import { findCommand } from '../terraform/command-line/command.ts';
import { withoutStepFiles } from '../terraform/process/action-wrapper.ts';
import { SignalRelay } from '../terraform/process/signals.ts';
import { Tool } from '../terraform/process/tool.ts';
import type { UnitDescription } from '../terragrunt/messages.ts';
import { DESCRIBE_COMMAND } from '../terragrunt/protocol.ts';
import { runStack } from '../terragrunt/stack/run.ts';
import { readUnitSources } from '../terragrunt/unit-files.ts';
import type { Fixer } from './fix/index.ts';
import { checkOnline } from './online.ts';
import { type DoctorReport, joinReports, unknownPart } from './render.ts';

const PARALLELISM = 4;

export interface StackCheck {
  /** The stack's folder, as the user named it. */
  readonly named: string;
  /** What the units' files say, for those that Terragrunt cannot prepare. */
  readonly offline: ReadonlyMap<string, DoctorReport>;
  /** Terraform's `-var` and `-var-file` options. */
  readonly variables: readonly string[];
  readonly options: Options;
  readonly env: Environment;
  readonly fixer?: Fixer | undefined;
}

/** Checks each unit of the stack in this folder where Terraform would run it. */
export async function checkStack(stack: StackCheck): Promise<DoctorReport> {
  const { named, offline, variables, options, env, fixer } = stack;
  const relay = new SignalRelay();
  const checkWith =
    (work: typeof checkOnline) =>
    async ({ path, unitFolder, workingFolder, binary, args, env }: UnitDescription) => {
      try {
        // The command is parsed as a plan, so that TF_CLI_ARGS_plan supplies its variables.
        const words = [`-chdir=${workingFolder}`, 'plan', ...findCommand(args).rest, ...variables];
        const invocation = parseInvocation(words, env);
        if (!invocation) throw new TfauthError('its arguments for Terraform cannot be read');
        const checked = {
          folder: workingFolder,
          unit: path,
          unitFromUser: join(named, path),
          env,
          settings: await loadSettings(options, unitFolder),
        };
        const report = await work(checked, new Tool(binary, relay, env), invocation);
        const { planOnly = [] } = (await readUnitSources(unitFolder, env).catch(() => undefined)) ?? {};
        const reasonFor = (name: string) =>
          `what the variables of extra_arguments "${name}" change, since its commands are not get_terraform_commands_that_need_vars()`;
        return joinReports([report, ...planOnly.map((name) => unknownPart(path, reasonFor(name)))]);
      } catch (error) {
        if (!(error instanceof TfauthError)) throw error;
        return unknownPart(path, error.message);
      }
    };
  fixer?.expectUnits(offline.keys());
  if (fixer && offline.size > 1)
    await visitUnits(
      stack,
      checkWith((...unit) => fixer.readUnit(...unit).then(() => joinReports([]))),
    );
  if (relay.stopped.aborted) throw new TfauthError('interrupted');
  const { visited, exitCode, log } = await visitUnits(
    stack,
    checkWith(fixer ? (...unit) => fixer.fix(...unit) : checkOnline),
  );
  if (relay.stopped.aborted) throw new TfauthError('interrupted');
  if (exitCode !== 0) createReporter(options.log ?? 'normal', process.stderr, env).debug(log.trim());

  const why = `Terragrunt ${exitCode === 0 ? 'left it out' : 'could not prepare it (run `terragrunt init` first; --verbose shows the error)'}, so only its files were read`;
  const paths = [...new Set([...offline.keys(), ...visited.keys()])].sort();
  const fallback = (path: string) => joinReports([offline.get(path) ?? [], unknownPart(path, why)].flat());
  return joinReports(paths.map((path) => visited.get(path) ?? fallback(path)));
}

/**
 * Has Terragrunt prepare each unit (download, generate, inputs, roles), and calls `visit` in place of its command.
 * `visit` runs in this process while the unit waits. A unit that Terragrunt could not prepare is not visited.
 *
 * Neither `init` nor `plan` is run, because their hooks can do anything and `init` can create a state bucket.
 */
async function visitUnits(
  { offline, env, options }: StackCheck,
  visit: (unit: UnitDescription) => Promise<DoctorReport>,
) {
  const isOneUnit = offline.size === 1 && offline.has('.');
  const visits = new Map<string, Promise<DoctorReport>>();
  const log: Buffer[] = [];
  const keep = (chunk: Buffer) => void log.push(chunk);
  const queue = ['--queue-ignore-errors', '--queue-exclude-external', `--parallelism=${PARALLELISM}`];
  const { exitCode } = await runStack({
    options,
    reporter: createReporter('quiet', { write: () => {} }, env),
    args: [
      'run',
      ...(isOneUnit ? [] : ['--all', ...queue]),
      '--non-interactive',
      '--no-auto-init',
      '--',
      DESCRIBE_COMMAND,
    ],
    env: withoutStepFiles(env),
    input: '',
    stdout: keep,
    stderr: keep,
    async onDescribed(unit) {
      if (!visits.has(unit.path)) visits.set(unit.path, visit(unit));
      await visits.get(unit.path)?.catch(() => {});
    },
  });
  const reports = await Promise.all([...visits].map(async ([path, report]) => [path, await report] as const));
  return {
    visited: new Map(reports),
    exitCode,
    log: stripVTControlCharacters(Buffer.concat(log).toString()),
  };
}
