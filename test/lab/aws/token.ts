import type { Authenticator } from '../authenticator.ts';
import type { EksCluster } from './eks.ts';
import { AwsError } from './error.ts';
import type { Iam } from './iam.ts';
import { type Signer, verifySignature } from './sigv4.ts';

export interface TokenRules {
  readonly clusterId: string;
  readonly partition: string;
  readonly now: number;
  readonly lifetimeMs?: number | undefined;
  /** An origin accepted besides the real STS hosts: a provider signs for the endpoint that it was given. */
  readonly standIn?: string | undefined;
}

export type TokenCheck = (Signer & { readonly url: URL }) | { readonly refused: string; user?: string };

const PREFIX = 'k8s-aws-v1.';
const MAX_TOKEN_BYTES = 4096;
const ALLOWED_QUERY =
  /^(Action|Version|X-Amz-(Algorithm|Credential|Date|Expires|Security-Token|Signature|SignedHeaders))$/;
const STS_HOSTS: Record<string, RegExp> = {
  aws: /^(sts\.amazonaws\.com|sts(-fips)?\.(?!cn-|us-gov-)[a-z]{2}-[a-z]+-\d\.(amazonaws\.com|api\.aws))$/,
  'aws-us-gov': /^sts(-fips)?\.us-gov-[a-z]+-\d\.(amazonaws\.com|api\.aws)$/,
  'aws-cn': /^sts\.cn-[a-z]+-\d\.(amazonaws|api\.amazonwebservices)\.com\.cn$/,
};

/** Judges a token as an EKS cluster and STS do between them. */
export function verifyEksToken(token: string, iam: Iam, rules: TokenRules): TokenCheck {
  const encoded = token.slice(PREFIX.length);
  if (token.length > MAX_TOKEN_BYTES) return { refused: 'too large' };
  if (!token.startsWith(PREFIX) || !/^[\w-]+$/.test(encoded)) return { refused: 'malformed' };
  const text = Buffer.from(encoded, 'base64url').toString();
  if (!URL.canParse(text)) return { refused: 'malformed' };
  const url = new URL(text);
  const flaw = flawIn(url, rules);
  if (flaw) return { refused: flaw };

  try {
    const headers = { host: url.host, 'x-k8s-aws-id': rules.clusterId };
    const signer = verifySignature({ method: 'GET', url, headers, body: '' }, 'sts', iam, rules.now);
    if (url.origin !== rules.standIn && signer.region !== regionOf(url.host)) {
      return { refused: 'signed for another region than its host' };
    }
    const isExpired = rules.now - signer.signedAt > (rules.lifetimeMs ?? Number.POSITIVE_INFINITY);
    return isExpired ? { refused: 'expired', user: signer.identity.principal } : { ...signer, url };
  } catch (error) {
    if (!(error instanceof AwsError)) throw error;
    return { refused: error.message.startsWith('Signature expired') ? 'expired' : error.code };
  }
}

/** The webhook's side of a cluster. Its Kubernetes user names are the ARNs of IAM users, and of roles or sessions. */
export function eksAuthenticator(cluster: EksCluster, verify: (token: string) => TokenCheck): Authenticator {
  return (token) => {
    if (!token.startsWith(PREFIX)) return undefined;
    const check = verify(token);
    if ('refused' in check) return check;
    const user = check.identity.principal;
    const { authenticationMode: mode, accessEntries, awsAuth } = cluster;
    const isKnown =
      (mode !== 'CONFIG_MAP' && accessEntries.includes(user)) ||
      (mode !== 'API' && awsAuth.includes(user.replace(/:role\/.*\//, ':role/')));
    if (!isKnown) return { refused: 'unknown identity', user };
    return { user: cluster.namesSessions ? check.identity.arn : user, issuedAt: check.signedAt };
  };
}

function flawIn(url: URL, { partition, standIn }: TokenRules): string | undefined {
  const query = url.searchParams;
  const names = [...query.keys()];
  const expires = query.get('X-Amz-Expires') ?? '';
  const isSts = url.protocol === 'https:' && STS_HOSTS[partition]?.test(url.host);
  if (!isSts && url.origin !== standIn) return `unexpected host ${url.origin}`;
  if (url.pathname !== '/') return 'unexpected path';
  if (!names.every((name) => ALLOWED_QUERY.test(name))) return 'unexpected query parameter';
  if (new Set(names).size < names.length) return 'repeated query parameter';
  if (query.get('Action') !== 'GetCallerIdentity') return 'unexpected action';
  if (!/^\d+$/.test(expires) || Number(expires) > 900) return 'invalid X-Amz-Expires';
  if (!query.get('X-Amz-SignedHeaders')?.split(';').includes('x-k8s-aws-id')) return 'cluster not signed';
  return undefined;
}

function regionOf(host: string): string | undefined {
  return host === 'sts.amazonaws.com' ? 'us-east-1' : host.split('.')[1];
}
