import { Command, Option } from 'commander';
import type { ArgumentName } from '../../clouds/aks/arguments.ts';
import { aks } from '../../clouds/aks/index.ts';
import { printToken, rejectEmptyOptions } from './print-token.ts';

/** Each flag is the azurerm provider argument of the same name. */
const FLAGS: readonly (readonly [argument: ArgumentName, flag: string, description: string])[] = [
  ['tenant_id', '--tenant-id <id>', 'the Entra tenant'],
  ['client_id', '--client-id <id>', 'the application or managed identity to log in as'],
  ['subscription_id', '--subscription-id <id>', 'which of the accounts that az knows to use'],
  ['environment', '--environment <name>', 'public, usgovernment or china'],
  ['metadata_host', '--metadata-host <host>', 'the host that describes another Azure cloud'],
  ['client_certificate_path', '--client-certificate-path <path>', 'a PKCS#12 (.pfx) archive'],
  ['client_secret_file_path', '--client-secret-file-path <path>', 'a file that holds the client secret'],
  ['oidc_token_file_path', '--oidc-token-file-path <path>', 'a file that holds an OIDC assertion'],
  ['ado_pipeline_service_connection_id', '--ado-pipeline-service-connection-id <id>', 'for Azure DevOps'],
  ['use_oidc', '--use-oidc', 'log in with an assertion from a file, GitHub Actions or Azure DevOps'],
  ['use_aks_workload_identity', '--use-aks-workload-identity', "log in as the pod's workload identity"],
  ['use_msi', '--use-msi', "log in as the machine's managed identity"],
];

const EXAMPLES = `
Examples:
  tfauth token aks
  tfauth token aks --use-msi --raw`;

export function aksTokenCommand(): Command {
  const command = new Command('aks').description(
    "print an AKS token, logging in as Terraform's azurerm provider would",
  );
  const options = FLAGS.map(([argument, flag, help]) => [argument, new Option(flag, help)] as const);
  for (const [, option] of options) command.addOption(option);
  command.addHelpText('after', EXAMPLES);
  return command.option('--raw', 'print the bare token, not an ExecCredential').action(() => {
    rejectEmptyOptions(command);
    const given = options.map(([argument, option]) => [
      argument,
      command.getOptionValue(option.attributeName()),
    ]);
    const raw = command.getOptionValue('raw') === true;
    return printToken(aks, { arguments: Object.fromEntries(given), cluster: {}, raw });
  });
}
