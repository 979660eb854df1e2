import * as z from 'zod/mini';
import { SECOND } from '../../../base/duration.ts';
import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { withTimeout } from '../../../base/timeout.ts';
import type { AccessToken } from '../../cloud.ts';
import { DIRECT, parseReply } from '../../http.ts';
import { type Context, callGoogle, ResponseError, step } from '../http.ts';

const DEFAULT_HOST = '169.254.169.254';
/** Outside Google Cloud, the default address often neither answers nor refuses. */
const TIMEOUT = 5 * SECOND;
const FLAVOR = { 'metadata-flavor': 'Google' };
const NO_CREDENTIALS =
  'found no Google credentials; run "gcloud auth application-default login", or set GOOGLE_CREDENTIALS or GOOGLE_APPLICATION_CREDENTIALS';

const tokenReply = z.object({ access_token: z.string().check(z.minLength(1)), expires_in: z.number() });

/** Gets a token for the machine's service account. The library is not used, as it reads `process.env`. */
export function metadataToken(scopes: readonly string[], context: Context): Promise<AccessToken> {
  const named = firstSet(context.env, 'GCE_METADATA_HOST');
  if (!named && context.env.METADATA_SERVER_DETECTION?.toLowerCase() === 'none')
    throw new TfauthError(NO_CREDENTIALS);
  const query = new URLSearchParams({ scopes: scopes.join(',') });
  const url = `http://${named ?? DEFAULT_HOST}/computeMetadata/v1/instance/service-accounts/default/token?${query}`;
  const remedy = 'attach a service account to this machine or pod, or set GOOGLE_CREDENTIALS';
  return step("get a token from Google's metadata server", remedy, async () => {
    const askedAt = Date.now();
    const ask = (signal: AbortSignal) =>
      callGoogle(url, { headers: FLAVOR, route: DIRECT }, { ...context, signal });
    const reply = await (named ? ask(context.signal) : withTimeout(TIMEOUT, context.signal, ask)).catch(
      (error) => {
        // Other clouds answer at the same address.
        const absent = error instanceof ResponseError ? error.status < 500 : error instanceof TfauthError;
        throw absent && !named ? new TfauthError(NO_CREDENTIALS) : error;
      },
    );
    const { access_token, expires_in } = parseReply(tokenReply, reply, 'the metadata server');
    return { token: access_token, expiresAt: askedAt + expires_in * SECOND };
  });
}
