// The calls that manage access entries and their policies.
import type { EksCluster } from './eks.ts';
import { AwsError } from './error.ts';

export type Policies = Map<string, { policyArn: string; accessScope: object }[]>;

const POLICY = /^arn:[\w-]+:eks::aws:cluster-access-policy\/AmazonEKS(\w+)Policy$/;
const TIMES = { createdAt: 1_700_000_000, associatedAt: 1_700_000_000, modifiedAt: 1_700_000_000 };

export function answerAccess(action: string, cluster: EksCluster, given): object {
  const { principalArn, policyArn, accessScope } = given;
  const ids = { clusterName: cluster.name, principalArn };
  const accessEntry = { ...ids, ...TIMES, type: 'STANDARD', username: principalArn, kubernetesGroups: [] };
  const isKnown = cluster.accessEntries.includes(principalArn);
  if (action === 'CreateAccessEntry') {
    if (!/^arn:[\w-]+:iam::\d{12}:(role|user)\//.test(principalArn))
      throw new AwsError(400, 'InvalidParameterException', 'The principalArn parameter format is not valid');
    if (isKnown) {
      const message = 'The specified access entry resource is already in use on this cluster.';
      throw new AwsError(409, 'ResourceInUseException', message);
    }
    cluster.accessEntries.push(principalArn);
    return { accessEntry };
  }
  if (!isKnown)
    throw new AwsError(404, 'ResourceNotFoundException', 'The specified principalArn could not be found.');
  if (action === 'DescribeAccessEntry') return { accessEntry };
  const policies = cluster.policies.get(principalArn) ?? [];
  if (action === 'ListAssociatedAccessPolicies') return { ...ids, associatedAccessPolicies: policies };

  const others = policies.filter((each) => each.policyArn !== policyArn);
  if (action === 'AssociateAccessPolicy') {
    if (!POLICY.test(policyArn))
      throw new AwsError(404, 'ResourceNotFoundException', 'The specified policyArn could not be found.');
    const associatedAccessPolicy = { policyArn, accessScope, ...TIMES };
    setPolicies(cluster, principalArn, [...others, associatedAccessPolicy], cluster.accessDelayMs);
    return { ...ids, associatedAccessPolicy };
  }
  const isWhole = action === 'DeleteAccessEntry';
  if (isWhole) cluster.accessEntries = cluster.accessEntries.filter((arn) => arn !== principalArn);
  setPolicies(cluster, principalArn, isWhole ? [] : others, 0);
  return {};
}

function setPolicies(cluster: EksCluster, arn: string, policies, delayMs: number): void {
  cluster.policies.set(arn, policies);
  const writes = policies.some(({ policyArn }) => !/View/.test(policyArn));
  cluster.server?.setRights(arn, writes ? 'admin' : policies.length > 0 ? 'read' : 'none', delayMs);
}
