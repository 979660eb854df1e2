import * as z from 'zod/mini';
import { TfauthError } from '../../../base/errors.ts';
import { parseJson } from '../../../base/json.ts';

const required = z.string().check(z.minLength(1));
const optional = z.optional(z.string());
const common = { universe_domain: optional };

const credentialSource = z.object({
  file: optional,
  url: optional,
  headers: z.nullish(z.record(z.string(), z.string())),
  format: z.optional(z.object({ type: optional, subject_token_field_name: optional })),
  executable: z.optional(
    z.object({ command: required, timeout_millis: z.optional(z.number()), output_file: optional }),
  ),
  environment_id: optional,
  region_url: optional,
  regional_cred_verification_url: optional,
  imdsv2_session_token_url: optional,
});

const serviceAccount = z.object({
  ...common,
  type: z.literal('service_account'),
  client_email: required,
  private_key: required,
  private_key_id: optional,
  token_uri: optional,
  audience: optional,
});

const user = z.object({
  ...common,
  type: z.literal('authorized_user'),
  client_id: required,
  client_secret: required,
  refresh_token: required,
  token_uri: optional,
});

const externalAccount = z.object({
  ...common,
  type: z.literal('external_account'),
  audience: required,
  subject_token_type: required,
  token_url: optional,
  service_account_impersonation_url: optional,
  service_account_impersonation: z.optional(z.object({ token_lifetime_seconds: z.optional(z.number()) })),
  client_id: optional,
  client_secret: optional,
  workforce_pool_user_project: optional,
  credential_source: credentialSource,
});

const workforceUser = z.object({
  ...common,
  type: z.literal('external_account_authorized_user'),
  client_id: required,
  client_secret: required,
  refresh_token: required,
  token_url: required,
});

const direct = [serviceAccount, user, externalAccount, workforceUser] as const;

const impersonated = z.object({
  ...common,
  type: z.literal('impersonated_service_account'),
  service_account_impersonation_url: required,
  delegates: z.nullish(z.array(z.string())),
  source_credentials: z.discriminatedUnion('type', direct),
});

const credentialsFile = z.discriminatedUnion('type', [...direct, impersonated]);

export type CredentialsFile = z.infer<typeof credentialsFile>;
export type ServiceAccountKey = z.infer<typeof serviceAccount>;
export type ExternalAccount = z.infer<typeof externalAccount>;
export type SubjectSource = z.infer<typeof credentialSource>;

/** Parses a credentials file. An error names the field and never quotes its value. */
export function parseCredentials(text: string, origin: string): CredentialsFile {
  const result = credentialsFile.safeParse(parseJson(text));
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join('.');
  const fault = field ? `has no usable "${field}"` : 'is not a JSON object';
  throw new TfauthError(
    `${origin} ${fault}; give a service account key or another credentials file as Google issued it`,
  );
}
