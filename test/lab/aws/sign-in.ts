import { createHash, createPublicKey, generateKeyPairSync, randomUUID, verify } from 'node:crypto';
import { decode } from '../azure/jwt.ts';
import type { Reply, Request } from '../serve.ts';
import type { Iam, Role } from './iam.ts';

const CLIENT_ID = 'arn:aws:signin:::devtools/same-device';
const LIFETIME_SECONDS = 900;

/** The login that `aws login` makes, and the endpoint that refreshes it. A refresh token works once. */
export function createSignIn(iam: Iam, role: Role) {
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const session = `${role.arn}/console`;
  const state = { refreshToken: randomUUID() as string, hasEnded: false };

  function keys(lifetimeMs: number) {
    const { accessKeyId, secretAccessKey, sessionToken } = iam.startSession(role, { lifetimeMs });
    return { accessKeyId, secretAccessKey, sessionToken };
  }

  function provesKey({ headers, url }: Request): boolean {
    const [header = '', payload = '', signature = ''] = String(headers.dpop).split('.');
    const [{ typ, alg, jwk }, { htm, htu, jti, iat }] = [decode(header), decode(payload)];
    const isAboutRequest =
      htm === 'POST' && htu === url.href && jti && Math.abs(Number(iat) - Date.now() / 1000) < 300;
    if (typ !== 'dpop+jwt' || alg !== 'ES256' || !isAboutRequest) return false;
    const key = createPublicKey({ key: Object(jwk), format: 'jwk' });
    const [signed, raw] = [Buffer.from(`${header}.${payload}`), Buffer.from(signature, 'base64url')];
    return key.equals(publicKey) && verify('sha256', signed, { key, dsaEncoding: 'ieee-p1363' }, raw);
  }

  return {
    role,
    state,
    /** The lines of the profile. */
    profile: `login_session = ${session}\nregion = eu-west-1\n`,
    /** The cache's path under the home folder. */
    path: `.aws/login/cache/${createHash('sha256').update(session).digest('hex')}.json`,
    /** The cache's text, with keys that have this long to live. */
    cache: (lifetimeMs: number) =>
      JSON.stringify({
        accessToken: {
          ...keys(lifetimeMs),
          accountId: role.arn.split(':')[4],
          expiresAt: new Date(Date.now() + lifetimeMs).toISOString(),
        },
        tokenType: 'aws_sigv4',
        idToken: 'id-token',
        clientId: CLIENT_ID,
        refreshToken: state.refreshToken,
        dpopKey: privateKey.export({ type: 'sec1', format: 'pem' }),
      }),

    answer(request: Request): Reply {
      const { clientId, grantType, refreshToken } = JSON.parse(request.body);
      if (clientId !== CLIENT_ID || grantType !== 'refresh_token' || !provesKey(request))
        return refuse(400, 'ValidationException', 'INVALID_REQUEST');
      if (state.hasEnded || refreshToken !== state.refreshToken)
        return refuse(401, 'AccessDeniedException', 'TOKEN_EXPIRED');
      state.refreshToken = randomUUID();
      const issued = { accessToken: keys(LIFETIME_SECONDS * 1000), refreshToken: state.refreshToken };
      return { body: { ...issued, tokenType: 'aws_sigv4', expiresIn: LIFETIME_SECONDS } };
    },
  };
}

function refuse(status: number, type: string, error: string): Reply {
  return {
    status,
    headers: { 'x-amzn-errortype': type },
    body: { error, message: 'The request was refused.' },
  };
}
