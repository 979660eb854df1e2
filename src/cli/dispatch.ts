import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { TfauthError } from '../base/errors.ts';
import { invalidTextWarning } from '../base/invalid-text.ts';
import { survivePipeErrors } from '../base/process/stdio.ts';
import { type Options, optionsFromEnvironment } from '../base/settings/index.ts';
import { mayRenewFiles } from '../clouds/pipeline.ts';
import { REAL_ENDING, SHIM_VARIABLE } from '../terragrunt/protocol.ts';
import { type Route, routeOf } from '../terragrunt/route.ts';
import { OWN_COMMANDS, splitArguments } from './split-arguments.ts';

export async function dispatch(args: readonly string[]): Promise<number> {
  survivePipeErrors();
  try {
    return await route(args);
  } catch (error) {
    const isWrapping = !args.some((word) => OWN_COMMANDS.includes(word));
    if (isWrapping)
      await (await import('../terraform/process/action-wrapper.ts')).failStep(error, process.env);
    throw error;
  }
}

/** Decides whether the arguments are for tfauth, Terraform or Terragrunt, before anything heavy is loaded. */
async function route(args: readonly string[]): Promise<number> {
  const { own, rest } = splitArguments(args);
  const given = own.length > 0 ? (await import('./options.ts')).parseOptions(own) : {};
  const { awsRole, awsSessionName, awsAudience, ...options }: Options = {
    ...optionsFromEnvironment(process.env),
    ...given,
  };
  if (!awsRole && (given.awsSessionName || given.awsAudience))
    throw new TfauthError('--aws-session-name and --aws-audience need a role. Give it to --aws-role.');
  const renewLogins = async (target: Route | 'own') => {
    if (!awsRole && !mayRenewFiles(process.env)) return;
    await (await import('./logins.ts')).startRenewals(
      rest,
      target,
      { awsRole, awsSessionName, awsAudience },
      options,
    );
  };
  // Terraform's -chdir stands before the command.
  if (rest[0]?.startsWith('-chdir=') && rest[1] === 'doctor') rest.push(...rest.splice(0, 1));
  const [first = '--help'] = rest;
  if (OWN_COMMANDS.includes(first) || first === '--help' || first === '-h') {
    await renewLogins('own');
    return (await import('./commands/index.ts')).runOwnCommand(rest.length > 0 ? rest : [first], options);
  }

  const warning = invalidTextWarning(args, process.env);
  if (warning)
    (await import('../base/reporter.ts')).createReporter('quiet', process.stderr, process.env).error(warning);

  const start = () => startedAs(process.argv[1] ?? '', process.env);
  const { linkedAs, env } = start();
  const chosen = { binary: linkedAs, ...options };
  const notStarted = async (error: unknown) => {
    if (options.report !== undefined)
      (await import('./report-not-started.ts')).reportNotStarted(rest, options.report);
    throw error;
  };
  const target = routeOf({ args: rest, env, folder: process.cwd(), linkedAs, binary: options.binary });
  await renewLogins(target).catch(notStarted);
  switch (target) {
    case 'terraform':
      return (await import('./terraform.ts')).wrap(rest, chosen).catch(notStarted);
    case 'terragrunt':
      return (await import('./terragrunt.ts')).wrapTerragrunt(rest, chosen).catch(notStarted);
    case 'unit':
      return (await import('../terragrunt/unit/run.ts')).runUnit(rest, start().env, chosen);
  }
}

/** Started through a link named `tofu`, tfauth wraps tofu. Where no shell is usable, Terragrunt's shims are links too. */
function startedAs(path: string, env: Environment): { linkedAs: string | undefined; env: Environment } {
  return {
    linkedAs: ['terraform', 'tofu', 'terragrunt'].find((name) => name === basename(path)),
    env: existsSync(path + REAL_ENDING) ? { ...env, [SHIM_VARIABLE]: path } : env,
  };
}
