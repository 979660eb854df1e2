import { Impersonated, OAuth2Client } from 'google-auth-library';
import type { AccessToken } from '../../cloud.ts';
import { type Context, step } from '../http.ts';
import { issuedToken, Transporter } from '../transporter.ts';

export interface Impersonation {
  readonly url: string;
  readonly delegates: readonly string[];
  readonly scopes: readonly string[];
  readonly lifetimeSeconds?: number | undefined;
}

/** Exchanges the caller's token for a service account's. */
export function impersonate(caller: string, target: Impersonation, context: Context): Promise<AccessToken> {
  const sourceClient = new OAuth2Client({
    credentials: { access_token: caller },
    transporter: new Transporter(context, target.url),
  });
  const client = new Impersonated({
    sourceClient,
    delegates: target.delegates.map(resourceName),
    targetScopes: [...target.scopes],
    lifetime: target.lifetimeSeconds,
  });
  const remedy =
    'check that the login behind it is valid, and holds roles/iam.serviceAccountTokenCreator ' +
    (target.delegates.length > 0 ? 'along the chain of delegates' : 'on that account');
  return step(`impersonate ${accountIn(target.url) ?? 'the service account'}`, remedy, async () =>
    issuedToken((await client.refreshAccessToken()).credentials),
  );
}

export function impersonationUrl(account: string, universe: string): string {
  return `https://iamcredentials.${universe}/v1/${resourceName(account)}:generateAccessToken`;
}

export function accountIn(url: string | undefined): string | undefined {
  return url?.match(/\/serviceAccounts\/([^/:]+):generateAccessToken$/)?.[1];
}

function resourceName(account: string): string {
  return account.startsWith('projects/') ? account : `projects/-/serviceAccounts/${account}`;
}
