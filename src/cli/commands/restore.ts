import { Command } from 'commander';
import type { Options } from '../../base/settings/index.ts';

const EXAMPLES = `
Examples:
  tfauth restore .terraform/helm-releases-20260101T120000000Z-4242.json
  tfauth restore FILE -- -lock-timeout=5m

A run that cannot put a release back prints this command, with its file.`;

export function restoreCommand(options: Options): Command {
  return new Command('restore')
    .description('put back Helm releases that a run kept in a file')
    .argument('<file>', 'the file that the run named; it is removed on success')
    .argument('[flags...]', "after --: Terraform's lock and variable flags")
    .addHelpText('after', EXAMPLES)
    .action(async (file: string, flags: string[]) => {
      const { restore } = await import('../../run/helm/restore/command.ts');
      await restore(file, flags, options);
    });
}
