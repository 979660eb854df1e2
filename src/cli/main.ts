import { messageOf, TfauthError } from '../base/errors.ts';
import { PLUGIN_SUBCOMMAND, STAND_IN_SUBCOMMAND, TOOL_SUBCOMMAND } from '../live/protocol.ts';
import { WORKER_SUBCOMMAND } from '../terragrunt/protocol.ts';

const args = process.argv.slice(2);
// Terraform drops a plugin's arguments while one of them is unknown.
const isPlugin =
  args[0] === PLUGIN_SUBCOMMAND || (args.length === 0 && process.env.KUBERNETES_EXEC_INFO !== undefined);
const isToolCall = args[0] === TOOL_SUBCOMMAND;

async function main(): Promise<number> {
  if (args[0] === STAND_IN_SUBCOMMAND)
    return (await import('../live/stand-ins/main.ts')).runStandIn(args.slice(1));
  if (args[0] === 'complete-line') return (await import('./complete-line.ts')).completeLine();
  if (isPlugin) return (await import('../live/plugin.ts')).runPlugin(args[1]);
  if (isToolCall) return (await import('../live/tools/shim.ts')).runToolCall();
  // A bug in tfauth must not take a running Terraform down with it.
  process.on('uncaughtException', reportFailure);
  if (args[0] === WORKER_SUBCOMMAND) {
    const { serveUnits } = await import('../terragrunt/worker/serve.ts');
    return serveUnits(args[1] ?? '', (words) => runCommand(words).catch(reportFailure));
  }
  await (await import('../live/override/leftovers.ts')).clearAbandoned();
  return runCommand(args);
}

async function runCommand(args: readonly string[]): Promise<number> {
  const [{ dispatch }, { misplacedOption }, { clearLeftovers }] = await Promise.all([
    import('./dispatch.ts'),
    import('./split-arguments.ts'),
    import('../live/override/leftovers.ts'),
  ]);
  await clearLeftovers('.', process.env);
  const exitCode = await dispatch(args);
  const option = exitCode === 1 && misplacedOption(args);
  if (option) await printError(`if ${option} was meant for tfauth, put it before the command.`);
  return exitCode;
}

async function reportFailure(error: unknown): Promise<number> {
  const isBug = !(error instanceof TfauthError) && error instanceof Error;
  await printError(isBug ? `internal error: ${error.stack}` : messageOf(error));
  return 1;
}

async function printError(message: string): Promise<void> {
  const { createReporter } = await import('../base/reporter.ts');
  createReporter('normal', process.stderr, process.env).error(message);
}

// If `main` never settles and nothing is left to wait for, Node would exit 0.
process.once('beforeExit', () => process.exit(1));

void main()
  .catch(reportFailure)
  .then(async (exitCode) => {
    if (!isPlugin && !isToolCall) await (await import('../base/process/stdio.ts')).flushed();
    // A call to a cloud that hangs must not outlive the command.
    process.exit(exitCode);
  });
