import { messageOf, TfauthError } from '../base/errors.ts';
import { PLUGIN_SUBCOMMAND } from '../live/protocol.ts';

const args = process.argv.slice(2);
// Terraform drops a plugin's arguments while one of them is unknown.
const isPlugin =
  args[0] === PLUGIN_SUBCOMMAND || (args.length === 0 && process.env.KUBERNETES_EXEC_INFO !== undefined);

async function main(): Promise<number> {
  if (isPlugin) return (await import('../live/plugin.ts')).runPlugin(args[1]);
  return (await import('./dispatch.ts')).dispatch(args);
}

async function reportFailure(error: unknown): Promise<number> {
  const { createReporter } = await import('../base/reporter.ts');
  const isBug = !(error instanceof TfauthError) && error instanceof Error;
  createReporter('normal', process.stderr, process.env).error(
    isBug ? `internal error: ${error.stack}` : messageOf(error),
  );
  return 1;
}

void main()
  .catch(reportFailure)
  .then(async (exitCode) => {
    if (!isPlugin) await (await import('../base/stdio.ts')).flushed();
    // A call to a cloud that hangs must not outlive the command.
    process.exit(exitCode);
  });
