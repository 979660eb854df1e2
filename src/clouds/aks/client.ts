import { isAbsolute } from 'node:path';
import { TfauthError } from '../../base/errors.ts';
import { isShortLived } from '../assertion.ts';
import type {
  AccessToken,
  CloudClient,
  CloudRequest,
  ClusterDescription,
  MintedToken,
  TokenInfo,
} from '../cloud.ts';
import { type CallContext, callCloud } from '../http.ts';
import { remedyLine } from '../login.ts';
import { remedyFor } from '../remedies.ts';
import { type Auth, chooseAuth } from './auth.ts';
import { displayName, readAzureConfig } from './config.ts';
import { type Endpoints, endpointsOf } from './endpoints.ts';
import { AKS_AUDIENCE, readToken } from './token.ts';

/** Each request reads its files and asks Entra anew, because token files are rotated and assertions soon expire. */
export const aksClient: CloudClient = {
  mint,
  identify,
  describe,
  checkLogin: async (request) => void (await mint(request)),
  logInEarly,
};

async function mint(request: CloudRequest): Promise<MintedToken> {
  const context = contextOf(request);
  const { env } = context;
  const config = readAzureConfig(request.identity);
  const auth = chooseAuth(config, env);
  // az and managed identity may give a token from their caches; asking again would not bring a younger one.
  const askedAt = Date.now();
  const endpoints = () => endpointsOf(config, context);
  const {
    token,
    expiresAt,
    loginEndsAt,
    issuedAt = askedAt,
  } = await accessToken(auth, AKS_AUDIENCE, endpoints, context);
  const localProfile = auth.method === 'cli' && !!env.AZURE_CONFIG_DIR && !isAbsolute(env.AZURE_CONFIG_DIR);
  return {
    token,
    issuedAt,
    expiresAt,
    loginEndsAt,
    loginRemedy: loginEndsAt === undefined ? undefined : remedyLine(remedyFor('azure-assertion', { env })),
    folderBound: config.usedFolder() || localProfile,
  };
}

async function logInEarly(request: CloudRequest): Promise<void> {
  const auth = chooseAuth(readAzureConfig(request.identity), request.identity.env);
  if (auth.method === 'assertion' && isShortLived(auth.assertion)) await mint(request);
}

/** Entra has no API to inspect a token. An expiry is confirmed by Entra's clock, in case this machine's is ahead. */
async function identify(token: string, request: CloudRequest): Promise<TokenInfo> {
  const facts = readToken(token);
  if (facts.expiresAt === undefined || facts.expiresAt > Date.now()) return { ...facts, expired: false };
  const context = contextOf(request);
  const { authority } = await endpointsOf(readAzureConfig(request.identity), context);
  const url = new URL(`${authority}/common/v2.0/.well-known/openid-configuration`);
  const { headers } = await callCloud(url, { service: 'Entra ID' }, context);
  return { ...facts, expired: facts.expiresAt <= Date.parse(headers.date ?? '') };
}

async function describe(request: CloudRequest): Promise<ClusterDescription | undefined> {
  const config = readAzureConfig(request.identity);
  const context = contextOf(request);
  const auth = chooseAuth(config, context.env);
  const endpoints = await endpointsOf(config, context);
  const access = await accessToken(auth, endpoints.resourceManager, async () => endpoints, context);
  const subscriptionId = config.text('subscription_id') || access.subscriptionId;
  if (!subscriptionId)
    throw new TfauthError(`set ${displayName('subscription_id')} to look up an AKS cluster`);
  const { describeCluster } = await import('./resource-manager.ts');
  const base = endpoints.resourceManager;
  return describeCluster(request.cluster, { base, subscriptionId, token: access.token, context });
}

function contextOf({ identity: { env, cwd }, signal }: CloudRequest): CallContext {
  return { env, cwd, signal };
}

/** Gets a token for one resource. Only the library that the method needs is loaded. */
async function accessToken(
  auth: Auth,
  resource: string,
  endpoints: () => Promise<Endpoints>,
  context: CallContext,
): Promise<AccessToken & { readonly subscriptionId?: string | undefined }> {
  if (auth.method === 'cli') return (await import('./azure-cli.ts')).cliToken(auth, resource, context);
  if (auth.method === 'managed identity') {
    return (await import('./managed-identity.ts')).managedIdentityToken(auth, resource, context);
  }
  const [{ applicationToken }, { authority }] = await Promise.all([import('./entra.ts'), endpoints()]);
  const scope = { authority, resource };
  if (auth.method !== 'assertion') return applicationToken(auth, scope, context);
  return (await import('./given-assertion.ts')).givenAssertionToken(auth, scope, context);
}
