import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { MINUTE } from '../../../src/base/duration.ts';
import { client } from '../../../src/clouds/eks/client.ts';
import { readAwsConfig } from '../../../src/clouds/eks/config.ts';
import { routeTo } from '../../../src/clouds/eks/http.ts';
import { trustedUrl } from '../../../src/clouds/eks/identify.ts';
import { eks } from '../../../src/clouds/eks/index.ts';
import { world } from './setup.ts';

const encode = (url) => `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;

afterEach(() => vi.useRealTimers());

test.each([
  ['aws', {}, 'sts.eu-west-1.amazonaws.com'],
  ['aws', { sts_region: 'us-east-2', use_fips_endpoint: 'true' }, 'sts-fips.us-east-2.amazonaws.com'],
  ['aws', { use_dualstack_endpoint: true }, 'sts.eu-west-1.api.aws'],
  ['aws-cn', { region: 'cn-north-1' }, 'sts.cn-north-1.amazonaws.com.cn'],
  ['aws-us-gov', { region: 'us-gov-west-1', use_fips_endpoint: true }, 'sts.us-gov-west-1.amazonaws.com'],
])('in %s, %j signs for %s', async (partition, args, host) => {
  const { aws, mint } = await world({ partition });
  const user = aws.addUser('ci');
  const { token, issuedAt, expiresAt } = await mint({ args, env: { ...user.env, AWS_ENDPOINT_URL: '' } });
  expect(aws.verifyToken(token, 'prod', { standIn: undefined }).url.host).toBe(host);
  expect(eks.read(token)).toEqual({ issuedAt, expiresAt, signer: user.accessKeyId });
});

test('only genuine STS hosts of the partition are trusted with a token', async () => {
  const config = readAwsConfig((await world()).request());
  const check = (base, query = 'Action=GetCallerIdentity') => trustedUrl(encode(`${base}?${query}`), config);
  for (const host of ['sts.amazonaws.com', 'sts.us-west-2.amazonaws.com', 'sts-fips.us-east-1.api.aws']) {
    expect(check(`https://${host}/`).host).toBe(host);
  }
  for (const base of [
    'http://sts.amazonaws.com/',
    'https://sts.amazonaws.com:8443/',
    'https://sts.amazonaws.com/path',
    'https://sts.amazonaws.com.example/',
    'https://sts.s3-us-west-2.amazonaws.com/',
    'https://sts.cn-north-1.amazonaws.com.cn/',
    'https://sts.us-gov-west-1.amazonaws.com/',
  ]) {
    expect(() => check(base)).toThrow(/did not send it/);
  }
  for (const query of [
    'Action=AssumeRole',
    'Action=GetCallerIdentity&Action=X',
    'Action=GetCallerIdentity&A=1',
  ]) {
    expect(() => check('https://sts.amazonaws.com/', query)).toThrow(/not a valid EKS token/);
  }
});

test('identify names the role, and calls a token expired only when STS does', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const [{ aws, mint, request }, other] = [await world(), await world()];
  const { token } = await mint({ env: aws.startSession(aws.addRole('deploy', { path: '/team/' })).env });
  const principal = { id: 'arn:aws:iam::111122223333:role/deploy' };
  expect(await client.identify(token, request())).toMatchObject({ expired: false, principal });
  await expect(client.identify(token, request({ cluster: { name: 'dev' } }))).rejects.toThrow(
    /cluster "dev"/,
  );
  aws.fail('throttle', { times: 1 });
  await expect(client.identify(token, request())).rejects.toThrow(/Throttling/);
  vi.advanceTimersByTime(16 * MINUTE);
  expect((await client.identify(token, request())).expired).toBe(true);

  const calls = aws.calls.length;
  await expect(client.identify(token, other.request())).rejects.toThrow(/did not send it/);
  expect(aws.calls).toHaveLength(calls);
});

test('proxy arguments beat the environment', async () => {
  const { request } = await world();
  const proxy = (args, HTTPS_PROXY) =>
    routeTo(new URL('https://sts.example'), readAwsConfig(request({ args, env: { HTTPS_PROXY } }))).proxy;
  expect(proxy({ https_proxy: 'http://a' }, 'http://b')).toBe('http://a');
  expect(proxy({ http_proxy: 'http://a' }, 'http://b')).toBe('http://b');
  expect(proxy({ http_proxy: 'http://a' }, '')).toBe('http://a');
  expect(proxy({ no_proxy: '.example' }, 'http://b')).toBeUndefined();
});

test('read gives a real time or none, whatever the input', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.stringMatching(/^\d{4}[01]\d[0-3]\dT[0-2]\d{5}Z$/));
  const tokens = text.chain((value) =>
    fc.constantFrom(value, `k8s-aws-v1.${value}`, encode(value), encode(`https://h/?X-Amz-Date=${value}`)),
  );
  fc.assert(
    fc.property(tokens, (token) => Number.isFinite(eks.read(token).issuedAt ?? 0)),
    { seed: 1, numRuns: 1000 },
  );
  expect(eks.read(encode('https://h/?X-Amz-Date=20260231T000000Z')).issuedAt).toBeUndefined();
});
