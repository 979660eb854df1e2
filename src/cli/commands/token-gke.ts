import { Command } from 'commander';
import { gke } from '../../clouds/gke/index.ts';
import { printToken, rejectEmptyOptions } from './print-token.ts';

interface Flags {
  readonly credentialsFile?: string;
  readonly impersonateServiceAccount?: string;
  readonly delegates?: readonly string[];
  readonly scopes?: readonly string[];
  readonly universeDomain?: string;
  readonly raw?: boolean;
}

const EXAMPLES = `
Examples:
  tfauth token gke
  tfauth token gke --credentials-file key.json --raw`;

export function gkeTokenCommand(): Command {
  return new Command('gke')
    .description("print a GKE token, logging in as Terraform's google provider would")
    .option('--credentials-file <path>', 'a service account key, or another Google credentials file')
    .option('--impersonate-service-account <email>', 'the service account to act as')
    .option(
      '--delegates <emails>',
      'service accounts that lead to it, in order, separated by commas',
      addItems,
    )
    .option('--scopes <scopes>', 'OAuth scopes in place of the defaults, separated by commas', addItems)
    .option('--universe-domain <domain>', 'the domain of a cloud other than googleapis.com')
    .option('--raw', 'print the bare token, not an ExecCredential')
    .addHelpText('after', EXAMPLES)
    .action((flags: Flags, command: Command) => {
      if (flags.credentialsFile?.trimStart().startsWith('{')) {
        command.error('error: --credentials-file takes a path; put the JSON itself in GOOGLE_CREDENTIALS');
      }
      rejectEmptyOptions(command);
      return printToken(gke, {
        arguments: {
          credentials: flags.credentialsFile,
          impersonate_service_account: flags.impersonateServiceAccount,
          impersonate_service_account_delegates: flags.delegates,
          scopes: flags.scopes,
          universe_domain: flags.universeDomain,
        },
        cluster: {},
        raw: flags.raw ?? false,
      });
    });
}

function addItems(list: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...list.split(/[\s,]+/).filter(Boolean)];
}
