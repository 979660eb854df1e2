import * as z from 'zod/mini';
import { firstSet } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { parseGoBoolean } from '../../base/text.ts';
import type { Identity } from '../cloud.ts';
import type { Impersonation } from './credentials/impersonation.ts';
import { fullScope } from './scopes.ts';

export const DEFAULT_UNIVERSE = 'googleapis.com';
export const CLOUD_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
export const TOKEN_VARIABLE = 'GOOGLE_OAUTH_ACCESS_TOKEN';
export const EMAIL_SCOPE = 'https://www.googleapis.com/auth/userinfo.email';
export const CREDENTIALS_VARIABLES = [
  'GOOGLE_CREDENTIALS',
  'GOOGLE_CLOUD_KEYFILE_JSON',
  'GCLOUD_KEYFILE_JSON',
];
const PROJECT_VARIABLES = [
  'GOOGLE_PROJECT',
  'GOOGLE_CLOUD_PROJECT',
  'GCLOUD_PROJECT',
  'CLOUDSDK_CORE_PROJECT',
];

const text = z.nullish(z.string());
const texts = z.nullish(z.array(z.string()));
const externalCredentials = z.object({
  audience: z.string(),
  service_account_email: z.string(),
  identity_token: z.string(),
});
const providerArguments = z.object({
  credentials: text,
  access_token: text,
  external_credentials: z.nullish(z.array(externalCredentials)),
  impersonate_service_account: text,
  impersonate_service_account_delegates: texts,
  scopes: texts,
  universe_domain: text,
  project: z.nullish(z.union([z.string(), z.number()])),
  billing_project: z.nullish(z.union([z.string(), z.number()])),
  user_project_override: z.nullish(z.union([z.boolean(), z.string()])),
  container_custom_endpoint: text,
  iam_credentials_custom_endpoint: text,
  /** This is not the provider's. It asks to log in as gcloud does, with these flags of gcloud's. */
  as_gcloud: z.optional(z.object({ account: text, impersonate_service_account: text, project: text })),
  token_source: z.optional(
    z.object({ target_service_account: z.string(), scopes: z.array(z.string()), delegates: texts }),
  ),
});

export type ExternalCredentials = z.infer<typeof externalCredentials>;

/** `origin` names the argument or variable, for messages. A `value` is a path or the contents. */
export type CredentialsChoice =
  | { readonly kind: 'external'; readonly block: ExternalCredentials }
  | { readonly kind: 'token' | 'credentials'; readonly origin: string; readonly value: string }
  | { readonly kind: 'defaults' };

export interface GoogleConfig {
  readonly credentials: CredentialsChoice;
  readonly gcloud: z.infer<typeof providerArguments>['as_gcloud'];
  readonly impersonate: { readonly account: string; readonly delegates: readonly string[] } | undefined;
  /** The impersonation that google_service_account_access_token adds to the provider's token. */
  readonly tokenSource: Impersonation | undefined;
  readonly scopes: readonly string[];
  readonly universe: string;
  readonly project: string | undefined;
  readonly billingProject: string | undefined;
  readonly containerEndpoint: string;
}

/** Reads the arguments and the environment as the google provider does. */
export function readGoogleConfig(identity: Identity): GoogleConfig {
  const { env } = identity;
  const given = parseArguments(identity);
  const credentials = chooseCredentials(given, identity);
  const account = given.impersonate_service_account || firstSet(env, 'GOOGLE_IMPERSONATE_SERVICE_ACCOUNT');
  const delegates = given.impersonate_service_account_delegates ?? [];
  const universe = given.universe_domain || DEFAULT_UNIVERSE;
  const billed = parseGoBoolean(String(given.user_project_override ?? env.USER_PROJECT_OVERRIDE));
  const billingProject = given.billing_project?.toString() || firstSet(env, 'GOOGLE_BILLING_PROJECT');
  const iamEndpoint =
    given.iam_credentials_custom_endpoint ||
    firstSet(env, 'GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT') ||
    `https://iamcredentials.${universe}/v1/`;
  const source = given.token_source;
  return {
    credentials,
    gcloud: given.as_gcloud,
    tokenSource: source && {
      url: `${iamEndpoint.replace(/(\/v\w+)?\/?$/, '')}/v1/projects/-/serviceAccounts/${source.target_service_account}:generateAccessToken`,
      delegates: source.delegates ?? [],
      scopes: source.scopes.map(fullScope),
    },
    impersonate: account && credentials.kind !== 'external' ? { account, delegates } : undefined,
    scopes: given.scopes?.length ? given.scopes : [CLOUD_SCOPE, EMAIL_SCOPE],
    universe,
    project: given.project?.toString() || firstSet(env, ...PROJECT_VARIABLES),
    billingProject: billed ? billingProject : undefined,
    containerEndpoint:
      given.container_custom_endpoint ||
      firstSet(env, 'GOOGLE_CONTAINER_CUSTOM_ENDPOINT') ||
      `https://container.${universe}/v1/`,
  };
}

function parseArguments(identity: Identity): z.infer<typeof providerArguments> {
  const present = Object.entries(identity.arguments).filter(([, value]) => value !== '');
  const result = providerArguments.safeParse(Object.fromEntries(present));
  if (result.success) return result.data;
  const name = result.error.issues[0]?.path.join('.');
  throw new TfauthError(`the google provider's ${name} is missing or has the wrong type; check its block`);
}

function chooseCredentials(given: z.infer<typeof providerArguments>, { env }: Identity): CredentialsChoice {
  const block = given.external_credentials?.[0];
  if (block) return { kind: 'external', block };
  const candidates: (readonly ['token' | 'credentials', string, string | null | undefined])[] = [
    ['token', "the google provider's access_token", given.access_token],
    ['credentials', "the google provider's credentials", given.credentials],
    ['token', TOKEN_VARIABLE, env[TOKEN_VARIABLE]],
    ...CREDENTIALS_VARIABLES.map((name) => ['credentials', name, env[name]] as const),
  ];
  for (const [kind, origin, value] of candidates) if (value) return { kind, origin, value };
  return { kind: 'defaults' };
}
