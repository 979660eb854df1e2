import { createHash, createHmac, randomUUID } from 'node:crypto';
import type { Pipeline } from '../pipeline.ts';
import type { Request } from '../serve.ts';
import { type Directory, formOf, tokenReply } from './directory.ts';
import { oauthError } from './errors.ts';
import { newRsaKeys, signJwt, verifyJwt } from './jwt.ts';

const POOL = '//iam.googleapis.com/projects/1234/locations/global/workloadIdentityPools/lab';
export const AUDIENCE = `${POOL}/providers/ci`;
export const JWT_TYPE = 'urn:ietf:params:oauth:token-type:jwt';
export const AWS_TYPE = 'urn:ietf:params:aws:token-type:aws4_request';
/** The one AWS identity that the pool trusts; its subject is `aws`. */
export const AWS_KEYS = { AccessKeyId: 'lab-key-id', SecretAccessKey: 'lab-secret', Token: 'lab-session' };

export const federatedName = (subject: string) => `principal:${POOL}/subject/${subject}`;

/** A workload identity pool, the OIDC issuer that it trusts, and STS. */
export function createPool(directory: Directory) {
  const issuer = newRsaKeys();
  const pipelines: Pipeline[] = [];

  function subjectOf({
    subject_token: token = '',
    subject_token_type: type,
  }: Record<string, string | undefined>) {
    if (type === AWS_TYPE) return isSignedByAws(token) ? 'aws' : undefined;
    if (type !== JWT_TYPE) return undefined;
    const ofJob = pipelines.map((pipeline) => pipeline.verify(token)).find(Boolean);
    if (ofJob?.hasEnded) return undefined;
    const claims = ofJob?.claims ?? verifyJwt(token, () => issuer.publicKey);
    return claims?.aud === AUDIENCE ? String(claims.sub) : undefined;
  }

  return {
    pipelines,
    /** What a CI system gives a job. `lifetime` is in milliseconds. */
    identityToken: (sub: string, lifetime = 300_000) =>
      signJwt(
        { sub, aud: AUDIENCE, jti: randomUUID(), exp: Math.floor((Date.now() + lifetime) / 1000) },
        issuer.privateKey,
      ),

    answerSts(request: Request) {
      const form = formOf(request);
      if (
        form.grant_type !== 'urn:ietf:params:oauth:grant-type:token-exchange' ||
        form.requested_token_type !== 'urn:ietf:params:oauth:token-type:access_token'
      ) {
        throw oauthError('invalid_request', 'Invalid grant_type or requested_token_type.');
      }
      if (form.audience !== AUDIENCE) throw oauthError('invalid_target', 'The audience is not a provider.');
      const subject = subjectOf(form);
      if (!subject)
        throw oauthError('invalid_grant', `Subject token ${form.subject_token} is stale or not trusted.`);
      const name = federatedName(subject);
      const account = directory.accounts.get(name) ?? directory.add('federated', name);
      const grant = directory.issue(account, form.scope?.split(' ') ?? []);
      return { ...tokenReply(grant), issued_token_type: form.requested_token_type };
    },
  };
}

/** Recomputes the SigV4 signature of the GetCallerIdentity request inside a subject token. */
function isSignedByAws(token: string): boolean {
  const { url, method, headers: list } = JSON.parse(decodeURIComponent(token));
  const headers = new Map<string, string>(
    list.map(({ key, value }: { key: string; value: string }) => [key.toLowerCase(), value]),
  );
  const [, keyId, scope = '', names = '', signature] =
    /Credential=([^/]+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(
      headers.get('authorization') ?? '',
    ) ?? [];
  const { host, search } = new URL(url);
  const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
  const lines = names.split(';').map((name) => `${name}:${headers.get(name)}\n`);
  const canonical = [method, '/', search.slice(1), lines.join(''), names, sha256('')].join('\n');
  const toSign = ['AWS4-HMAC-SHA256', headers.get('x-amz-date'), scope, sha256(canonical)].join('\n');
  const expected = [...scope.split('/'), toSign].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    Buffer.from(`AWS4${AWS_KEYS.SecretAccessKey}`),
  );
  return (
    signature === expected.toString('hex') &&
    keyId === AWS_KEYS.AccessKeyId &&
    host === `sts.${scope.split('/')[1]}.amazonaws.com` &&
    headers.get('x-amz-security-token') === AWS_KEYS.Token &&
    headers.get('x-goog-cloud-target-resource') === AUDIENCE
  );
}
