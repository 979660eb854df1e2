import * as z from 'zod/mini';
import { TfauthError } from '../base/errors.ts';
import { httpUrl } from '../base/http/url.ts';
import {
  type CallContext,
  callCloud,
  describeFailure,
  isBusy,
  parseReply,
  retryAfter,
  TemporaryError,
} from './http.ts';
import { jwtClaims } from './jwt.ts';
import { type Issuer, issuersFor } from './pipeline.ts';

const SERVICES = {
  github: {
    service: 'the GitHub Actions OIDC service',
    method: 'GET',
    field: 'value',
    remedy: 'give the job "permissions: id-token: write"',
  },
  devOps: {
    service: 'the Azure DevOps OIDC service',
    method: 'POST',
    field: 'oidcToken',
    remedy: 'pass SYSTEM_ACCESSTOKEN to the step, and check that the pipeline may use the service connection',
  },
};

/** Gets a new assertion from the pipeline. What the issuer's URL already asks for is kept. */
export async function requestAssertion(
  issuer: Issuer,
  audience: string,
  context: CallContext,
): Promise<string> {
  const { pipeline, requestToken, serviceConnectionId } = issuer;
  const { service, method, field, remedy } = SERVICES[pipeline];
  const url = httpUrl(issuer.url, issuer.source);
  const defaults = { audience, ...(pipeline === 'devOps' && { 'api-version': '7.1', serviceConnectionId }) };
  for (const [name, value] of Object.entries(defaults)) {
    if (value && !url.searchParams.get(name)) url.searchParams.set(name, value);
  }
  const headers = {
    accept: 'application/json',
    authorization: `Bearer ${requestToken}`,
    'content-type': 'application/json',
  };
  const response = await callCloud(url, { service, method, headers }, context);
  const reply = z.object({ [field]: z.string().check(z.minLength(1)) });
  if (response.status === 200) return String(parseReply(reply, response.body, service)[field]);
  const problem = `${service} gave no assertion (${describeFailure(response)})`;
  // GitHub also throttles with a 403 that says when to come back.
  const pause = retryAfter(response);
  if (isBusy(response.status) || pause > 0) throw new TemporaryError(`${problem}; try again later`, pause);
  throw new TfauthError(`${problem}; ${remedy}`);
}

/** The job's assertions stand for somebody else than the one to be renewed, so asking again would not help. */
export class OtherIdentityError extends TfauthError {}

/** Whether the job has an issuer to ask for another assertion like this one. */
export function mayRenew(assertion: string, { env }: Pick<CallContext, 'env'>): boolean {
  const claims = identityOf(assertion);
  return claims !== undefined && issuersFor(claims.subject, env).length > 0;
}

/** Gets an assertion with the same issuer, subject and audience from the job, so that it logs in as the same. */
export async function renewAssertion(assertion: string, context: CallContext): Promise<string> {
  const wanted = identityOf(assertion);
  if (!wanted) throw new OtherIdentityError('no pipeline issued the assertion');
  let failure: unknown;
  for (const issuer of issuersFor(wanted.subject, context.env)) {
    try {
      const fresh = await requestAssertion(issuer, wanted.audience[0] ?? '', context);
      if (JSON.stringify(identityOf(fresh)) === JSON.stringify(wanted)) return fresh;
    } catch (error) {
      failure ??= error;
    }
  }
  throw (
    failure ?? new OtherIdentityError("the job's own assertions have another issuer, subject or audience")
  );
}

function identityOf(assertion: string) {
  const { iss: issuer, sub: subject, aud, 'kubernetes.io': pod } = jwtClaims(assertion);
  const audience = [aud].flat().filter((each) => typeof each === 'string');
  // The kubelet issues a pod's token, and rotates it.
  if (typeof issuer !== 'string' || typeof subject !== 'string' || audience.length === 0 || pod)
    return undefined;
  return { issuer, subject, audience };
}
