import { Command } from 'commander';
import { TfauthError } from '../../base/errors.ts';
import { paletteFor } from '../../base/reporter.ts';
import type { Options } from '../../base/settings/index.ts';
import { readTarget } from '../../doctor/target.ts';

interface Flags {
  readonly offline?: boolean;
  readonly json?: boolean;
  readonly verbose?: boolean;
  readonly suggest?: boolean;
  readonly fix?: boolean;
  readonly autoApprove?: boolean;
}

const MORE = `
Terraform's -chdir=FOLDER, -var and -var-file are taken as for a plan.

Examples:
  tfauth doctor
  tfauth doctor -var-file=prod.tfvars
  tfauth doctor --suggest
  tfauth doctor --fix
  tfauth doctor --offline --verbose live/prod

Exits 0 when nothing is wrong, and 1 when something is.`;

export function doctorCommand(options: Options): Command {
  return new Command('doctor')
    .description('check how each Kubernetes provider logs in, and whether its cluster accepts it')
    .usage('[options] [folder] [-var NAME=VALUE] [-var-file FILE]')
    .option('--offline', 'read files only; needs no init and no login')
    .option('--json', 'print the result as JSON')
    .option('--verbose', 'show the override that would be written')
    .option('--suggest', 'print the exec block that would do the same job with the same identity')
    .option('--fix', 'offer the repairs that it can prove, each with its evidence')
    .option('--auto-approve', 'with --fix: make them without asking')
    .allowUnknownOption()
    .allowExcessArguments()
    .addHelpText('after', MORE)
    .action(
      async (
        { offline = false, json, verbose, suggest, fix, autoApprove }: Flags,
        { args, options: own }: Command,
      ) => {
        // People who know Terraform write it with one dash.
        const words = args.filter((word) => word !== '-auto-approve');
        const target = readTarget(
          words,
          own.flatMap(({ long }) => long ?? []),
        );
        const isApproved = autoApprove || words.length < args.length;
        if (isApproved && !fix) throw new TfauthError('--auto-approve approves repairs, so it needs --fix.');
        if (fix && offline)
          throw new TfauthError('--fix needs the cluster and its cloud. Leave out --offline.');
        const fixer = fix
          ? new (await import('../../doctor/fix/index.ts')).Fixer(
              json ? process.stderr : process.stdout,
              isApproved,
            )
          : undefined;
        const [{ runDoctor }, { reportAsJson, reportAsText, suggestionsAsText }] = await Promise.all([
          import('../../doctor/index.ts'),
          import('../../doctor/render.ts'),
        ]);
        const isVerbose = verbose || options.log === 'verbose';
        const report = await runDoctor(
          target,
          offline,
          isVerbose ? { ...options, log: 'verbose' } : options,
          fixer,
        );
        const suggestions = suggest
          ? await (await import('../../doctor/suggest/index.ts')).suggestionsFor(report.rows, offline)
          : undefined;
        const styles = paletteFor(process.stdout, process.env);
        const text = json
          ? reportAsJson(report, isVerbose, fixer?.outcomes, suggestions)
          : reportAsText(report, isVerbose, styles);
        if (fixer?.outcomes.length === 0 && !json) process.stdout.write('No repair is proven.\n\n');
        process.stdout.write(`${text}\n`);
        if (suggestions?.length && !json)
          process.stdout.write(`\n${suggestionsAsText(suggestions, styles)}\n`);
        process.exitCode = report.findings.length > 0 || fixer?.isComplete === false ? 1 : 0;
      },
    );
}
