import { Command, CommanderError } from 'commander';
import type { Options } from '../base/settings.ts';
import { createProgram, usageError, withOwnErrors } from './program.ts';

/** Each is loaded only when it is asked for, or for the help. */
const COMMANDS: Readonly<Record<string, (options: Options) => Promise<Command>>> = {
  token: async () => {
    const [eks, gke, aks] = await Promise.all([
      import('./token-eks.ts'),
      import('./token-gke.ts'),
      import('./token-aks.ts'),
    ]);
    return new Command('token')
      .description('print a cluster token, as an ExecCredential or bare')
      .addCommand(eks.eksTokenCommand())
      .addCommand(gke.gkeTokenCommand())
      .addCommand(aks.aksTokenCommand());
  },
  doctor: async (options) => (await import('./doctor.ts')).doctorCommand(options),
  explain: async () => (await import('./explain.ts')).explainCommand(),
};

/** `token`, `doctor`, `explain` and the help. A command sets `process.exitCode` to fail without an error. */
export async function runOwnCommand(args: readonly string[], options: Options): Promise<number> {
  const [name = ''] = args;
  const loaders = Object.entries(COMMANDS).filter(
    ([each]) => each === name || !Object.hasOwn(COMMANDS, name),
  );
  const program = createProgram();
  for (const [, load] of loaders) program.addCommand(await load(options));
  try {
    await withOwnErrors(program).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError && error.code.startsWith('commander.help')) return error.exitCode;
    const path = args.slice(0, name === 'token' && /^(eks|gke|aks)$/.test(args[1] ?? '') ? 2 : 1);
    throw usageError(error, `tfauth ${path.join(' ')} --help`);
  }
  return Number(process.exitCode ?? 0);
}
