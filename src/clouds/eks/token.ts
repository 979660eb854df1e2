import { MINUTE } from '../../base/duration.ts';
import type { Principal, TokenFacts } from '../cloud.ts';

export const TOKEN_PREFIX = 'k8s-aws-v1.';
/** The lifetime counts from the signing date. The cluster ignores `X-Amz-Expires`. */
export const TOKEN_LIFETIME = 15 * MINUTE;
/** The signed header that ties a token to one cluster. */
export const CLUSTER_HEADER = 'x-k8s-aws-id';

const MAX_TOKEN_LENGTH = 64 * 1024;

export function readToken(token: string): TokenFacts {
  const query = presignedUrl(token)?.searchParams;
  if (!query) return {};
  const issuedAt = parseSigningDate(query.get('X-Amz-Date') ?? '');
  return {
    issuedAt,
    expiresAt: issuedAt === undefined ? undefined : issuedAt + TOKEN_LIFETIME,
    signer: /^([^/]+)\//.exec(query.get('X-Amz-Credential') ?? '')?.[1],
  };
}

/** The request inside a token. Whoever wrote the token chose every part of it, the host included. */
export function presignedUrl(token: string): URL | undefined {
  if (token.length > MAX_TOKEN_LENGTH || !token.startsWith(TOKEN_PREFIX)) return undefined;
  const url = Buffer.from(token.slice(TOKEN_PREFIX.length), 'base64url').toString();
  return URL.canParse(url) ? new URL(url) : undefined;
}

function parseSigningDate(text: string): number | undefined {
  const iso = text.replace(/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/, '$1-$2-$3T$4:$5:$6.000Z');
  const date = new Date(iso);
  // The round trip refuses dates that JavaScript would roll over, such as 31 February.
  return iso !== text && date.toJSON() === iso ? date.getTime() : undefined;
}

/** Normalises a role's ARN, which STS writes with a session and IAM with a path. */
export function principalOf(arn: string): Principal {
  const [, partition, account, kind, rest = ''] =
    /^arn:([^:]+):(?:iam|sts)::([^:]*):(assumed-role|role)\/(.+)$/.exec(arn) ?? [];
  if (!kind) return { id: arn, label: arn };
  const segments = rest.split('/');
  const id = `arn:${partition}:iam::${account}:role/${segments.at(kind === 'role' ? -1 : -2) ?? rest}`;
  return { id, label: id };
}
