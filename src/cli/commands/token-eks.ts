import { Command, Option } from 'commander';
import { TfauthError } from '../../base/errors.ts';
import { eks } from '../../clouds/eks/index.ts';
import { printToken } from './print-token.ts';

interface Flags {
  readonly clusterName?: string;
  readonly clusterId?: string;
  readonly roleArn?: string;
  readonly region?: string;
  readonly profile?: string;
  readonly caBundle?: string;
  readonly verifySsl: boolean;
  readonly output: string;
  readonly query?: string;
  readonly raw?: boolean;
}

/** Global flags of the AWS CLI that have no bearing on a token. */
const IGNORED_FLAGS = [
  // The AWS CLI does not apply this one to STS either.
  '--endpoint-url <url>',
  '--debug',
  '--no-paginate',
  '--no-cli-pager',
  '--no-cli-auto-prompt',
  '--color <when>',
  '--cli-read-timeout <seconds>',
  '--cli-connect-timeout <seconds>',
  '--cli-binary-format <format>',
];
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
  for (const flag of IGNORED_FLAGS) command.addOption(new Option(flag).hideHelp());
  return command;
}

async function run(flags: Flags): Promise<void> {
  const name = flags.clusterId || flags.clusterName;
  if (!name) throw new TfauthError('name the cluster with --cluster-name, or --cluster-id on Outposts');
  const request = { arguments: providerArguments(flags), cluster: { name }, raw: flags.raw === true };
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

function providerArguments(flags: Flags): Record<string, unknown> {
  return {
    as_aws_cli: true,
    region: flags.region,
    profile: flags.profile,
    // Clusters can map this session name to a Kubernetes user, so it is the AWS CLI's.
    assume_role: flags.roleArn
      ? [{ role_arn: flags.roleArn, session_name: 'EKSGetTokenAuth', duration: '1h' }]
      : [],
    custom_ca_bundle: flags.caBundle,
    insecure: !flags.verifySsl,
  };
}

function queryPath({ query, output, raw }: Flags): string[] | undefined {
  if (raw || (query === undefined && output === 'json')) return undefined;
  const path = query?.replace(/["\s]/g, '') ?? '';
  const choices = output === 'json' ? [...FIELDS, 'status'] : FIELDS;
  if (choices.includes(path)) return path.split('.');
  throw new TfauthError(`with --output ${output}, --query must be one of ${choices.join(', ')}`);
}
