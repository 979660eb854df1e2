import {
  ClientAssertionCredential,
  ClientCertificateCredential,
  ClientSecretCredential,
  type ClientSecretCredentialOptions,
  type TokenCredential,
} from '@azure/identity';
import * as z from 'zod/mini';
import { SECOND } from '../../base/duration.ts';
import { messageOf, TfauthError } from '../../base/errors.ts';
import { redact } from '../../base/redact.ts';
import type { AccessToken } from '../cloud.ts';
import { type CallContext, type CloudResponse, callCloud, describeFailure, parseReply } from '../http.ts';
import { requestAssertion } from '../issuer.ts';
import type { Issuer } from '../pipeline.ts';
import type { ApplicationAuth } from './auth.ts';
import { displayName } from './config.ts';
import { asEndedLogin } from './ended.ts';

/** Where to ask for a token, and what it is for. */
export interface Scope {
  readonly authority: string;
  readonly resource: string;
}

type HttpClient = NonNullable<ClientSecretCredentialOptions['httpClient']>;

const Reply = z.object({ access_token: z.string(), expires_in: z.coerce.number() });

/** Entra and MSAL each round the expiry to a whole second. */
const ROUNDING = 2 * SECOND;

const REMEDIES: Readonly<Record<string, string>> = {
  AADSTS90002: 'check tenant_id and environment',
  AADSTS700016: 'check client_id and tenant_id',
  AADSTS7000215: "client_secret must be the secret's value, not its ID",
  AADSTS700027: 'upload the certificate to the application',
  AADSTS700213: "add a federated credential for the assertion's subject to the application",
};

/** Gets a new token for an application. Each call builds a new credential object, so MSAL has nothing cached. */
export async function applicationToken(
  auth: ApplicationAuth,
  { authority, resource }: Scope,
  context: CallContext,
): Promise<AccessToken> {
  // MSAL rewords whatever the transport throws, so the original error is kept here.
  let failure: unknown;
  const httpClient = transport(`${authority}/${auth.tenantId}`, (body, url) =>
    exchange(auth, url, body, context).catch((error: unknown) => {
      failure = error;
      throw error;
    }),
  );
  try {
    const credential = await credentialFor(auth, context, {
      authorityHost: authority,
      disableInstanceDiscovery: true,
      httpClient,
      // The library's own waits between retries cannot be aborted.
      retryOptions: { maxRetries: 0 },
    });
    const result = await credential.getToken(`${resource}/.default`);
    if (!result) throw new Error('the reply held no token');
    return { token: result.token, expiresAt: result.expiresOnTimestamp - ROUNDING };
  } catch (error) {
    const cause = failure ?? error;
    if (cause instanceof TfauthError) throw cause;
    throw new TfauthError(`cannot log in to Entra ID as ${auth.clientId}: ${redact(messageOf(cause))}`);
  }
}

async function credentialFor(
  auth: ApplicationAuth,
  context: CallContext,
  options: ClientSecretCredentialOptions,
): Promise<TokenCredential> {
  const { tenantId, clientId } = auth;
  if (auth.method === 'secret') return new ClientSecretCredential(tenantId, clientId, auth.secret, options);
  if (auth.method === 'certificate') {
    const certificate = (await import('./pkcs12.ts')).pemOf(auth.archive, auth.password);
    const withChain = { ...options, sendCertificateChain: true };
    return new ClientCertificateCredential(tenantId, clientId, { certificate }, withChain);
  }
  const assertion =
    auth.method === 'assertion' ? auth.assertion : await pipelineAssertion(auth.issuer, context);
  return new ClientAssertionCredential(tenantId, clientId, async () => assertion, options);
}

async function pipelineAssertion(issuer: Issuer, context: CallContext): Promise<string> {
  // Without a service connection the provider speaks to any issuer as to GitHub's, and fails.
  if (issuer.pipeline === 'github' && issuer.url === context.env.SYSTEM_OIDCREQUESTURI)
    throw new TfauthError(
      `on Azure DevOps, use_oidc needs ${displayName('ado_pipeline_service_connection_id')}`,
    );
  return requestAssertion(issuer, 'api://AzureADTokenExchange', context);
}

async function exchange(
  auth: ApplicationAuth,
  url: URL,
  body: string,
  context: CallContext,
): Promise<CloudResponse> {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const response = await callCloud(url, { service: 'Entra ID', method: 'POST', headers, body }, context);
  if (response.status === 200) {
    parseReply(Reply, response.body, 'Entra ID');
    return response;
  }
  const refusal = describeFailure(response);
  const remedy = REMEDIES[/AADSTS\d+/.exec(refusal)?.[0] ?? ''];
  const problem = `Entra ID gave application ${auth.clientId} no token (${refusal})`;
  throw (
    asEndedLogin(auth, problem, context.env) ?? new TfauthError(remedy ? `${problem}; ${remedy}` : problem)
  );
}

/**
 * Lets the library make the one request that the azurerm provider makes, and no other. By default it would
 * run discovery first, and this process's AZURE_* and proxy variables could send the credential elsewhere.
 */
function transport(tenantUrl: string, post: (body: string, url: URL) => Promise<CloudResponse>): HttpClient {
  const tokenEndpoint = `${tenantUrl}/oauth2/v2.0/token`;
  const discovery = JSON.stringify({
    issuer: `${tenantUrl}/v2.0`,
    token_endpoint: tokenEndpoint,
    authorization_endpoint: `${tenantUrl}/oauth2/v2.0/authorize`,
    jwks_uri: `${tenantUrl}/discovery/v2.0/keys`,
  });
  return {
    async sendRequest(request) {
      const { status, body } =
        request.method === 'POST'
          ? await post(String(request.body), new URL(tokenEndpoint))
          : { status: request.url.includes('/openid-configuration') ? 200 : 404, body: discovery };
      return { request, status, headers: request.headers, bodyAsText: body };
    },
  };
}
