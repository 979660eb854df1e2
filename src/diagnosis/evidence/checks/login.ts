import { CLOUD_TIMEOUT, withTimeout } from '../../../base/timeout.ts';
import type { CloudName } from '../../../clouds/cloud.ts';
import { CLOUDS, clientOf } from '../../../clouds/registry.ts';
import { remedyFor } from '../../../clouds/remedies.ts';
import { requestFor, type Target } from '../../../live/broker/minter.ts';
import { fallbackIdentities } from '../../../live/providers/token-source.ts';
import { type ProviderOrigin, providerOf, resolveProvider } from '../../../terraform/config/trace.ts';
import type { Diagnostic } from '../../../terraform/output/diagnostic.ts';
import { adviceValuesIn } from '../../advice-values.ts';
import { classify, quotedOutput, sourceOf, tellsOfEndedLogin } from '../../causes.ts';
import { cloudsNamedIn, onlyCloud } from '../../cloud-names.ts';
import { loginCloudIn } from '../../ended-logins.ts';
import { argumentsOf } from '../cloud-target.ts';
import type { EvidenceContext } from '../context.ts';
import { asEndedLogin, type ClusterLogin } from '../credential.ts';
import { resourceAt } from '../owners.ts';
import type { EndedLogin } from '../types.ts';

/** A cloud did not take the caller's credentials, and did not say why. S3 answers a HEAD request with no body. */
const NOT_AUTHENTICATED =
  /InvalidClientTokenId|UnrecognizedClient|InvalidAuthenticationToken|invalid authentication credentials|refresh cached credentials|\bError 401\b|Head(?:Object|Bucket), .{0,60}StatusCode: 40[03]/;

/** Asks the cloud whether the login behind a token that the cluster did not accept has ended. */
export async function endedLoginBehind(
  { target, token, credential, problem, ended: known }: ClusterLogin,
  { stopped }: Pick<EvidenceContext, 'stopped'>,
): Promise<EndedLogin | undefined> {
  if (!target) return known;
  // The broker's answer about a token may be older than the login's end.
  const identify = async (signal: AbortSignal) =>
    token ? (await clientOf(target.cloud)).identify(token, { ...requestFor(target), signal }) : undefined;
  const [ended, info] = await Promise.all([
    endedLoginOf(target, stopped),
    withTimeout(CLOUD_TIMEOUT, stopped, identify).catch(() => undefined),
  ]);
  // A token that lives on its own may come from another login than the one that ended. Entra vouches for no token.
  const isOwnToken = credential === 'token' || credential === 'exec';
  const isVouchedFor = info?.expired === false && (target.cloud.name !== 'aks' || credential === 'exec');
  if (isOwnToken && problem === undefined && isVouchedFor) return undefined;
  if (ended) return ended;
  // An EKS token dies before its date only with the session that signed it.
  const isCutShort = target.cloud.name === 'eks' && info?.expired && (info.expiresAt ?? 0) > Date.now();
  if (!isCutShort) return undefined;
  return {
    problem: 'STS no longer accepts the session that signed the token',
    remedy: remedyFor('aws-session-keys', { env: target.identity.env }),
  };
}

/** The cloud to ask about an error of a cloud provider, a backend or a program that an ended login may explain. */
export function cloudToAsk(error: Diagnostic): CloudName | undefined {
  const { text } = adviceValuesIn(error);
  if (tellsOfEndedLogin(error)) return loginCloudIn(text);
  const isOfCloud =
    ['cloud', 'unknown'].includes(sourceOf(error.address)) && quotedOutput(error) === undefined;
  const isUnexplained = /^(?:other|state-)/.test(classify(error)) && NOT_AUTHENTICATED.test(text);
  return isOfCloud && isUnexplained ? onlyCloud(cloudsNamedIn(`${error.address} ${text}`)) : undefined;
}

/** Asks about the login of the error's provider, or else about the environment's, which a backend or a program uses. */
export async function endedLoginFor(
  error: Diagnostic,
  name: CloudName,
  { query, stopped }: EvidenceContext,
  ask: typeof endedLoginOf,
): Promise<EndedLogin | undefined> {
  const cloud = CLOUDS[name];
  const { env, folder } = query.context;
  const provider = providerBehind(error, name, query.context.configuration);
  const values = provider ? await argumentsOf(provider, cloud, query) : {};
  return values && ask({ cloud, identity: { arguments: values, env, cwd: folder }, cluster: {} }, stopped);
}

/** Undefined when the login is alive, or the cloud does not say. */
export async function endedLoginOf(target: Target, stopped: AbortSignal): Promise<EndedLogin | undefined> {
  try {
    const client = await clientOf(target.cloud);
    await withTimeout(CLOUD_TIMEOUT, stopped, (signal) =>
      client.checkLogin({ ...requestFor(target), signal }),
    );
    return undefined;
  } catch (error) {
    return asEndedLogin(error);
  }
}

function providerBehind(
  error: Diagnostic,
  name: CloudName,
  configuration: EvidenceContext['query']['context']['configuration'],
): ProviderOrigin | undefined {
  const { address } = error;
  if (address === null || quotedOutput(error) !== undefined) return undefined;
  const [, type, alias = ''] = /^provider\["(?:[^"]*\/)?([^"/]+)"\](\.[\w-]+)?$/.exec(address) ?? [];
  if (type) return resolveProvider(type + alias, configuration.root, configuration);
  const found = cloudsNamedIn(address).includes(name) ? resourceAt(address, configuration) : undefined;
  return found
    ? providerOf(found.block, found.module, configuration)
    : fallbackIdentities(configuration, [CLOUDS[name]]).find(({ role }) => role === 'default')?.provider;
}
