import { TfauthError } from '../../base/errors.ts';
import type { CloudRequest, TokenInfo } from '../cloud.ts';
import { type AwsConfig, readAwsConfig, stsEndpoint } from './config.ts';
import type { Keys } from './credentials/types.ts';
import { isStsHost } from './endpoints.ts';
import { callAws } from './http.ts';
import { signToken } from './sign.ts';
import { CLUSTER_HEADER, presignedUrl, principalOf, readToken } from './token.ts';

const PARAMETERS =
  /^(?:Action|Version|X-Amz-(?:Algorithm|Credential|Date|Expires|Security-Token|Signature|SignedHeaders))$/;
const EXPIRED = /^(?:ExpiredToken(?:Exception)?|RequestExpired|InvalidClientTokenId)$/;
/** No cluster can have this name, so a token that signs it gives access to none. */
const NO_CLUSTER = '-';

/** Sends the token's request to STS, as the cluster would. */
export async function identify(
  token: string,
  request: CloudRequest,
  clusterId: (request: CloudRequest) => Promise<string>,
): Promise<TokenInfo> {
  const config = readAwsConfig(request);
  const url = trustedUrl(token, config);
  const arn = await callerOf(url, await clusterId(request), config, request.signal);
  return arn
    ? { ...readToken(token), principal: principalOf(arn), expired: false }
    : { ...readToken(token), expired: true };
}

/** Whether STS accepts these keys now. No permission is needed to ask. */
export async function acceptsKeys(keys: Keys, config: AwsConfig, signal: AbortSignal): Promise<boolean> {
  const token = await signToken(keys, stsEndpoint(config), NO_CLUSTER, Date.now());
  return (await callerOf(trustedUrl(token, config), NO_CLUSTER, config, signal)) !== undefined;
}

/** Returns the ARN that signed the request, or undefined when the request or its keys have expired. */
async function callerOf(
  url: URL,
  id: string,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<string | undefined> {
  const reply = await callAws(url, { headers: { [CLUSTER_HEADER]: id } }, config, signal);
  const arn = field(reply.body, 'Arn');
  if (reply.status === 200 && arn) return arn;
  const code = /^\w{1,64}$/.exec(field(reply.body, 'Code') ?? '')?.[0] ?? `HTTP ${reply.status}`;
  const isLate = /^(?:Signature|Request has) expired/.test(field(reply.body, 'Message') ?? '');
  if (EXPIRED.test(code) || isLate) return undefined;
  // STS's own message is left out: it can quote the request.
  throw new TfauthError(
    code === 'SignatureDoesNotMatch'
      ? `STS does not accept the token's signature for the cluster "${id}". Check the cluster's name and the clock`
      : `STS did not say whose token this is (${code}). Try again later`,
  );
}

/** Returns the token's URL if it is a plain GetCallerIdentity request to AWS's STS or the configured one. */
export function trustedUrl(token: string, config: AwsConfig): URL {
  const url = presignedUrl(token);
  const names = [...(url?.searchParams.keys() ?? [])];
  if (
    url?.searchParams.get('Action') !== 'GetCallerIdentity' ||
    url.username + url.password !== '' ||
    new Set(names).size !== names.length ||
    !names.every((name) => PARAMETERS.test(name))
  ) {
    throw new TfauthError('the token is not a valid EKS token. Check where its value comes from');
  }
  const own = stsEndpoint(config);
  const path = (of: URL) => of.pathname.replace(/\/$/, '');
  const isOwn = url.origin === own.url.origin && path(url) === path(own.url);
  const isGenuine = url.protocol === 'https:' && url.pathname === '/' && isStsHost(url.host, own.region);
  if (isOwn || isGenuine) return url;
  throw new TfauthError(
    `the token is not addressed to STS in this partition or to ${own.url.host}, so tfauth did not send it. ` +
      'Check where its value comes from',
  );
}

/** A text field of STS's reply, which is XML unless an endpoint prefers JSON. */
function field(body: string, name: string): string | undefined {
  const match = new RegExp(`<${name}>([^<]*)<|"${name}"\\s*:\\s*"([^"]*)"`).exec(body);
  return match?.[1] ?? match?.[2];
}
