import { Command } from 'commander';
import { paletteFor } from '../../base/reporter.ts';
import type { Options } from '../../base/settings/index.ts';

interface Flags {
  readonly offline?: boolean;
  readonly json?: boolean;
  readonly verbose?: boolean;
}

const MORE = `
Terraform's -chdir=FOLDER, -var and -var-file are taken as for a plan.

Examples:
  tfauth doctor
  tfauth doctor -var-file=prod.tfvars
  tfauth doctor --offline --verbose live/prod

Exits 0 when nothing is wrong, and 1 when something is.`;

export function doctorCommand(options: Options): Command {
  return new Command('doctor')
    .description('check how each Kubernetes provider logs in, and whether its cluster accepts it')
    .usage('[options] [folder] [-var NAME=VALUE] [-var-file FILE]')
    .option('--offline', 'read files only; needs no init and no login')
    .option('--json', 'print the result as JSON')
    .option('--verbose', 'show the override that would be written')
    .allowUnknownOption()
    .allowExcessArguments()
    .addHelpText('after', MORE)
    .action(async ({ offline = false, json, verbose }: Flags, { args }: Command) => {
      const [{ runDoctor }, { reportAsJson, reportAsText }] = await Promise.all([
        import('../../doctor/index.ts'),
        import('../../doctor/render.ts'),
      ]);
      const isVerbose = verbose || options.log === 'verbose';
      const report = await runDoctor(args, offline, isVerbose ? { ...options, log: 'verbose' } : options);
      const text = json
        ? reportAsJson(report, isVerbose)
        : reportAsText(report, isVerbose, paletteFor(process.stdout, process.env));
      process.stdout.write(`${text}\n`);
      process.exitCode = report.findings.length > 0 ? 1 : 0;
    });
}
