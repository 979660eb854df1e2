import type { Environment } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import type { Issuer } from '../pipeline.ts';
import type { ArgumentName } from './arguments.ts';
import { type AzureConfig, displayName } from './config.ts';

export type Auth = ApplicationAuth | ManagedIdentityAuth | CliAuth;

export type ApplicationAuth = { readonly tenantId: string; readonly clientId: string } & (
  | { readonly method: 'certificate'; readonly archive: Buffer; readonly password: string }
  | { readonly method: 'secret'; readonly secret: string }
  | { readonly method: 'assertion'; readonly assertion: string; readonly fixed: boolean }
  | { readonly method: 'pipeline'; readonly issuer: Issuer }
);

export interface ManagedIdentityAuth {
  readonly method: 'managed identity';
  readonly clientId: string;
  readonly endpoint: string;
  readonly apiVersion: string;
}

export interface CliAuth {
  readonly method: 'cli';
  readonly tenantId: string;
  readonly subscriptionId: string;
}

export const INSTANCE_METADATA = 'http://169.254.169.254/metadata/identity/oauth2/token';

/** Chooses the method that the azurerm provider would use: the first that is fully configured. */
export function chooseAuth(config: AzureConfig, env: Environment): Auth {
  const given = gather(config, env);
  const { tenantId, clientId } = given;
  const application = tenantId && clientId ? applicationAuth(config, given) : undefined;
  if (application) return application;
  if (config.flag('use_msi')) {
    const endpoint = config.text('msi_endpoint') || INSTANCE_METADATA;
    const apiVersion = config.text('msi_api_version') || '2018-02-01';
    return { method: 'managed identity', clientId, endpoint, apiVersion };
  }
  if (config.flag('use_cli', true)) {
    return { method: 'cli', tenantId, subscriptionId: config.text('subscription_id') };
  }
  throw new TfauthError(
    `no Azure login is configured and use_cli is off; set ${displayName('tenant_id')} and ` +
      `${displayName('client_id')} with a certificate, a secret or use_oidc, or set use_msi`,
  );
}

function applicationAuth(config: AzureConfig, given: Given): ApplicationAuth | undefined {
  const { tenantId, clientId, secret, assertion } = given;
  const ids = { tenantId, clientId };
  const archive = certificateArchive(config);
  if (archive) {
    return { ...ids, method: 'certificate', archive, password: config.text('client_certificate_password') };
  }
  if (secret) return { ...ids, method: 'secret', secret };
  if (!config.flag('use_oidc') && !config.flag('use_aks_workload_identity')) return undefined;
  // Whoever wrote a token file may write it again, so only an inline assertion is known to end.
  if (assertion) return { ...ids, method: 'assertion', assertion, fixed: !!config.text('oidc_token').trim() };

  const url = config.text('oidc_request_url').trim();
  const requestToken = config.text('oidc_request_token').trim();
  const serviceConnectionId = config.text('ado_pipeline_service_connection_id').trim();
  if (!url || !requestToken) return undefined;
  const pipeline = serviceConnectionId ? 'devOps' : 'github';
  const source = displayName('oidc_request_url');
  return { ...ids, method: 'pipeline', issuer: { pipeline, url, source, requestToken, serviceConnectionId } };
}

function certificateArchive(config: AzureConfig): Buffer | undefined {
  const inline = config.text('client_certificate');
  if (inline) return Buffer.from(inline, 'base64');
  const path = config.text('client_certificate_path');
  return path.trim() ? config.file(path, displayName('client_certificate_path')) : undefined;
}

type Given = Readonly<Record<'tenantId' | 'clientId' | 'secret' | 'assertion', string>>;
type Candidate = readonly [source: string, value: string | undefined];

/** Collects the values that can be given in several ways. As in the provider, the ways must agree. */
function gather(config: AzureConfig, env: Environment): Given {
  const workload = config.flag('use_aks_workload_identity') ? env : {};
  const inline = (name: ArgumentName): Candidate => [
    displayName(name),
    config.text(name).trim() || undefined,
  ];
  const variable = (name: string): Candidate => [name, workload[name] || undefined];
  const fileAt = ([source, path]: Candidate): Candidate => [
    `the file that ${source} names`,
    path && config.file(path, source).toString().trim(),
  ];
  return {
    tenantId: agreed(inline('tenant_id'), variable('AZURE_TENANT_ID')),
    clientId: agreed(inline('client_id'), fileAt(inline('client_id_file_path')), variable('AZURE_CLIENT_ID')),
    secret: agreed(inline('client_secret'), fileAt(inline('client_secret_file_path'))),
    assertion: agreed(
      inline('oidc_token'),
      fileAt(inline('oidc_token_file_path')),
      fileAt(variable('AZURE_FEDERATED_TOKEN_FILE')),
    ),
  };
}

function agreed(...candidates: readonly Candidate[]): string {
  let [source, value] = ['', ''];
  for (const [other, given] of candidates) {
    if (given === undefined) continue;
    if (value && value !== given)
      throw new TfauthError(`${source} differs from ${other}; remove one, or make them agree`);
    [source, value] = [other, given];
  }
  return value;
}
