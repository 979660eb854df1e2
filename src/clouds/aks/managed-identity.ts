import * as z from 'zod/mini';
import { SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import { httpUrl } from '../../base/http/url.ts';
import { type CallContext, callCloud, DIRECT, describeFailure, parseReply } from '../http.ts';
import type { AccessToken } from './access-token.ts';
import type { ManagedIdentityLogin } from './auth.ts';
import { spelled } from './config.ts';
import { readToken } from './token.ts';

const Reply = z.object({ access_token: z.string().check(z.minLength(1)), expires_in: z.coerce.number() });

/** ManagedIdentityCredential takes its endpoint from this process's environment, so it cannot be used. */
export async function managedIdentityToken(
  login: ManagedIdentityLogin,
  resource: string,
  context: CallContext,
): Promise<AccessToken> {
  const url = httpUrl(login.endpoint, spelled('msi_endpoint'));
  url.searchParams.set('api-version', login.apiVersion);
  url.searchParams.set('resource', resource);
  if (login.clientId) url.searchParams.set('client_id', login.clientId);

  const service = 'the managed identity service';
  const askedAt = Date.now();
  const response = await callCloud(url, { service, headers: { metadata: 'true' }, route: DIRECT }, context);
  if (response.status !== 200) {
    throw new TfauthError(
      `${service} gave no token (${describeFailure(response)}); assign the identity to this machine, ` +
        `and name it in ${spelled('client_id')} if there are several`,
    );
  }
  const { access_token: token, expires_in: seconds } = parseReply(Reply, response.body, service);
  // The service caches tokens, and may count `expires_in` from when it got this one.
  return { token, expiresAt: Math.min(askedAt + seconds * SECOND, readToken(token).expiresAt ?? Infinity) };
}
