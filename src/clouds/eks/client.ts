import { SECOND } from '../../base/duration.ts';
import { isShortLived } from '../assertion.ts';
import type { CloudClient, CloudRequest, MintedToken } from '../cloud.ts';
import { remedyLine } from '../login.ts';
import { readAwsConfig, stsEndpoint } from './config.ts';
import { credentialsFor, forget, isFolderBound } from './credentials/cache.ts';
import { chooseSource } from './credentials/chain.ts';
import { loginBehind, loginEnded } from './credentials/ended.ts';
import { assertionOf } from './credentials/environment.ts';
import { RefusedCredentialsError, rootOf } from './credentials/types.ts';
import { signToken } from './sign.ts';
import { TOKEN_LIFETIME } from './token.ts';

export const client: CloudClient = {
  mint: (request) => namingEndedLogin(request, mint),
  identify: async (token, request) => (await import('./identify.ts')).identify(token, request, clusterId),
  describe: async (request) => namingEndedLogin(request, (await import('./clusters.ts')).describeCluster),
  checkLogin,
  logInEarly,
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
    loginRemedy: renewableUntil === undefined ? undefined : remedyLine(loginBehind(source, config).remedy),
    folderBound: isFolderBound(source, config),
    clusterName: id,
  };
}

/** Signing a token asks nobody, so only STS can say whether the keys behind it are alive. */
async function checkLogin(request: CloudRequest): Promise<void> {
  const { signal } = request;
  const config = readAwsConfig(request);
  const source = chooseSource(config);
  const { callerArn } = await import('./credentials/sts.ts');
  const ask = async () => callerArn(await credentialsFor(source, config, signal), config, signal);
  try {
    await ask().catch((error) => {
      if (!(error instanceof RefusedCredentialsError) || source.kind === 'keys') throw error;
      // A session can be revoked while the login that gave it lives on.
      forget(source, config);
      return ask();
    });
  } catch (error) {
    throw error instanceof RefusedCredentialsError ? loginEnded(source, config, error.problem) : error;
  }
}

async function logInEarly(request: CloudRequest): Promise<void> {
  const config = readAwsConfig(request);
  const root = rootOf(chooseSource(config));
  if (root.kind === 'web-identity' && isShortLived(assertionOf(root, config.cwd)))
    await credentialsFor(root, config, request.signal);
}

/** When AWS refuses the credentials, either the login has ended, or it gives new ones for a second try. */
async function namingEndedLogin<Result>(
  request: CloudRequest,
  action: (request: CloudRequest) => Promise<Result>,
): Promise<Result> {
  try {
    return await action(request);
  } catch (error) {
    if (!(error instanceof RefusedCredentialsError)) throw error;
    await checkLogin(request);
    return action(request);
  }
}

/** The name or ID of the cluster, which a token for it must sign. */
async function clusterId(request: CloudRequest): Promise<string> {
  return request.cluster.name || (await import('./clusters.ts')).clusterIdByHost(request);
}
