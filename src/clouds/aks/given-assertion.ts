import { messageOf } from '../../base/errors.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { endOf, exchangeAssertion } from '../assertion.ts';
import type { AccessToken } from '../cloud.ts';
import { type CallContext, TemporaryError } from '../http.ts';
import { mayRenew, renewAssertion } from '../issuer.ts';
import { LoginEndedError } from '../login.ts';
import type { ApplicationAuth } from './auth.ts';
import { applicationToken, type Scope } from './entra.ts';

type Given = ApplicationAuth & { readonly method: 'assertion' };

/** Logs in with the assertion that the provider was given, or once that has ended, with the job's next one. */
export async function givenAssertionToken(
  auth: Given,
  scope: Scope,
  context: CallContext,
): Promise<AccessToken> {
  const { assertion, tenantId, clientId, fixed } = auth;
  const isRenewable = mayRenew(assertion, context);
  const access = await exchangeAssertion(assertion, [tenantId, clientId, scope], () =>
    applicationToken(auth, scope, context).catch(async (error) => {
      if (!(error instanceof LoginEndedError) || !isRenewable) throw error;
      return applicationToken(
        { ...auth, assertion: await renewed(assertion, error, context) },
        scope,
        context,
      );
    }),
  );
  const end = fixed && !isRenewable ? endOf(assertion) : undefined;
  // The last token that the assertion buys serves for its whole life.
  return end ? { ...access, loginEndsAt: Math.max(end, access.expiresAt) } : access;
}

/** An issuer that is only busy has not ended the login. */
async function renewed(assertion: string, ended: LoginEndedError, context: CallContext): Promise<string> {
  try {
    return await withTimeout(CLOUD_TIMEOUT, context.signal, (signal) =>
      renewAssertion(assertion, { ...context, signal }),
    );
  } catch (error) {
    if (error instanceof TemporaryError) throw error;
    throw new LoginEndedError(
      ended.login,
      `${ended.problem}, and tfauth cannot renew it: ${messageOf(error)}`,
    );
  }
}
