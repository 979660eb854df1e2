import { DescribeClusterCommand, EKSClient, paginateListClusters } from '@aws-sdk/client-eks';
import { AssumeRoleCommand, GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { startAws } from './index.ts';
import { signEksToken } from './sign-token.ts';

beforeEach(() => void vi.stubEnv('AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED', 'true'));
const aws = await startAws();
afterAll(aws.close);
const user = aws.addUser('ci');
const role = aws.addRole('deploy', { trusts: [user], externalId: 'pipeline' });
const settings = (credentials) => ({ endpoint: aws.url, region: aws.region, credentials, maxAttempts: 1 });
const whoIs = (keys) => new STSClient(settings({ ...keys })).send(new GetCallerIdentityCommand());

test('STS checks signatures', async () => {
  expect(await whoIs(user)).toMatchObject({ Arn: user.arn });
  await expect(whoIs({ ...user, secretAccessKey: 'wrong' })).rejects.toThrow('does not match');
  await expect(whoIs(aws.startSession(role, { lifetimeMs: 0 }))).rejects.toThrow('is expired');
});

test('AssumeRole checks trust and the external id', async () => {
  const assume = (keys, ExternalId) =>
    new STSClient(settings({ ...keys })).send(
      new AssumeRoleCommand({ RoleArn: role.arn, RoleSessionName: 'run', ExternalId }),
    );
  expect((await assume(user, 'pipeline')).AssumedRoleUser.Arn).toMatch(/assumed-role\/deploy\/run$/);
  await expect(assume(user, 'other')).rejects.toThrow('not authorized');
  await expect(assume(aws.addUser('stranger'), 'pipeline')).rejects.toThrow('not authorized');
});

test('EKS pages its lists and forgets a deleted cluster', async () => {
  const client = new EKSClient(settings({ ...user }));
  const [first] = ['a', 'b', 'c'].map((name) => aws.addCluster(name));
  const pages = [];
  for await (const page of paginateListClusters({ client }, {})) pages.push(page.clusters);
  expect(pages).toEqual([['a', 'b'], ['c']]);

  aws.deleteCluster(first);
  await expect(client.send(new DescribeClusterCommand({ name: 'a' }))).rejects.toMatchObject({
    name: 'ResourceNotFoundException',
  });
});

test('a fault lasts as long as it was asked to', async () => {
  aws.fail('throttle', { times: 1 });
  await expect(whoIs(user)).rejects.toThrow('Rate exceeded');
  expect(await whoIs(user)).toMatchObject({ Arn: user.arn });
});

test('a token signed with session keys names the role', async () => {
  const token = await signEksToken(aws.startSession(role), 'prod');
  expect(aws.verifyToken(token, 'prod')).toMatchObject({ identity: { principal: role.arn } });
});

test.for([
  ['expired', 'prod', { ageMs: 16 * 60_000 }],
  ['SignatureDoesNotMatch', 'staging', {}],
  ['invalid X-Amz-Expires', 'prod', { expiresIn: 3600 }],
  ['unexpected host https://sts.example', 'prod', { host: 'sts.example' }],
])('a token is refused: %s', async ([refused, cluster, options]) => {
  expect(aws.verifyToken(await signEksToken(user, cluster, options), 'prod')).toEqual({ refused });
});
