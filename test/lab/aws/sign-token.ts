import { createHash, createHmac } from 'node:crypto';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Identity } from './iam.ts';

/** An EKS token made without tfauth. With `ageMs` it is born old, so a test need not wait for an expired one. */
export async function signEksToken(
  { accessKeyId, secretAccessKey, sessionToken }: Identity,
  clusterName: string,
  options: Options = {},
): Promise<string> {
  const { ageMs = 0, region = 'eu-west-1', expiresIn = 60 } = options;
  const { protocol, host } = new URL(
    options.origin ?? `https://${options.host ?? `sts.${region}.amazonaws.com`}`,
  );
  const credentials = { accessKeyId, secretAccessKey, sessionToken };
  const { query } = await new SignatureV4({ service: 'sts', region, credentials, sha256: Sha256 }).presign(
    {
      method: 'GET',
      protocol,
      hostname: host,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host, 'x-k8s-aws-id': clusterName },
    },
    { expiresIn, signingDate: new Date(Date.now() - ageMs) },
  );
  const url = `${protocol}//${host}/?${new URLSearchParams(query as Record<string, string>)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;
}

interface Options {
  readonly ageMs?: number;
  readonly region?: string;
  readonly host?: string;
  /** In place of `host`: a mock's URL, so that it can be asked whose the token is. */
  readonly origin?: string;
  readonly expiresIn?: number;
}

class Sha256 {
  readonly #hash;

  constructor(secret?: unknown) {
    this.#hash = secret ? createHmac('sha256', secret as Uint8Array) : createHash('sha256');
  }

  update(data: unknown): void {
    this.#hash.update(data as Uint8Array);
  }

  async digest(): Promise<Uint8Array> {
    return this.#hash.digest();
  }
}
