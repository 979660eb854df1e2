import type { Environment } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import type { ArgumentName } from './arguments.ts';
import { type Settings, spelled } from './config.ts';

export type Login = ApplicationLogin | ManagedIdentityLogin | CliLogin;

export type ApplicationLogin = { readonly tenantId: string; readonly clientId: string } & (
  | { readonly method: 'certificate'; readonly archive: Buffer; readonly password: string }
  | { readonly method: 'secret'; readonly secret: string }
  | { readonly method: 'assertion'; readonly assertion: string; readonly fixed: boolean }
  | PipelineLogin
);

export interface PipelineLogin {
  readonly method: 'pipeline';
  readonly requestUrl: string;
  readonly requestToken: string;
  /** Set on Azure DevOps, empty on GitHub Actions. */
  readonly serviceConnectionId: string;
}

export interface ManagedIdentityLogin {
  readonly method: 'managed identity';
  readonly clientId: string;
  readonly endpoint: string;
  readonly apiVersion: string;
}

export interface CliLogin {
  readonly method: 'cli';
  readonly tenantId: string;
  readonly subscriptionId: string;
}

const INSTANCE_METADATA = 'http://169.254.169.254/metadata/identity/oauth2/token';

/** The one method that the azurerm provider would use: the first that is fully configured. */
export function chooseLogin(settings: Settings, env: Environment): Login {
  const given = gather(settings, env);
  const { tenantId, clientId } = given;
  const application = tenantId && clientId ? applicationLogin(settings, given) : undefined;
  if (application) return application;
  if (settings.flag('use_msi')) {
    const endpoint = settings.text('msi_endpoint') || INSTANCE_METADATA;
    const apiVersion = settings.text('msi_api_version') || '2018-02-01';
    return { method: 'managed identity', clientId, endpoint, apiVersion };
  }
  if (settings.flag('use_cli', true)) {
    return { method: 'cli', tenantId, subscriptionId: settings.text('subscription_id') };
  }
  throw new TfauthError(
    `no Azure login is configured and use_cli is off; set ${spelled('tenant_id')} and ` +
      `${spelled('client_id')} with a certificate, a secret or use_oidc, or set use_msi`,
  );
}

function applicationLogin(settings: Settings, given: Given): ApplicationLogin | undefined {
  const { tenantId, clientId, secret, assertion } = given;
  const ids = { tenantId, clientId };
  const archive = certificateArchive(settings);
  if (archive) {
    return { ...ids, method: 'certificate', archive, password: settings.text('client_certificate_password') };
  }
  if (secret) return { ...ids, method: 'secret', secret };
  if (!settings.flag('use_oidc') && !settings.flag('use_aks_workload_identity')) return undefined;
  // Whoever wrote a token file may write it again, so only an inline assertion is known to end.
  if (assertion)
    return { ...ids, method: 'assertion', assertion, fixed: !!settings.text('oidc_token').trim() };

  const requestUrl = settings.text('oidc_request_url').trim();
  const requestToken = settings.text('oidc_request_token').trim();
  const serviceConnectionId = settings.text('ado_pipeline_service_connection_id').trim();
  if (!requestUrl || !requestToken) return undefined;
  return { ...ids, method: 'pipeline', requestUrl, requestToken, serviceConnectionId };
}

function certificateArchive(settings: Settings): Buffer | undefined {
  const inline = settings.text('client_certificate');
  if (inline) return Buffer.from(inline, 'base64');
  const path = settings.text('client_certificate_path');
  return path.trim() ? settings.file(path, spelled('client_certificate_path')) : undefined;
}

type Given = Readonly<Record<'tenantId' | 'clientId' | 'secret' | 'assertion', string>>;
type Offer = readonly [source: string, value: string | undefined];

/** The values that can be given in several ways, all of which must agree. */
function gather(settings: Settings, env: Environment): Given {
  const workload = settings.flag('use_aks_workload_identity') ? env : {};
  const inline = (name: ArgumentName): Offer => [spelled(name), settings.text(name).trim() || undefined];
  const variable = (name: string): Offer => [name, workload[name] || undefined];
  const fileAt = ([source, path]: Offer): Offer => [
    `the file that ${source} names`,
    path && settings.file(path, source).toString().trim(),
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

function agreed(...offers: readonly Offer[]): string {
  const [, value = ''] = offers
    .filter(([, offered]) => offered !== undefined)
    .reduce<Offer>(
      (earlier, later) => {
        if (!earlier[1] || earlier[1] === later[1]) return later;
        throw new TfauthError(`${earlier[0]} differs from ${later[0]}; remove one, or make them agree`);
      },
      ['', undefined],
    );
  return value;
}
