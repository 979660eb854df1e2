import * as z from 'zod/mini';
import { SECOND } from '../../base/duration.ts';
import { withTimeout } from '../../base/timeout.ts';
import type { Principal, TokenInfo } from '../cloud.ts';
import { parseReply } from '../http.ts';
import { callGke } from './clusters.ts';
import type { GoogleConfig } from './config.ts';
import { type Context, callGoogle, ResponseError, step } from './http.ts';

const tokenInfo = z.object({
  expires_in: z.coerce.number(),
  email: z.optional(z.string()),
  sub: z.optional(z.string()),
  azp: z.optional(z.string()),
});

/** Asks Google for a token's principal and expiry. */
export function identifyToken(token: string, config: GoogleConfig, context: Context): Promise<TokenInfo> {
  return step('ask Google about a token', 'check that any proxy lets Google be reached', async () => {
    const info = await askTokenInfo(token, config, context);
    // tokeninfo may not know a valid federated token, so its refusal alone proves nothing.
    return info ?? { expired: await gkeRefuses(token, config, context) };
  });
}

/** Serves only to warn of an expiry early, so it neither fails nor waits long. */
export function tokenInfoIfKnown(
  token: string,
  config: GoogleConfig,
  context: Context,
): Promise<TokenInfo | undefined> {
  return withTimeout(3 * SECOND, context.signal, (signal) =>
    identifyToken(token, config, { ...context, signal }),
  ).catch(() => undefined);
}

async function askTokenInfo(
  token: string,
  { universe }: GoogleConfig,
  context: Context,
): Promise<TokenInfo | undefined> {
  const askedAt = Date.now();
  const request = { method: 'POST', headers: { authorization: `Bearer ${token}` } };
  try {
    const body = await callGoogle(`https://oauth2.${universe}/tokeninfo`, request, context);
    const info = parseReply(tokenInfo, body, "Google's tokeninfo");
    return { expired: false, expiresAt: askedAt + info.expires_in * SECOND, principal: principalOf(info) };
  } catch (error) {
    if (error instanceof ResponseError && (error.status === 400 || error.status === 401)) return undefined;
    throw error;
  }
}

/** Google checks who is calling before what they ask for, so any other refusal means that the token is valid. */
async function gkeRefuses(token: string, config: GoogleConfig, context: Context): Promise<boolean> {
  const resource = `projects/${encodeURIComponent(config.project ?? '-')}/locations/-/clusters`;
  try {
    await callGke(resource, token, config, context);
    return false;
  } catch (error) {
    if (error instanceof ResponseError && error.errorCode && error.status < 429) return error.status === 401;
    throw error;
  }
}

/** The user name that GKE gives the token: without the email scope, the same account is another user. */
function principalOf({ email, sub, azp }: z.infer<typeof tokenInfo>): Principal | undefined {
  if (email) return { id: email.toLowerCase(), label: email };
  // A service account's azp is its own number. A person's is gcloud's client ID, which everyone shares.
  const id = sub ?? azp?.match(/^\d+$/)?.[0];
  return id ? { id, label: `Google account ${id} (its token lacks the userinfo.email scope)` } : undefined;
}
