import type { Environment } from '../base/environment.ts';
import { shellCommand, shellWord } from '../base/shell.ts';
import type { Login, LoginKind, Remedy } from './login.ts';
import {
  AWS_FILE_VARIABLE,
  githubIssuer,
  type Pipeline,
  pipelineOf,
  ROLE_VARIABLE,
  serviceConnectionsOf,
} from './pipeline.ts';
import { isPrivate } from './private-file.ts';

export interface Circumstances {
  /** The environment of the run. It is absent for a log, which may come from anywhere. */
  readonly env?: Environment | undefined;
  /** The AWS profile that holds the login. */
  readonly profile?: string | undefined;
  /** The provider's argument that holds the assertion as text. */
  readonly argument?: string | undefined;
}

export function loginOf(kind: LoginKind, label: string, circumstances: Circumstances): Login {
  return { kind, label, remedy: remedyFor(kind, circumstances) };
}

/** What to do about a login that has ended, or is about to. */
export function remedyFor(
  kind: LoginKind,
  { env, profile, argument }: Circumstances = {},
): readonly Remedy[] {
  const aws = (...words: string[]) => [
    shellCommand(['aws', ...words, ...(profile ? ['--profile', profile] : [])]),
  ];
  const asText = argument
    ? [{ text: `The ${argument} cannot be renewed, so give the assertion in a file.` }]
    : [];
  switch (kind) {
    case 'aws-session-keys':
      return awsSessionKeys(env);
    case 'aws-permanent-keys':
      return [{ text: 'The access key was deleted or deactivated. Create a new one in IAM, and use that.' }];
    case 'aws-web-identity':
      if (!argument && isPrivate(env?.[AWS_FILE_VARIABLE])) return [RENEWAL_FAILED];
      return [...asText, ...fixedAssertion(AWS_FILE_VARIABLE, env)];
    case 'aws-sso':
      return [{ text: 'Run:', commands: aws('sso', 'login') }];
    case 'aws-login':
      return [{ text: 'Run:', commands: aws('login') }];
    case 'aws-process':
      return [{ text: 'Log in again to the program that the profile names in credential_process.' }];
    case 'aws-machine':
      return [
        { text: 'Check that the instance, task or pod still has its role, and that its clock is right.' },
      ];
    case 'azure-secret':
      return [
        {
          text: 'Create a new client secret for the application, and put it in ARM_CLIENT_SECRET or client_secret.',
        },
      ];
    case 'azure-certificate':
      return [
        { text: 'Upload a current certificate to the application, and give that one to the provider.' },
      ];
    case 'azure-assertion':
      return azureAssertion(env);
    case 'azure-cli':
      return [{ text: 'Run:', commands: ['az login'] }];
    case 'azure-cli-assertion':
      return [
        {
          text: 'az cannot renew the assertion that it logged in with. Set ARM_TENANT_ID and ARM_CLIENT_ID.',
        },
        ...azureAssertion(env),
      ];
    case 'google-key':
      return [
        {
          text: "Check that the key and its service account are still enabled, and that this machine's clock is right. Otherwise create a new key, and use that.",
        },
      ];
    case 'google-user':
      return [{ text: 'Run:', commands: ['gcloud auth application-default login'] }];
    case 'google-federation':
      return [...asText, ...fixedAssertion("an external account's credential_source.file", env)];
    case 'google-token':
      return [
        {
          text: 'A fixed access token cannot be renewed. In its place, give the provider credentials, application defaults or workload identity federation, with impersonate_service_account to act as another account.',
        },
      ];
  }
}

/** The steps for the pipeline that the run is in. A log gets those of every pipeline. */
function byPipeline(
  env: Environment | undefined,
  steps: Partial<Record<Pipeline, Remedy[]>>,
  elsewhere: Remedy,
): Remedy[] {
  if (!env) return [...Object.values(steps).flat(), elsewhere];
  const pipeline = pipelineOf(env);
  return (pipeline && steps[pipeline]) ?? [elsewhere];
}

