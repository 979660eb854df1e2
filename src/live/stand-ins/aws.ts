import { firstSet } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { eks } from '../../clouds/eks/index.ts';
import { readFlags, without } from './flags.ts';
import type { ReadLogin } from './login.ts';
import { PROGRAMS } from './programs.ts';

/** Global flags of the AWS CLI that have no bearing on a token. It does not apply `--endpoint-url` to STS either. */
export const IGNORED_CLI_FLAGS = {
  values: [
    'endpoint-url',
    'color',
    'cli-read-timeout',
    'cli-connect-timeout',
    'cli-binary-format',
    'cli-error-format',
  ],
  switches: ['debug', 'no-paginate', 'no-cli-pager', 'no-cli-auto-prompt'],
} as const;

interface CliOptions {
  readonly region?: string | undefined;
  readonly profile?: string | undefined;
  readonly roleArn?: string | undefined;
  readonly caBundle?: string | undefined;
  readonly verifySsl: boolean;
}

/** The aws provider's arguments that log in as `aws eks get-token` does. */
export function cliArguments({ region, profile, roleArn, caBundle, verifySsl }: CliOptions) {
  return {
    as_aws_cli: true,
    region,
    profile,
    // Clusters can map this session name to a Kubernetes user, so it is the AWS CLI's.
    assume_role: roleArn ? [{ role_arn: roleArn, session_name: 'EKSGetTokenAuth', duration: '1h' }] : [],
    custom_ca_bundle: caBundle,
    insecure: !verifySsl,
  };
}

export const awsLogin: ReadLogin = (args, env) => {
  const flags = readFlags(args, PROGRAMS.aws, {
    values: [
      'cluster-name',
      'cluster-id',
      'role-arn',
      'region',
      'profile',
      'ca-bundle',
      'output',
      ...IGNORED_CLI_FLAGS.values,
    ],
    switches: ['no-verify-ssl', ...IGNORED_CLI_FLAGS.switches],
    // `aws eks update-kubeconfig` itself writes `--role`.
    takesPrefixes: true,
  });
  const [name, ...others] = [flags['cluster-name'], flags['cluster-id']].filter(Boolean);
  if (!name || others.length > 0) throw new TfauthError('it needs either --cluster-name or --cluster-id');
  if ((flags.output ?? 'json') !== 'json') throw new TfauthError('an exec plugin needs --output json');
  // The AWS CLI fails on these, and an unset variable must not fall through to another identity.
  if (flags['role-arn'] === '') throw new TfauthError('--role-arn is empty');
  if (!flags.profile && (env.AWS_PROFILE ?? env.AWS_DEFAULT_PROFILE) === '')
    throw new TfauthError('AWS_PROFILE or AWS_DEFAULT_PROFILE is set but empty');
  const { region, profile, 'role-arn': roleArn, 'ca-bundle': caBundle } = flags;
  return {
    cloud: eks,
    cluster: { name },
    arguments: cliArguments({ region, profile, roleArn, caBundle, verifySsl: !flags['no-verify-ssl'] }),
    env: {
      ...without(env, /^(TF_AWS_|AWS_(STS_ENDPOINT|METADATA_URL|ACCESS_KEY|SECRET_KEY)$)/),
      AWS_SESSION_TOKEN: firstSet(env, 'AWS_SECURITY_TOKEN', 'AWS_SESSION_TOKEN'),
    },
  };
};

/** It is built on the same SDK as the aws provider, and so has the same order of logins. */
export const authenticatorLogin: ReadLogin = (args, env) => {
  const flags = readFlags(args, PROGRAMS['aws-iam-authenticator'], {
    values: ['cluster-id', 'role', 'region', 'external-id', 'session-name', 'log-format', 'log-verbosity'],
    switches: ['cache'],
    short: {
      i: 'cluster-id',
      r: 'role',
      e: 'external-id',
      s: 'session-name',
      l: 'log-format',
      v: 'log-verbosity',
    },
  });
  const name = flags['cluster-id'] ?? env.KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID;
  if (!name) throw new TfauthError('it needs --cluster-id');
  const role = {
    role_arn: flags.role ?? env.DEFAULT_ROLE,
    session_name: flags['session-name'],
    external_id: flags['external-id'],
  };
  return {
    cloud: eks,
    cluster: { name },
    arguments: { region: flags.region, assume_role: role.role_arn ? [role] : [] },
    env: without(env, /^(TF_AWS_|AWS_(STS_ENDPOINT|METADATA_URL)$)/),
  };
};
