import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { aks } from '../../../src/clouds/aks/index.ts';
import { AKS_AUDIENCE as aud } from '../../lab/azure/tenant.ts';

const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
const jwt = (claims) => `${encode({ typ: 'JWT', alg: 'RS256' })}.${encode(claims)}.c2lnbmF0dXJl`;
const pattern = new RegExp(aks.tokenPattern);

describe('tokenPattern', () => {
  it('finds the audience wherever it falls, whatever surrounds it', () => {
    const text = fc.option(fc.string({ unit: 'grapheme' }), { nil: undefined });
    fc.assert(
      fc.property(text, text, (before, after) => pattern.test(jwt({ before, aud, after }))),
      { seed: 1 },
    );
  });

  it.each([
    ['a service account', jwt({ aud: ['https://kubernetes.default.svc'], sub: 'system:serviceaccount:a:b' })],
    ['a service account with that audience', jwt({ aud: [aud], sub: 'system:serviceaccount:a:b' })],
    ['Resource Manager', jwt({ aud: 'https://management.azure.com', appid: aud })],
    ['a longer audience', jwt({ aud: `${aud}0` })],
    ['a token inside other text', `Bearer ${jwt({ aud })}`],
    ['EKS', `k8s-aws-v1.${encode({ aud })}`],
    ['nothing', ''],
  ])('passes over %s', (_, token) => expect(token).not.toMatch(pattern));

  it("has no capture group, which would make HCL's regex() return a list", () => {
    expect(pattern.exec(jwt({ aud }))).toHaveLength(1);
  });
});

describe('read', () => {
  it("gives the principal, and the times without Entra's backdating", () => {
    expect(aks.read(jwt({ iat: 100, exp: 4000, tid: 'T', oid: 'O', appid: 'A' }))).toEqual({
      issuedAt: 400_000,
      expiresAt: 4_000_000,
      principal: { id: 't/o', label: 'application A (object ID O)' },
      signer: 't/o',
    });
  });

  it('names a user, not the program that the user logged in with', () => {
    const { principal } = aks.read(jwt({ tid: 't', oid: 'o', appid: 'az', upn: 'ops@example.com' }));
    expect(principal).toEqual({ id: 't/o', label: 'ops@example.com (object ID o)' });
  });

  it.each([null, [], 'text', { exp: '1', iat: -1 }, { exp: 1e300 }, { tid: 't', oid: '\u001b[2J' }])(
    'makes nothing of the claims %j',
    (claims) => expect(aks.read(jwt(claims))).toEqual({}),
  );

  it('never throws', () => {
    const tokens = fc.oneof(fc.string({ unit: 'binary' }), fc.jsonValue().map(jwt));
    fc.assert(
      fc.property(tokens, (token) => typeof aks.read(token) === 'object'),
      { seed: 1 },
    );
  });
});

describe('pin', () => {
  it('chooses the principal only when it names a client', () => {
    const entry = { cloud: 'aks', name: 'prod', resourceGroup: 'rg', subscriptionId: 's' } as const;
    expect(aks.pin(entry)).toEqual({
      arguments: { subscription_id: 's' },
      cluster: { name: 'prod', location: 'rg' },
      choosesPrincipal: false,
    });
    expect(aks.pin({ cloud: 'aks', clientId: 'c', tenantId: 't', environment: 'china' })).toMatchObject({
      arguments: { client_id: 'c', tenant_id: 't', environment: 'china' },
      choosesPrincipal: true,
    });
  });
});
