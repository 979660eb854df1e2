import { createHash, X509Certificate } from 'node:crypto';
import type { Authenticator } from '../authenticator.ts';
import type { Reply, Request } from '../serve.ts';
import { decode, expired, verified } from './jwt.ts';
import {
  AKS_AUDIENCE,
  type Application,
  BACKDATING,
  EXCHANGE_AUDIENCE,
  type Method,
  type Tenant,
} from './tenant.ts';

const JWT_BEARER = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';

/** Entra's token endpoint, for the client credentials grant. */
export function tokenEndpoint(tenant: Tenant, { method, url, body }: Request): Reply {
  const form = new URLSearchParams(body);
  if (method !== 'POST') return refuse(900561, 'The endpoint only accepts POST requests.');
  if (url.pathname.split('/')[1] !== tenant.tenantId) return refuse(90002, 'Tenant not found.');
  if (form.get('grant_type') !== 'client_credentials') return refuse(70003, 'Unsupported grant type.');
  const application = tenant.applications.find(({ clientId }) => clientId === form.get('client_id'));
  if (!application) return refuse(700016, 'The application was not found in the directory.');

  // MSAL for Go adds the OpenID scopes to every request.
  const [, audience = ''] =
    /^(\S+?)\/?\/\.default(?: (?:openid|offline_access|profile))*$/.exec(form.get('scope') ?? '') ?? [];
  if (![AKS_AUDIENCE, url.origin, `${url.origin}/graph`].includes(audience)) {
    return refuse(500011, `The resource principal named ${form.get('scope')} was not found.`);
  }
  const proof = check(tenant, application, { form, audience, endpoint: `${url.origin}${url.pathname}` });
  if (typeof proof !== 'string') return proof;
  const { token, expiresIn } = tenant.token(application, proof, audience);
  return { body: { token_type: 'Bearer', expires_in: expiresIn, access_token: token } };
}

/** Where MSAL learns a tenant's endpoints. */
export function discovery({ url }: Request): Reply {
  const tenant = `${url.origin}/${url.pathname.split('/')[1]}`;
  const endpoints = {
    authorization_endpoint: `${tenant}/oauth2/v2.0/authorize`,
    token_endpoint: `${tenant}/oauth2/v2.0/token`,
  };
  return { body: { issuer: `${tenant}/v2.0`, ...endpoints } };
}

/** What an AKS cluster with Entra ID makes of a bearer token. */
export function authenticatorFor(tenant: Tenant): Authenticator {
  return (token) => {
    const claims = tenant.entra.verify(token);
    if (!claims) return undefined;
    const user = String(claims.oid);
    if (claims.aud !== AKS_AUDIENCE) return { refused: 'wrong audience', user };
    return expired(claims) || tenant.hasEnded(user)
      ? { refused: 'expired', user }
      : { user, issuedAt: Number(claims.iat) * 1000 + BACKDATING };
  };
}

function check(
  tenant: Tenant,
  application: Application,
  { form, audience, endpoint }: { form: URLSearchParams; audience: string; endpoint: string },
): Method | Reply {
  const [secret, assertion] = [form.get('client_secret'), form.get('client_assertion')];
  const hasEnded = tenant.hasEnded(application.objectId);
  if (hasEnded && secret === application.secret)
    return refuse(7000222, 'The provided client secret keys are expired.');
  if (secret) return secret === application.secret ? 'secret' : refuse(7000215, 'Invalid client secret.');
  if (!assertion || form.get('client_assertion_type') !== JWT_BEARER) {
    return refuse(7000216, 'client_assertion or client_secret is required.');
  }
  const ofJob = application.pipeline?.verify(assertion);
  const federated = ofJob?.claims ?? tenant.federation.verify(assertion);
  const claims = federated ?? signedByCertificate(assertion, application);
  if (!claims) return refuse(700027, 'Client assertion failed signature validation.');
  if ((ofJob?.hasEnded ?? expired(claims)) || tenant.isSpent(assertion) || hasEnded) {
    return refuse(700024, 'Client assertion is not within its valid time range.');
  }
  if (claims.aud !== (federated ? EXCHANGE_AUDIENCE : endpoint)) return refuse(700212, 'Wrong audience.');
  const subject = ofJob ? application.pipeline?.subject : application.subject;
  if (claims.sub !== (federated ? subject : application.clientId)) {
    return refuse(700213, 'No matching federated identity record found for the subject.');
  }
  if (!federated) return 'certificate';
  tenant.exchanged.push({ assertion, audience, expiresAt: Number(claims.exp) * 1000 });
  return 'assertion';
}

function signedByCertificate(assertion: string, application: Application) {
  if (!application.certificate) return undefined;
  const { raw, publicKey } = new X509Certificate(application.certificate);
  const header = decode(assertion.split('.')[0]);
  const [digest, thumbprint] = header['x5t#S256']
    ? ['sha256', header['x5t#S256']]
    : ['sha1', header.x5t ?? header.kid];
  const named = createHash(digest)
    .update(raw)
    .digest()
    .equals(Buffer.from(String(thumbprint), 'base64url'));
  return named ? verified(assertion, publicKey) : undefined;
}

function refuse(code: number, text: string): Reply {
  const description = `AADSTS${code}: ${text} Trace ID: 0 Correlation ID: 0`;
  return { status: 401, body: { error: 'invalid_client', error_description: description } };
}
