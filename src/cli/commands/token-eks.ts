import { Command, Option } from 'commander';
import { TfauthError } from '../../base/errors.ts';
import { eks } from '../../clouds/eks/index.ts';
import { cliArguments, IGNORED_CLI_FLAGS } from '../../live/stand-ins/aws.ts';
import { printToken } from './print-token.ts';

interface Flags {
  readonly clusterName?: string;
  readonly clusterId?: string;
  readonly roleArn?: string;
  readonly role?: string;
  readonly region?: string;
  readonly profile?: string;
  readonly caBundle?: string;
  readonly verifySsl: boolean;
  readonly output: string;
  readonly query?: string;
  readonly raw?: boolean;
}

const FIELDS = ['kind', 'apiVersion', 'status.token', 'status.expirationTimestamp'];

const EXAMPLES = `
Examples:
  tfauth token eks --cluster-name prod --region eu-west-1
  tfauth token eks --cluster-name prod --profile deploy --raw`;

export function eksTokenCommand(): Command {
  const command = new Command('eks')
    .description('print a token for an EKS cluster, in place of `aws eks get-token`')
    .option('--cluster-name <name>', "the cluster's name")
    .addOption(
      new Option('--cluster-id <id>', 'the ID of a local cluster on Outposts').conflicts('clusterName'),
    )
    .option('--role-arn <arn>', 'a role to assume first')
    // The AWS CLI takes this short form, and writes it into kubeconfigs.
    .addOption(new Option('--role <arn>').hideHelp())
    .option('--region <region>', 'the region whose STS signs')
    .option('--profile <name>', 'the AWS profile to log in with')
    .option('--ca-bundle <file>', 'the CA certificates to trust')
    .option('--no-verify-ssl', 'do not verify TLS certificates')
    .addOption(
      new Option('--output <format>', '`text` needs --query').choices(['json', 'text']).default('json'),
    )
    .option('--query <path>', 'print one field, such as status.token')
    .addOption(new Option('--raw', 'print the bare token').conflicts('query'))
    .addHelpText('after', EXAMPLES)
    .action(run);
  const { values, switches } = IGNORED_CLI_FLAGS;
  for (const flag of [...values.map((name) => `${name} <value>`), ...switches])
    command.addOption(new Option(`--${flag}`).hideHelp());
  return command;
}

async function run(flags: Flags): Promise<void> {
  const name = flags.clusterId || flags.clusterName;
  if (!name) throw new TfauthError('name the cluster with --cluster-name, or --cluster-id on Outposts');
  const request = {
    arguments: cliArguments({ roleArn: flags.role, ...flags }),
    cluster: { name },
    raw: flags.raw === true,
  };
  const path = queryPath(flags);
  return printToken(eks, request, (credential) => {
    if (!path) return credential;
    const value = path.reduce<unknown>(
      (parent, key) => Reflect.get(Object(parent), key),
      JSON.parse(credential),
    );
    return flags.output === 'text' ? String(value) : JSON.stringify(value);
  });
}

function queryPath({ query, output, raw }: Flags): string[] | undefined {
  if (raw || (query === undefined && output === 'json')) return undefined;
  const path = query?.replace(/["\s]/g, '') ?? '';
  const choices = output === 'json' ? [...FIELDS, 'status'] : FIELDS;
  if (choices.includes(path)) return path.split('.');
  throw new TfauthError(`with --output ${output}, --query must be one of ${choices.join(', ')}`);
}
