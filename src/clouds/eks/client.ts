import { SECOND } from '../../base/duration.ts';
import type { CloudClient, CloudRequest, MintedToken } from '../cloud.ts';
import { readSettings, stsEndpoint } from './config.ts';
import { isFolderBound, sessionFor } from './credentials/cache.ts';
import { chooseLogin } from './credentials/chain.ts';
import { signToken } from './sign.ts';
import { TOKEN_LIFETIME } from './token.ts';

export const client: CloudClient = {
  mint,
  identify: async (token, request) => (await import('./identify.ts')).identify(token, request, clusterId),
  describe: async (request) => (await import('./clusters.ts')).describeCluster(request),
};

async function mint(request: CloudRequest): Promise<MintedToken> {
  const settings = readSettings(request);
  const sts = stsEndpoint(settings);
  const login = chooseLogin(settings);
  const id = await clusterId(request);
  const session = await sessionFor(login, settings, request.signal, TOKEN_LIFETIME);
  const { expiresAt = Infinity, renewableUntil } = session;
  // A signature holds whole seconds.
  const issuedAt = Math.floor(Date.now() / SECOND) * SECOND;
  return {
    token: await signToken(session, sts, id, issuedAt),
    issuedAt,
    expiresAt: Math.min(issuedAt + TOKEN_LIFETIME, expiresAt),
    loginEndsAt: renewableUntil === undefined ? undefined : Math.max(renewableUntil, expiresAt),
    folderBound: isFolderBound(login, settings),
    clusterName: id,
  };
}

/** What a token for this cluster signs. */
async function clusterId(request: CloudRequest): Promise<string> {
  return request.cluster.name || (await import('./clusters.ts')).clusterIdByHost(request);
}
