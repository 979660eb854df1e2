import { expect, test } from 'vitest';
import { client } from '../../../src/clouds/eks/client.ts';
import { readAccess } from '../../../src/clouds/eks/clusters.ts';
import { world } from './setup.ts';

const endpoint = (id) => `https://${id}.gr7.us-east-2.eks.amazonaws.com`;

test("a cluster is found once by its endpoint, in the endpoint's region", async () => {
  const { aws, mint, signerOf } = await world();
  const user = aws.addUser('ci');
  for (const name of 'ABCDEFG') aws.addCluster(name, { region: 'us-east-2', endpoint: endpoint(name) });
  aws.addCluster('local', { region: 'us-east-2', endpoint: endpoint('L'), outpostId: 'the-id' });
  const at = async (id) => (await mint({ env: user.env, cluster: { host: endpoint(id) } })).token;
  expect(signerOf(await at('L'), 'the-id')).toBe(user);
  const calls = aws.calls.length;
  expect(signerOf(await at('l'), 'the-id')).toBe(user);
  expect(aws.calls).toHaveLength(calls);
  expect(signerOf(await at('G'), 'G')).toBe(user);
  await expect(at('Z')).rejects.toThrow(/no EKS cluster in us-east-2/);
});

test('a cluster is gone only when AWS says so', async () => {
  const { aws, request } = await world();
  const { env } = aws.addUser('ci');
  const host = 'https://cluster.example';
  const cluster = aws.addCluster('prod', { endpoint: host, ca: 'PEM', publicAccessCidrs: ['192.0.2.0/24'] });
  const describe = (ref) => client.describe(request({ env, cluster: ref }));
  expect(await describe({ host })).toMatchObject({
    name: 'prod',
    ca: 'PEM',
    allowedRanges: ['192.0.2.0/24'],
  });
  const fix = aws.fail('deny', { action: 'DescribeCluster' });
  await expect(describe({ host: 'other.example' })).rejects.toThrow(/Allow eks:DescribeCluster/);
  fix();
  aws.deleteCluster(cluster);
  expect([await describe({ host }), await describe({ name: 'prod' })]).toEqual([undefined, undefined]);
});

test('access entries are paged, and match a role whatever its path', async () => {
  const { aws, request } = await world();
  const { env } = aws.addUser('ci');
  const role = aws.addRole('AWSReservedSSO_Admin_1', { path: '/aws-reserved/sso.amazonaws.com/eu-west-1/' });
  const others = ['a', 'b', 'c'].map((name) => aws.addRole(name).arn);
  const cluster = aws.addCluster('prod', { accessEntries: [...others, role.arn] });
  const access = (arn) => readAccess(request({ env }), arn);
  expect((await access(aws.startSession(role).arn)).entry).toBe(role.arn);
  expect((await access('arn:aws:iam::999999999999:role/a')).entry).toBeUndefined();
  cluster.authenticationMode = 'CONFIG_MAP';
  expect(await access(role.arn)).toEqual({
    clusterName: 'prod',
    region: 'eu-west-1',
    authenticationMode: 'CONFIG_MAP',
  });
});
