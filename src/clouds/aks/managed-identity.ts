import * as z from 'zod/mini';
import { SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import { httpUrl } from '../../base/http/url.ts';
import type { AccessToken } from '../cloud.ts';
import { type CallContext, callCloud, DIRECT, describeFailure, parseReply } from '../http.ts';
import type { ManagedIdentityAuth } from './auth.ts';
import { displayName } from './config.ts';
import { readToken } from './token.ts';

const Reply = z.object({ access_token: z.string().check(z.minLength(1)), expires_in: z.coerce.number() });

/** ManagedIdentityCredential takes its endpoint from this process's environment, so it cannot be used. */
export async function managedIdentityToken(
  auth: ManagedIdentityAuth,
  resource: string,
  context: CallContext,
): Promise<AccessToken> {
  const url = httpUrl(auth.endpoint, displayName('msi_endpoint'));
  url.searchParams.set('api-version', auth.apiVersion);
  url.searchParams.set('resource', resource);
  if (auth.clientId) url.searchParams.set('client_id', auth.clientId);

  const service = 'the managed identity service';
  const askedAt = Date.now();
  const response = await callCloud(url, { service, headers: { metadata: 'true' }, route: DIRECT }, context);
  if (response.status !== 200) {
    throw new TfauthError(
      `${service} gave no token (${describeFailure(response)}); assign the identity to this machine, ` +
        `and name it in ${displayName('client_id')} if there are several`,
    );
  }
  const { access_token: token, expires_in: seconds } = parseReply(Reply, response.body, service);
  // The service caches tokens, and may count `expires_in` from when it got this one.
  return { token, expiresAt: Math.min(askedAt + seconds * SECOND, readToken(token).expiresAt ?? Infinity) };
}
