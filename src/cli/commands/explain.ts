import { Command } from 'commander';
import { paletteFor } from '../../base/reporter.ts';

const EXAMPLES = `
Examples:
  tfauth explain apply.log
  terragrunt run --all apply 2>&1 | tfauth explain
  gh run view --log-failed | tfauth explain --json

Reads up to 1 GiB, and exits 0 whenever it could read the log.`;

export function explainCommand(): Command {
  return new Command('explain')
    .description('name the cause and the remedy of each failure in a saved log')
    .argument('[file]', 'output of Terraform, OpenTofu or Terragrunt (default: standard input)')
    .option('--json', 'print the failures as JSON')
    .addHelpText('after', EXAMPLES)
    .action(async (file: string | undefined, flags: { json?: boolean }) => {
      const { explainAsJson, explainAsText, loadLog } = await import('../../diagnosis/log/explain.ts');
      const log = await loadLog(file, process.stdin);
      const text = flags.json
        ? explainAsJson(log)
        : explainAsText(log, paletteFor(process.stdout, process.env));
      process.stdout.write(`${text}\n`);
    });
}
