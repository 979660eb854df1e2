import { IdentityPoolClient } from 'google-auth-library';
import { endOf, exchangeAssertion, hasEnded } from '../../assertion.ts';
import type { AccessToken } from '../../cloud.ts';
import { loginOf } from '../../remedies.ts';
import { CLOUD_SCOPE, DEFAULT_UNIVERSE, type ExternalCredentials, type GoogleConfig } from '../config.ts';
import { type Context, type ResponseError, step } from '../http.ts';
import { issuedToken, Transporter } from '../transporter.ts';
import { impersonate, impersonationUrl } from './impersonation.ts';
import type { ExternalAccount } from './schema.ts';
import { subjectToken } from './subject-token.ts';

export const IDENTITY_TOKEN = 'identity_token of external_credentials';

type Pool = Omit<ExternalAccount, 'credential_source'>;

/** Logs in by the workload identity federation of a credentials file, with a new subject token each time. */
export async function federate(
  account: ExternalAccount,
  scopes: readonly string[],
  context: Context,
): Promise<AccessToken> {
  return exchange(account, { subject: await subjectToken(account, context), scopes }, context);
}

/** Logs in by the provider's `external_credentials` block, whose identity token cannot be renewed. */
export async function federateOnce(
  block: ExternalCredentials,
  { scopes, universe }: GoogleConfig,
  context: Context,
): Promise<AccessToken> {
  const pool: Pool = {
    type: 'external_account',
    audience: block.audience,
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    service_account_impersonation_url: impersonationUrl(block.service_account_email, universe),
    universe_domain: universe,
  };
  const access = await exchange(
    pool,
    { subject: block.identity_token, scopes, argument: IDENTITY_TOKEN },
    context,
  );
  const subjectEnd = endOf(block.identity_token);
  return { ...access, loginEndsAt: subjectEnd && Math.max(subjectEnd, access.expiresAt) };
}

interface Exchange {
  readonly subject: string;
  readonly scopes: readonly string[];
  /** The provider's argument that holds the subject token, if one does. */
  readonly argument?: string;
}

function exchange(pool: Pool, given: Exchange, context: Context): Promise<AccessToken> {
  return exchangeAssertion(given.subject, [pool, given.scopes], () => exchangeAtSts(pool, given, context));
}

async function exchangeAtSts(
  pool: Pool,
  { subject, scopes, argument }: Exchange,
  context: Context,
): Promise<AccessToken> {
  const url = pool.service_account_impersonation_url;
  const client = new RoutedPoolClient({
    audience: pool.audience,
    subject_token_type: pool.subject_token_type,
    token_url: pool.token_url || `https://sts.${pool.universe_domain || DEFAULT_UNIVERSE}/v1/token`,
    client_id: pool.client_id,
    client_secret: pool.client_secret,
    workforce_pool_user_project: pool.workforce_pool_user_project,
    scopes: url ? [CLOUD_SCOPE] : [...scopes],
    subject_token_supplier: { getSubjectToken: async () => subject },
    transporter: new Transporter(context),
  });
  // STS gives the same code to a subject token that it does not trust.
  const ended = ({ errorCode }: ResponseError) =>
    errorCode === 'invalid_grant' && hasEnded(subject)
      ? loginOf('google-federation', 'the assertion for Google', { env: context.env, argument })
      : undefined;
  const remedy = "check the pool's provider and attribute condition, and that the subject token is current";
  await step(`log in to ${pool.audience}`, remedy, () => client.getAccessToken(), ended);
  const federated = issuedToken(client.credentials);
  if (!url) return federated;
  const lifetimeSeconds = pool.service_account_impersonation?.token_lifetime_seconds;
  return impersonate(federated.token, { url, delegates: [], scopes, lifetimeSeconds }, context);
}

class RoutedPoolClient extends IdentityPoolClient {
  override retrieveSubjectToken(): Promise<string> {
    // The library does not hand its transporter on to the part that calls STS.
    Object.assign(this.stsCredential, { transporter: this.transporter });
    return super.retrieveSubjectToken();
  }
}
