import { expect, test } from 'vitest';
import { CLOUDS } from '../../../src/clouds/registry.ts';
import { namesAnotherCluster, pointsElsewhere } from '../../../src/diagnosis/evidence/checks/unrecorded.ts';
import { cloudTargetOf } from '../../../src/diagnosis/evidence/cloud-target.ts';
import { findKubernetesBlocks } from '../../../src/live/providers/blocks.ts';
import { configurationOf } from '../../run/support.ts';

const tokenFor = (host, region) =>
  `k8s-aws-v1.${Buffer.from(`https://${host}/?X-Amz-Credential=KEY/20260101/${region}/sts/aws4_request`).toString('base64url')}`;

test.each([
  ['eks', { a: ['arn:aws:iam::111122223333:role/a arn:aws:iam::aws:policy/b'] }, false],
  ['eks', { region: 'eu-west-1', availability_zone: 'eu-west-1a', owner_id: '111122223333' }, false],
  ['eks', { token: tokenFor('sts.eu-west-1.amazonaws.com', 'eu-west-1') }, false],
  ['eks', { token: tokenFor('sts.amazonaws.com', 'us-east-1') }, false],
  ['eks', { token: tokenFor('sts.us-east-2.amazonaws.com', 'us-east-2') }, true],
  ['eks', { a: ['arn:aws:iam::444455556666:role/a'] }, true],
  ['eks', { arn: 'arn:aws:ec2:us-east-1:111122223333:vpc/a' }, true],
  ['eks', { endpoint: 'https://a.gr7.us-east-1.eks.amazonaws.com' }, true],
  ['eks', { region: 'us-east-2' }, true],
  ['eks', { availability_zone: 'us-east-2b' }, true],
  ['eks', { account_id: '444455556666' }, true],
  ['gke', { id: 'projects/shop/global/networks/a' }, false],
  ['gke', { id: 'projects/other/global/networks/a' }, true],
  ['aks', { id: '/subscriptions/other/resourceGroups/a' }, true],
])('on %s, whether %j points elsewhere: %s', (cloud, attributes, expected) => {
  const place = cloud === 'eks' ? { account: '111122223333', region: 'eu-west-1' } : { account: 'shop' };
  expect(pointsElsewhere([{ attributes }], cloud, place)).toBe(expected);
});

test.each([
  ['aws_eks_cluster_auth', { name: 'prod' }, false],
  ['aws_eks_cluster_auth', { name: 'staging' }, true],
  ['aws_eks_addon', { cluster_name: 'staging' }, true],
  ['aws_eks_addon', { cluster_name: 'recorded' }, false],
  ['aws_ecs_service', { cluster: 'staging' }, false],
])('whether %s with %j names another cluster than prod: %s', (type, attributes, expected) => {
  const state = [
    { type, attributes },
    { type: 'aws_eks_cluster', attributes: { name: 'recorded' } },
  ];
  expect(namesAnotherCluster(state, CLOUDS.eks, 'prod')).toBe(expected);
});

const ENDPOINT = 'aws_eks_cluster.a[0].endpoint';

test.each([
  [`try(${ENDPOINT}, null)`, '1', undefined, true],
  [`try(${ENDPOINT}, null)`, '0', undefined, false],
  [`try(${ENDPOINT}, null)`, 'var.unknown', undefined, false],
  [`try(${ENDPOINT}, var.host)`, '1', undefined, false],
  [`try(${ENDPOINT}, "https://192.0.2.1")`, '1', 'https://192.0.2.1', false],
])(
  'with host = %s and count = %s (%s), the missing cluster is the only one: %s',
  async (written, count, host, expected) => {
    const text = `resource "aws_eks_cluster" "a" {\ncount = ${count}\nname = "prod"\n}\nprovider "kubernetes" {\nhost = ${written}\n}`;
    const configuration = await configurationOf({ '': text });
    const query = {
      context: { configuration, env: {}, folder: '.' },
      state: async () => [],
      value: async (asked) => (asked.startsWith('var.') ? undefined : { value: JSON.parse(asked) }),
    };
    const [block] = findKubernetesBlocks(configuration);
    expect((await cloudTargetOf(block, { access: host && { host } }, query)).isUnbuilt).toBe(expected);
  },
);
