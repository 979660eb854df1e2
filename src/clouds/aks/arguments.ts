import type { ArgumentSchema } from '../cloud.ts';

/** The arguments of the azurerm provider that decide who logs in, and where. */
export const IDENTITY_ARGUMENTS = {
  subscription_id: 'plain',
  tenant_id: 'plain',
  client_id: 'plain',
  client_id_file_path: 'plain',
  environment: 'plain',
  metadata_host: 'plain',
  client_certificate: 'secret',
  client_certificate_path: 'plain',
  client_certificate_password: 'secret',
  client_secret: 'secret',
  client_secret_file_path: 'plain',
  use_oidc: 'plain',
  oidc_token: 'secret',
  oidc_token_file_path: 'plain',
  oidc_request_url: 'plain',
  oidc_request_token: 'secret',
  ado_pipeline_service_connection_id: 'plain',
  use_aks_workload_identity: 'plain',
  use_msi: 'plain',
  msi_endpoint: 'plain',
  msi_api_version: 'plain',
  use_cli: 'plain',
} as const satisfies ArgumentSchema;

export type ArgumentName = keyof typeof IDENTITY_ARGUMENTS;
