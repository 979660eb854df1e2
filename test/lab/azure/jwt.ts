import { constants, generateKeyPairSync, type KeyObject, randomUUID, sign, verify } from 'node:crypto';

export type Claims = Record<string, unknown>;

/** Signs JWTs with a key of its own, and knows them again. */
export function createIssuer(iss: string) {
  const { privateKey, publicKey } = generateKeyPairSync('ed25519');
  return {
    sign(claims: Claims): string {
      const parts = [
        { typ: 'JWT', alg: 'EdDSA' },
        { ...claims, iss, jti: randomUUID() },
      ];
      const body = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
      return `${body}.${sign(null, Buffer.from(body), privateKey).toString('base64url')}`;
    },
    verify: (jwt: string) => verified(jwt, publicKey),
  };
}

/** The claims of a JWT that this key signed. */
export function verified(jwt: string, key: KeyObject): Claims | undefined {
  const [header = '', payload = '', signature = ''] = jwt.split('.');
  const digest = key.asymmetricKeyType === 'rsa' ? 'sha256' : null;
  const padding = decode(header).alg === 'PS256' ? constants.RSA_PKCS1_PSS_PADDING : undefined;
  const signed = Buffer.from(`${header}.${payload}`);
  return verify(digest, signed, { key, padding }, Buffer.from(signature, 'base64url'))
    ? decode(payload)
    : undefined;
}

export function decode(part = ''): Claims {
  try {
    return JSON.parse(Buffer.from(part, 'base64url').toString());
  } catch {
    return {};
  }
}

export const seconds = (milliseconds: number) => Math.floor(milliseconds / 1000);
export const expired = (claims: Claims) => !(Number(claims.exp) * 1000 > Date.now());
