import { statSync } from 'node:fs';
import { TfauthError } from '../base/errors.ts';
import { resolvePath, workingFolder } from '../base/files/paths.ts';
import type { Options } from '../base/settings/index.ts';
import { loadSettings } from '../base/settings/load.ts';
import { parseInvocation } from '../terraform/command-line/arguments.ts';
import { readSourceFiles } from '../terraform/config/files.ts';
import { readSources } from '../terraform/config/index.ts';
import { hasConfig } from '../terragrunt/route.ts';
import type { Fixer } from './fix/index.ts';
import { checkOffline, offlineFlavour } from './offline.ts';
import { type DoctorReport, joinReports } from './render.ts';
import type { Target } from './target.ts';

/** Checks the Terraform folder or Terragrunt stack that the arguments name. */
export async function runDoctor(
  { given, variables }: Target,
  isOffline: boolean,
  options: Options,
  fixer?: Fixer,
): Promise<DoctorReport> {
  const folder = workingFolder(given);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new TfauthError(
      `${JSON.stringify(given)} is not a folder. Name one with Terraform or Terragrunt files.`,
    );
  const { env } = process;
  if (hasConfig(folder) || readSourceFiles(folder).length === 0) {
    const offline = await (await import('./stack-offline.ts')).checkStackOffline(folder, options, env);
    if (offline.size === 0)
      throw new TfauthError(
        `${given ?? 'this folder'} has no Terraform files and no Terragrunt units. Name a folder that has.`,
      );
    if (isOffline) return joinReports([...offline.values()]);
    const config = options.config && resolvePath('.', options.config);
    process.chdir(folder);
    const check = {
      named: given ?? '.',
      offline,
      variables,
      fixer,
      options: { ...options, config },
      env: { ...env, PWD: folder },
    };
    return (await import('./stack-online.ts')).checkStack(check);
  }

  const checked = { folder, env, settings: await loadSettings(options, given ?? '.') };
  if (isOffline) {
    const sources = readSources(folder, env);
    return joinReports([await checkOffline(sources, offlineFlavour(sources, options.binary), checked)]);
  }
  // The command is parsed as a plan, so that TF_CLI_ARGS_plan supplies its variables.
  const invocation = parseInvocation([...(given ? [`-chdir=${given}`] : []), 'plan', ...variables], env);
  if (!invocation) throw new TfauthError('TF_CLI_ARGS or TF_CLI_ARGS_plan cannot be read. Check its quotes.');
  const [{ checkOnline }, { chooseProgram }, { SignalRelay }, { Tool }] = await Promise.all([
    import('./online.ts'),
    import('../terraform/choose-program.ts'),
    import('../terraform/process/signals.ts'),
    import('../terraform/process/tool.ts'),
  ]);
  const tool = new Tool(
    await chooseProgram(options.binary, [...invocation.global, 'plan'], env),
    new SignalRelay(),
    env,
  );
  return joinReports([
    await (fixer ? fixer.fix(checked, tool, invocation) : checkOnline(checked, tool, invocation)),
  ]);
}
