import { createHash, createHmac, type Hash, type Hmac } from 'node:crypto';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Endpoint } from './config.ts';
import type { Keys } from './credentials/types.ts';
import { CLUSTER_HEADER, TOKEN_PREFIX } from './token.ts';

/** A token is a presigned `GetCallerIdentity` request, which the cluster sends on to STS. */
export async function signToken(keys: Keys, sts: Endpoint, clusterId: string, at: number): Promise<string> {
  const { url, region } = sts;
  const signer = new SignatureV4({ service: 'sts', region, credentials: keys, sha256: Sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: url.host, [CLUSTER_HEADER]: clusterId },
    },
    // The AWS CLI sends 60 seconds too. Clusters refuse the signer's default of an hour.
    { expiresIn: 60, signingDate: new Date(at) },
  );
  const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return TOKEN_PREFIX + Buffer.from(`${url.origin}${url.pathname}?${search.join('&')}`).toString('base64url');
}

type Data = string | ArrayBuffer | ArrayBufferView;

class Sha256 {
  readonly #hash: Hash | Hmac;

  constructor(secret?: Data) {
    this.#hash = secret === undefined ? createHash('sha256') : createHmac('sha256', bytes(secret));
  }

  update(data: Data): void {
    this.#hash.update(bytes(data));
  }

  async digest(): Promise<Uint8Array> {
    return this.#hash.digest();
  }
}

function bytes(data: Data): string | Uint8Array {
  if (typeof data === 'string') return data;
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}
