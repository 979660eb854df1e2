import { SECOND } from '../../base/duration.ts';
import type { CloudClient, CloudRequest, MintedToken } from '../cloud.ts';
import { readAwsConfig, stsEndpoint } from './config.ts';
import { credentialsFor, isFolderBound } from './credentials/cache.ts';
import { chooseSource } from './credentials/chain.ts';
import { signToken } from './sign.ts';
import { TOKEN_LIFETIME } from './token.ts';

export const client: CloudClient = {
  mint,
  identify: async (token, request) => (await import('./identify.ts')).identify(token, request, clusterId),
  describe: async (request) => (await import('./clusters.ts')).describeCluster(request),
};

async function mint(request: CloudRequest): Promise<MintedToken> {
  const config = readAwsConfig(request);
  const sts = stsEndpoint(config);
  const source = chooseSource(config);
  const id = await clusterId(request);
  const credentials = await credentialsFor(source, config, request.signal, TOKEN_LIFETIME);
  const { expiresAt = Infinity, renewableUntil } = credentials;
  // A signature's date has whole seconds only.
  const issuedAt = Math.floor(Date.now() / SECOND) * SECOND;
  return {
    token: await signToken(credentials, sts, id, issuedAt),
    issuedAt,
    expiresAt: Math.min(issuedAt + TOKEN_LIFETIME, expiresAt),
    loginEndsAt: renewableUntil === undefined ? undefined : Math.max(renewableUntil, expiresAt),
    folderBound: isFolderBound(source, config),
    clusterName: id,
  };
}

/** The name or ID of the cluster, which a token for it must sign. */
async function clusterId(request: CloudRequest): Promise<string> {
  return request.cluster.name || (await import('./clusters.ts')).clusterIdByHost(request);
}
