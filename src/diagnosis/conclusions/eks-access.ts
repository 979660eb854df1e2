import { eksEntry, eksPolicy } from '../advice/access.ts';
import type { Step } from '../advice/commands.ts';
import type { AdviceValues } from '../advice-values.ts';
import type { Evidence } from '../evidence/types.ts';
import { knownFacts } from '../findings.ts';
import type { Conclusion } from './conclusion.ts';

/** How to give access to a principal that an EKS cluster refuses. */
export function grantEksAccess(
  evidence: Evidence,
  values: AdviceValues,
): Pick<Conclusion, 'facts' | 'steps'> {
  const { authenticationMode: mode, entry, problem } = evidence.cloudInfo ?? {};
  const facts = knownFacts([
    ['auth mode', mode],
    ['entry', mode !== 'CONFIG_MAP' && (entry === null ? 'none for this principal' : entry)],
    ['cloud', problem],
  ]);
  const { otherSigner } = evidence;
  const steps = [
    ...(otherSigner?.isAccepted ? [signAsProvider(otherSigner.principal)] : []),
    entry ? recreateEntry(values) : mode === 'CONFIG_MAP' ? addMapping(evidence) : addEntry(evidence, values),
  ];
  return { facts, steps };
}

function signAsProvider(principal: string): Step {
  const text = "The cluster accepts the aws provider's identity. To sign as that, ";
  return principal.includes(':role/')
    ? { text: `${text}add to the exec block's args:`, snippet: `"--role-arn", "${principal}"` }
    : { text: `${text}give the exec block the provider's profile, and no role.` };
}

function addEntry(evidence: Evidence, values: AdviceValues): Step {
  const condition = evidence.cloudInfo?.authenticationMode ? 'An' : 'If the cluster uses access entries, an';
  return {
    text: `${condition} administrator can add an entry. The policy below allows everything; choose a narrower one if you can:`,
    commands: [eksEntry('create-access-entry', values), eksPolicy(values)],
  };
}

function recreateEntry(values: AdviceValues): Step {
  return {
    guess: true,
    text: 'The entry is seconds old, or the principal was deleted and made again, which voids it. If waiting does not help, note its policies and groups, and make it again:',
    commands: [eksEntry('delete-access-entry', values), eksEntry('create-access-entry', values)],
  };
}

function addMapping({ principal = 'ROLE_ARN' }: Evidence): Step {
  const kind = principal.includes(':user/') ? 'user' : 'role';
  const list = kind === 'user' ? 'mapUsers' : 'mapRoles';
  const name = principal.replace(/.*\//, '');
  return {
    text: `An administrator can add it under ${list} in aws-auth${kind === 'role' ? ", with no path in the role's ARN" : ''}. The group below allows everything; choose a narrower one if you can:`,
    commands: ['kubectl edit configmap aws-auth --namespace=kube-system'],
    snippet: [`- ${kind}arn: ${principal}`, `  username: ${name}`, '  groups: ["system:masters"]'].join('\n'),
  };
}

/** Explains a missing aws-auth ConfigMap in a cluster that accepts the block's identity. */
export function awsAuth({ hasAwsAuth, cloudInfo }: Evidence): Conclusion | undefined {
  const cause = 'aws-auth-missing';
  const mode = cloudInfo?.authenticationMode;
  const facts = knownFacts([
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
