import { Command, CommanderError } from 'commander';
import type { Options } from '../../base/settings/index.ts';
import { createProgram, usageError, withOwnErrors } from '../options.ts';

type Loaders = Readonly<Record<string, (options: Options, words: readonly string[]) => Promise<Command>>>;

const TOKEN_COMMANDS: Loaders = {
  eks: async () => (await import('./token-eks.ts')).eksTokenCommand(),
  gke: async () => (await import('./token-gke.ts')).gkeTokenCommand(),
  aks: async () => (await import('./token-aks.ts')).aksTokenCommand(),
};

const COMMANDS: Loaders = {
  token: (options, words) => {
    const token = new Command('token').description('print a cluster token, as an ExecCredential or bare');
    return withCommands(token, TOKEN_COMMANDS, options, words);
  },
  doctor: async (options) => (await import('./doctor.ts')).doctorCommand(options),
  explain: async () => (await import('./explain.ts')).explainCommand(),
  restore: async (options) => (await import('./restore.ts')).restoreCommand(options),
  completion: async () => (await import('./completion.ts')).completionCommand(),
};

/** The tree of commands, as far as the words lead into it. */
export function allCommands(words: readonly string[], options: Options = {}): Promise<Command> {
  return withCommands(createProgram(), COMMANDS, options, words);
}

/** Runs one of tfauth's own commands, or the help. A command sets `process.exitCode` to fail without an error. */
export async function runOwnCommand(args: readonly string[], options: Options): Promise<number> {
  const program = await allCommands(args, options);
  try {
    await withOwnErrors(program).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError && error.code.startsWith('commander.help')) return error.exitCode;
    const path = args.slice(0, args[0] === 'token' && Object.hasOwn(TOKEN_COMMANDS, args[1] ?? '') ? 2 : 1);
    throw usageError(error, `tfauth ${path.join(' ')} --help`);
  }
  return Number(process.exitCode ?? 0);
}

/** Loads only the command that is asked for, or all of them for the help. */
async function withCommands(
  parent: Command,
  loaders: Loaders,
  options: Options,
  [name = '', ...rest]: readonly string[],
) {
  for (const [each, load] of Object.entries(loaders)) {
    if (each === name || !Object.hasOwn(loaders, name)) parent.addCommand(await load(options, rest));
  }
  return parent;
}