const RENEWAL_FAILED = {
  text: 'tfauth could not get a new assertion from the job in time, and an earlier line says why. If the pipeline was only down, run the job again.',
};
const PASS_ACCESS_TOKEN = 'env:\n  SYSTEM_ACCESSTOKEN: $(System.AccessToken)';
const ASSUME_ROLE = 'an assume_role block in the provider and the backend, which they renew';

function inGithubJob(env: Environment | undefined): string {
  return env && githubIssuer(env)
    ? 'In a GitHub job'
    : 'In a GitHub job with "id-token: write" under permissions';
}

function awsSessionKeys(env: Environment | undefined): Remedy[] {
  // The run has a role already, so these keys were set further down, where the option does not reach.
  if (env?.[ROLE_VARIABLE]) {
    const text = `tfauth never replaces keys that Terragrunt or a provisioner sets. In their place, use ${ASSUME_ROLE}.`;
    const wasLoggedIn = isPrivate(env[AWS_FILE_VARIABLE]);
    return [
      { text },
      ...(wasLoggedIn
        ? []
        : [{ text: "If they are the job's own, start the outermost command through tfauth." }]),
    ];
  }
  const github = {
    text: `${inGithubJob(env)}, let tfauth renew the login with --aws-role ROLE_ARN or TFAUTH_AWS_ROLE.`,
  };
  return byPipeline(
    env,
    { github: [github] },
    {
      text: 'Session keys cannot be renewed. Get new ones that outlast the run, or use a profile with SSO, a role or a credential_process, which is renewed.',
    },
  );
}

function fixedAssertion(place: string, env: Environment | undefined): Remedy[] {
  const renewal = `tfauth renews an assertion of the job's own in ${place}`;
  return byPipeline(
    env,
    {
      github: [{ text: `${inGithubJob(env)}, ${renewal}.` }],
      devOps: [
        {
          text: `In Azure DevOps, ${renewal}, if the step is an AzureCLI task or sets ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID, and has:`,
          snippet: PASS_ACCESS_TOKEN,
        },
      ],
    },
    { text: `Get a new assertion that outlasts the run, or keep one fresh in ${place}.` },
  );
}

function azureAssertion(env: Environment | undefined): Remedy[] {
  const unset = 'unset ARM_OIDC_TOKEN ARM_OIDC_TOKEN_FILE_PATH ARM_USE_AKS_WORKLOAD_IDENTITY';
  const selfRenewing =
    'let azurerm fetch its own assertions: remove any oidc_token and use_aks_workload_identity from its blocks, and before Terraform run';
  // azurerm reads the AZURE_ variables only under use_aks_workload_identity.
  const ids = ['CLIENT_ID', 'TENANT_ID'].filter((name) => env?.[`AZURE_${name}`] && !env[`ARM_${name}`]);
  const useOidc = ['export ARM_USE_OIDC=true', ...ids.map((name) => `ARM_${name}="$AZURE_${name}"`)].join(
    ' ',
  );
  const [known] = env ? serviceConnectionsOf(env) : [];
  // The AzureCLI task sets this variable, which azurerm does not read.
  const id = known ? shellWord(known) : '"$AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"';
  return byPipeline(
    env,
    {
      github: [
        {
          text: `${inGithubJob(env)}, ${selfRenewing}:`,
          commands: [unset, useOidc],
        },
      ],
      devOps: [
        {
          text: `In Azure DevOps, ${selfRenewing}${known ? '' : ', in an AzureCLI task'}:`,
          commands: [unset, `${useOidc} ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID=${id}`],
        },
        ...(env?.SYSTEM_ACCESSTOKEN ? [] : [{ text: 'The step also needs:', snippet: PASS_ACCESS_TOKEN }]),
      ],
    },
    {
      text: 'Get a new assertion that outlasts the run, or log in with a certificate or a managed identity.',
    },
  );
}
