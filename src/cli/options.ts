import { Command, CommanderError, Option } from 'commander';
import { TfauthError } from '../base/errors.ts';
import { type Options, parseOption } from '../base/settings/index.ts';

const EXAMPLES = `
Examples:
  tfauth apply                     keep the token alive for a whole apply
  tfauth plan -out=tfplan          save an ordinary plan
  tfauth apply tfplan              apply it, however old its token is
  tfauth run-all apply             protect every unit of a Terragrunt stack
  tfauth --strict --report run.json apply -auto-approve
  tfauth doctor                    check each provider before anything fails
  tfauth explain apply.log         name the cause of each failure in a log

plan, apply, destroy, import, refresh and test are guarded. Any other command
is passed on as it is. For Terraform's own help, run: tfauth -help

Options have variables, such as TFAUTH_RETRIES for --retries, and TFAUTH_LOG
for --verbose and --quiet.`;

export function createProgram(): Command {
  return new Command('tfauth')
    .usage('[options] <terraform, tofu or terragrunt arguments>')
    .description('Runs Terraform, OpenTofu or Terragrunt, and keeps its EKS, GKE and AKS tokens alive.')
    .option(
      '--binary <path>',
      'the program to run (default: terraform, else tofu; terragrunt in its folders)',
    )
    .option('--live', 'use live credentials even where the run may be remote or the plan encrypted')
    .option('--no-live', 'write no override; only refresh and retry')
    .option('--retries <n>', 'how often to rerun a command that failed on an expired token (default: 2)')
    .option(
      '--refresh-auth <when>',
      'read auth data sources again first: auto, always or never (default: auto)',
    )
    .option('--replan', 'finish a failed saved plan with a new, checked one')
    .option('--strict', 'stop rather than run a token unprotected')
    .option(
      '--token-lifetime <time>',
      'treat every token as expired this long after it was made, such as 10m',
    )
    .option(
      '--aws-role <arn>',
      'in a GitHub job, log in to this role, and renew the login while the run lasts',
    )
    .option(
      '--aws-session-name <name>',
      "that role's session name (default: that of the job's keys, else GitHubActions)",
    )
    .option('--aws-audience <audience>', "the audience of the job's assertion (default: sts.amazonaws.com)")
    .option('--report <file>', 'write a JSON account of the run')
    .option('--config <file>', 'the settings file (default: the nearest .tfauth.yaml)')
    .addOption(new Option('--verbose', 'say what tfauth decides').conflicts('quiet'))
    .option('--quiet', 'say only what went wrong')
    .option('--version', "print the wrapped tool's version, then tfauth's")
    .helpCommand(false)
    .enablePositionalOptions()
    .addHelpText('after', EXAMPLES);
}

export function parseOptions(words: readonly string[]): Options {
  const program = withOwnErrors(createProgram());
  try {
    program.parse(words, { from: 'user' });
  } catch (error) {
    throw usageError(error);
  }
  const { verbose, quiet, ...given } = program.opts<Record<string, string | boolean>>();
  const options = Object.entries(given).map(([key, value]) =>
    parseOption(key as keyof Options, String(value), `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`),
  );
  return Object.assign(verbose || quiet ? { log: verbose ? 'verbose' : 'quiet' } : {}, ...options);
}

/** Commander would print its own errors, unprefixed, and exit. */
export function withOwnErrors(command: Command): Command {
  for (const subcommand of command.commands) withOwnErrors(subcommand);
  // By default, Commander stops wrapping the help when an option is long.
  command.configureHelp({ minWidthToWrap: 30 });
  return command.exitOverride().configureOutput({ outputError: () => {} });
}

export function usageError(error: unknown, help = 'tfauth --help'): unknown {
  if (!(error instanceof CommanderError)) return error;
  // Commander puts its suggestion in brackets, on a line of its own.
  const [, problem = error.message, hint] = /^(.*)\n\((Did you mean .*)\)$/s.exec(error.message) ?? [];
  const sentences = [`${problem.replace(/^error: /, '').replace(/\.$/, '')}.`, hint, `See \`${help}\`.`];
  return new TfauthError(sentences.filter(Boolean).join(' '));
}
