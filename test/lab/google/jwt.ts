import { generateKeyPairSync, type KeyObject, sign, verify } from 'node:crypto';

export type Claims = Record<string, unknown>;

/** Short keys are quick to make, and guard nothing. */
export const newRsaKeys = () => generateKeyPairSync('rsa', { modulusLength: 1024 });

export function signJwt(claims: Claims, key: KeyObject): string {
  const content = [{ alg: 'RS256', typ: 'JWT' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${content}.${sign('sha256', Buffer.from(content), key).toString('base64url')}`;
}

/** The claims of a current RS256 token, signed by the key that those claims lead to. */
export function verifyJwt(
  jwt: string,
  keyFor: (claims: Claims) => KeyObject | undefined,
): Claims | undefined {
  const [header, payload, signature] = jwt.split('.');
  if (!header || !payload || !signature || decode(header).alg !== 'RS256') return undefined;
  const claims = decode(payload);
  const key = keyFor(claims);
  const signed =
    key && verify('sha256', Buffer.from(`${header}.${payload}`), key, Buffer.from(signature, 'base64url'));
  return signed && Number(claims.exp) * 1000 > Date.now() ? claims : undefined;
}

function decode(part: string): Claims {
  try {
    return JSON.parse(Buffer.from(part, 'base64url').toString());
  } catch {
    return {};
  }
}
