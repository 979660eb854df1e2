import type { Step } from '../advice/commands.ts';
import type { Evidence } from '../evidence/types.ts';
import { known, type Verdict } from './conclusion.ts';

const cause = 'aws-auth-missing';

/** For a cluster that answers, and accepts the block's identity. */
export function awsAuth({ hasAwsAuth, cloudInfo }: Evidence): Verdict | undefined {
  const mode = cloudInfo?.authenticationMode;
  const facts = known([
    ['endpoint', 'answers'],
    ['aws-auth', hasAwsAuth !== undefined && (hasAwsAuth ? 'exists now' : 'does not exist')],
    ['auth mode', mode],
  ]);
  if (mode === 'API')
    return { cause, headline: 'The cluster uses access entries only', facts, steps: [USE_ENTRIES] };
  if (hasAwsAuth === undefined) return undefined;
  return hasAwsAuth
    ? { cause, headline: 'The aws-auth ConfigMap is there now', facts, steps: [TOO_EARLY] }
    : { cause, headline: 'The aws-auth ConfigMap is really missing', facts, steps: [CREATE] };
}

const USE_ENTRIES: Step = {
  text: 'It ignores aws-auth. Remove this resource, and for each mapping add an entry, with its policies:',
  snippet: `resource "aws_eks_access_entry" "NAME" {
  cluster_name  = CLUSTER
  principal_arn = ROLE_ARN
}`,
};

const TOO_EARLY: Step = {
  guess: true,
  text: 'The run read it before EKS had made it. Run again, and let the resource depend on the node group.',
};

const CREATE: Step = {
  text: 'EKS makes it with the first managed node group or Fargate profile, so depend on that. If the cluster will have neither, create it empty and run again:',
  commands: ['kubectl create configmap aws-auth --namespace=kube-system'],
};
