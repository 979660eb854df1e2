import { join } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { TfauthError } from '../base/errors.ts';
import { createReporter } from '../base/reporter.ts';
import type { Options } from '../base/settings/index.ts';
import { loadSettings } from '../base/settings/load.ts';
import { parseInvocation } from '../terraform/command-line/arguments.ts';
import { findCommand } from '../terraform/command-line/command.ts';
import { SignalRelay } from '../terraform/process/signals.ts';
import { Tool } from '../terraform/process/tool.ts';
import type { UnitDescription } from '../terragrunt/messages.ts';
import { readUnitSources } from '../terragrunt/unit-files.ts';
import { checkOnline } from './online.ts';
import { type DoctorReport, joinReports, unknownPart } from './render.ts';
import { visitUnits } from './visit-units.ts';

export interface StackCheck {
  /** The stack's folder, as the user named it. */
  readonly named: string;
  /** What the units' files say, for those that Terragrunt cannot prepare. */
  readonly offline: ReadonlyMap<string, DoctorReport>;
  /** Terraform's `-var` and `-var-file` options. */
  readonly variables: readonly string[];
  readonly options: Options;
  readonly env: Environment;
}

/** Checks each unit of the stack in this folder where Terraform would run it. */
export async function checkStack({
  named,
  offline,
  variables,
  options,
  env,
}: StackCheck): Promise<DoctorReport> {
  const relay = new SignalRelay();
  const check = async ({ path, unitFolder, workingFolder, binary, args, env }: UnitDescription) => {
    try {
      // As a plan, so that TF_CLI_ARGS_plan supplies its variables.
      const words = [`-chdir=${workingFolder}`, 'plan', ...findCommand(args).rest, ...variables];
      const invocation = parseInvocation(words, env);
      if (!invocation) throw new TfauthError('its arguments for Terraform cannot be read');
      const site = {
        folder: workingFolder,
        unit: path,
        unitFromUser: join(named, path),
        env,
        settings: await loadSettings(options, unitFolder),
      };
      const checkup = await checkOnline(site, new Tool(binary, relay, env), invocation);
      const { planOnly = [] } = (await readUnitSources(unitFolder, env).catch(() => undefined)) ?? {};
      const reasonFor = (name: string) =>
        `what the variables of extra_arguments "${name}" change, since its commands are not get_terraform_commands_that_need_vars()`;
      return joinReports([checkup, ...planOnly.map((name) => unknownPart(path, reasonFor(name)))]);
    } catch (error) {
      if (!(error instanceof TfauthError)) throw error;
      return unknownPart(path, error.message);
    }
  };
  const reporter = createReporter('quiet', { write: () => {} }, env);
  const tour = await visitUnits(
    { all: !(offline.size === 1 && offline.has('.')), env, options, reporter },
    check,
  );
  if (relay.stopped.aborted) throw new TfauthError('interrupted');
  if (tour.exitCode !== 0)
    createReporter(options.log ?? 'normal', process.stderr, env).debug(tour.log.trim());

  const visited = new Map(tour.units.map(({ path, result }) => [path, result]));
  const why = `Terragrunt ${tour.exitCode === 0 ? 'left it out' : 'could not prepare it (run `terragrunt init` first; --verbose shows the error)'}, so only its files were read`;
  const paths = [...new Set([...offline.keys(), ...visited.keys()])].sort();
  const fallback = (path: string) => joinReports([offline.get(path) ?? [], unknownPart(path, why)].flat());
  return joinReports(paths.map((path) => visited.get(path) ?? fallback(path)));
}
