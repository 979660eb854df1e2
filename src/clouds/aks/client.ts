import { isAbsolute } from 'node:path';
import { TfauthError } from '../../base/errors.ts';
import type { CloudClient, CloudRequest, ClusterDescription, MintedToken, TokenInfo } from '../cloud.ts';
import { type CallContext, callCloud } from '../http.ts';
import { accessToken } from './access-token.ts';
import { chooseLogin } from './auth.ts';
import { settingsOf, spelled } from './config.ts';
import { endpointsOf } from './endpoints.ts';
import { AKS_AUDIENCE, readToken } from './token.ts';

/** It keeps nothing between calls: token files are rotated, and assertions are soon spent. */
export const aksClient: CloudClient = { mint, identify, describe };

async function mint(request: CloudRequest): Promise<MintedToken> {
  const context = contextOf(request);
  const { env } = context;
  const settings = settingsOf(request.identity);
  const login = chooseLogin(settings, env);
  // az and managed identity may give a token from their caches; asking again would not bring a younger one.
  const issuedAt = Date.now();
  const endpoints = () => endpointsOf(settings, context);
  const { token, expiresAt } = await accessToken(login, { resource: AKS_AUDIENCE, endpoints }, context);
  const localProfile = login.method === 'cli' && !!env.AZURE_CONFIG_DIR && !isAbsolute(env.AZURE_CONFIG_DIR);
  return {
    token,
    issuedAt,
    expiresAt,
    loginEndsAt:
      login.method === 'assertion' && login.fixed ? readToken(login.assertion).expiresAt : undefined,
    folderBound: settings.usedFolder() || localProfile,
  };
}

/** Entra cannot be asked about a token. It can be asked the time, in case this machine's clock is ahead. */
async function identify(token: string, request: CloudRequest): Promise<TokenInfo> {
  const facts = readToken(token);
  if (facts.expiresAt === undefined || facts.expiresAt > Date.now()) return { ...facts, expired: false };
  const context = contextOf(request);
  const { authority } = await endpointsOf(settingsOf(request.identity), context);
  const url = new URL(`${authority}/common/v2.0/.well-known/openid-configuration`);
  const { headers } = await callCloud(url, { service: 'Entra ID' }, context);
  return { ...facts, expired: facts.expiresAt <= Date.parse(headers.date ?? '') };
}

async function describe(request: CloudRequest): Promise<ClusterDescription | undefined> {
  const settings = settingsOf(request.identity);
  const context = contextOf(request);
  const login = chooseLogin(settings, context.env);
  const endpoints = await endpointsOf(settings, context);
  const target = { resource: endpoints.resourceManager, endpoints: async () => endpoints };
  const access = await accessToken(login, target, context);
  const subscriptionId = settings.text('subscription_id') || access.subscriptionId;
  if (!subscriptionId) throw new TfauthError(`set ${spelled('subscription_id')} to look up an AKS cluster`);
  const { describeCluster } = await import('./resource-manager.ts');
  return describeCluster(request.cluster, {
    base: endpoints.resourceManager,
    subscriptionId,
    token: access.token,
    context,
  });
}

function contextOf({ identity: { env, cwd }, signal }: CloudRequest): CallContext {
  return { env, cwd, signal };
}
