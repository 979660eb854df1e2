/** What a job's variables say of the pipeline that it runs in. */

import { type Environment, firstSet } from '../base/environment.ts';

export type Pipeline = 'github' | 'devOps';

/** The address at which a job asks for OIDC assertions. */
export interface Issuer {
  readonly pipeline: Pipeline;
  readonly url: string;
  /** The argument or variable that gave the URL. */
  readonly source: string;
  readonly requestToken: string;
  /** Without one, Azure DevOps issues an assertion for the pipeline itself. */
  readonly serviceConnectionId?: string | undefined;
}

export const AWS_FILE_VARIABLE = 'AWS_WEB_IDENTITY_TOKEN_FILE';
export const AZURE_FILE_VARIABLE = 'AZURE_FEDERATED_TOKEN_FILE';
/** Each names or holds Google credentials, for the provider, the gcs backend or gcloud. */
export const GOOGLE_VARIABLES = [
  'GOOGLE_APPLICATION_CREDENTIALS',
  'GOOGLE_CREDENTIALS',
  'GOOGLE_CLOUD_KEYFILE_JSON',
  'GCLOUD_KEYFILE_JSON',
  'GOOGLE_BACKEND_CREDENTIALS',
  'CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE',
];
const FILE_VARIABLES = [AWS_FILE_VARIABLE, AZURE_FILE_VARIABLE, ...GOOGLE_VARIABLES];
/** Every variable that may hold an assertion, or lead to one. */
export const ASSERTION_VARIABLES = [
  ...FILE_VARIABLES,
  'TF_AWS_WEB_IDENTITY_TOKEN',
  'ARM_OIDC_TOKEN',
  'ARM_OIDC_TOKEN_FILE_PATH',
];

/** tfauth sets this to the role of `--aws-role`, so any keys beside it were set further down. */
export const ROLE_VARIABLE = 'TFAUTH_LOGIN_ROLE';
/** tfauth sets this to the pipeline's own file, when it points AZURE_FEDERATED_TOKEN_FILE at a private copy. */
export const AZURE_ORIGINAL_VARIABLE = 'TFAUTH_AZURE_TOKEN_FILE';

const SERVICE_CONNECTION_VARIABLES = [
  'ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID',
  'ARM_OIDC_AZURE_SERVICE_CONNECTION_ID',
  'AZURESUBSCRIPTION_SERVICE_CONNECTION_ID',
];

export function pipelineOf(env: Environment): Pipeline | undefined {
  if (firstSet(env, 'GITHUB_ACTIONS', 'ACTIONS_ID_TOKEN_REQUEST_URL')) return 'github';
  return firstSet(env, 'TF_BUILD', 'SYSTEM_OIDCREQUESTURI') ? 'devOps' : undefined;
}

/** Whether there may be an assertion's file to keep fresh, and an issuer to do it with. */
export function mayRenewFiles(env: Environment): boolean {
  return Boolean(
    firstSet(env, 'ACTIONS_ID_TOKEN_REQUEST_URL', 'SYSTEM_OIDCREQUESTURI') &&
      firstSet(env, ...FILE_VARIABLES),
  );
}

export function serviceConnectionsOf(env: Environment): string[] {
  return [...new Set(SERVICE_CONNECTION_VARIABLES.flatMap((name) => env[name]?.trim() || []))];
}

export function githubIssuer(env: Environment): Issuer | undefined {
  return issuerAt('github', 'ACTIONS_ID_TOKEN_REQUEST_URL', env.ACTIONS_ID_TOKEN_REQUEST_TOKEN, env);
}

/** The issuers that may give another assertion with this subject, in the order in which to ask them. */
export function issuersFor(subject: string, env: Environment): Issuer[] {
  const github = githubIssuer(env);
  // azurerm's own variable may hold the job's token, unless it belongs to another URL.
  const isSameUrl = !env.ARM_OIDC_REQUEST_URL || env.ARM_OIDC_REQUEST_URL === env.SYSTEM_OIDCREQUESTURI;
  const token = env.SYSTEM_ACCESSTOKEN || (isSameUrl ? env.ARM_OIDC_REQUEST_TOKEN : undefined);
  const devOps = issuerAt('devOps', 'SYSTEM_OIDCREQUESTURI', token, env);
  const connections = subject.startsWith('p://') ? [undefined] : serviceConnectionsOf(env);
  return [
    ...(github ? [github] : []),
    ...(devOps ? connections.map((serviceConnectionId) => ({ ...devOps, serviceConnectionId })) : []),
  ];
}

function issuerAt(pipeline: Pipeline, source: string, token: string | undefined, env: Environment) {
  const [url, requestToken] = [env[source]?.trim(), token?.trim()];
  return url && requestToken ? { pipeline, url, source, requestToken } : undefined;
}
