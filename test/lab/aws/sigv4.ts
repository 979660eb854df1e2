// Written from the specification and sharing nothing with the product's signer, so that it can disagree.
import { createHash, createHmac } from 'node:crypto';
import type { Request } from '../serve.ts';
import { AwsError } from './error.ts';
import type { Iam, Identity } from './iam.ts';

export interface Signer {
  readonly identity: Identity;
  readonly region: string;
  readonly signedAt: number;
}

const ALGORITHM = 'AWS4-HMAC-SHA256';
const MAX_AGE_MS = 15 * 60_000;
const MAX_AHEAD_MS = 5 * 60_000;

/** Who signed this request, in its header or its query. Throws what AWS would answer. */
export function verifySignature(request: Request, service: string, iam: Iam, now: number): Signer {
  const claim = readClaim(request);
  const [keyId = '', day = '', region = ''] = claim.credential.split('/');
  const identity = iam.identities.get(keyId);
  if (!identity || identity.sessionToken !== claim.sessionToken) {
    throw new AwsError(403, 'InvalidClientTokenId', 'The security token included in the request is invalid.');
  }

  const scope = [day, region, service, 'aws4_request'];
  const digest = sha256(canonicalRequest(request, claim.signedHeaders, service));
  const key = scope.reduce<Buffer>(hmac, Buffer.from(`AWS4${identity.secretAccessKey}`));
  const expected = hmac(key, [ALGORITHM, claim.date, scope.join('/'), digest].join('\n')).toString('hex');
  const wellFormed =
    claim.algorithm === ALGORITHM &&
    claim.credential === [keyId, ...scope].join('/') &&
    claim.date.startsWith(day) &&
    claim.signedHeaders.includes('host');
  if (!wellFormed || claim.signature !== expected) {
    throw mismatch('The request signature we calculated does not match the signature you provided.');
  }

  const signedAt = Date.parse(claim.date.replace(/^(....)(..)(..)T(..)(..)(..)Z$/, '$1-$2-$3T$4:$5:$6Z'));
  if (!(now - signedAt <= MAX_AGE_MS)) throw mismatch(`Signature expired: ${claim.date} is too early`);
  if (signedAt - now > MAX_AHEAD_MS) throw mismatch(`Signature not yet current: ${claim.date} is too late`);
  if (identity.expiresAt !== undefined && now >= identity.expiresAt) {
    throw new AwsError(403, 'ExpiredToken', 'The security token included in the request is expired');
  }
  return { identity, region, signedAt };
}

function readClaim({ url, headers }: Request) {
  const { authorization } = headers;
  if (!authorization && !url.searchParams.has('X-Amz-Signature')) {
    throw new AwsError(403, 'MissingAuthenticationToken', 'Request is missing Authentication Token');
  }
  const query = (name: string) => url.searchParams.get(`X-Amz-${name}`) ?? undefined;
  const part = (name: string) =>
    (authorization ? new RegExp(`${name}=([^, ]+)`).exec(authorization)?.[1] : query(name)) ?? '';
  const field = (name: string) =>
    authorization ? headers[`x-amz-${name.toLowerCase()}`]?.toString() : query(name);
  return {
    algorithm: authorization ? authorization.split(' ')[0] : query('Algorithm'),
    credential: part('Credential'),
    signedHeaders: part('SignedHeaders').split(';'),
    signature: part('Signature'),
    date: field('Date') ?? '',
    sessionToken: field('Security-Token'),
  };
}

function canonicalRequest(
  { method, url, headers, body }: Request,
  signedHeaders: string[],
  service: string,
): string {
  const query = [...url.searchParams]
    .filter(([name]) => name !== 'X-Amz-Signature')
    // A space sorts before every encoded character, so this orders by name and then by value.
    .map(([name, value]) => `${encode(name)} ${encode(value)}`)
    .sort()
    .map((pair) => pair.replace(' ', '='));
  return [
    method,
    // Every service but S3 encodes the path a second time.
    service === 's3' ? url.pathname : url.pathname.split('/').map(encode).join('/'),
    query.join('&'),
    ...signedHeaders.map((name) => `${name}:${`${headers[name] ?? ''}`.trim().replace(/\s+/g, ' ')}`),
    '',
    signedHeaders.join(';'),
    sha256(body),
  ].join('\n');
}

const mismatch = (message: string) => new AwsError(403, 'SignatureDoesNotMatch', message);
const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest();
const encode = (text: string) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
