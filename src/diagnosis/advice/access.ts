import { shellCommand, shellWord } from '../../base/shell.ts';
import { principalOf } from '../../clouds/eks/token.ts';
import { withoutKeys } from '../../terraform/state/index.ts';
import type { AdviceValues } from '../advice-values.ts';
import { type Grant, grantsThatMatter, isGrantFor } from '../history.ts';
import { type Advice, type Step, terraform } from './commands.ts';

const MANAGING_VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];
const NARROWER = 'choose a narrower one if you can:';

export const forbidden: Advice = {
  headline: 'The identity is known, but lacks a right',
  steps: (values) => [
    { text: 'A fresh token will not help.' },
    ...blameChanges(values, 403),
    ...grantRights(values),
  ],
};

/**
 * The advice for a refusal that follows the removal of access, by this run or an earlier one. `missing` are the grants
 * that the configuration has for this identity, and that do not exist. Undefined if none of either matters.
 */
export function accessRemoved(
  values: AdviceValues,
  status: 401 | 403,
  missing: readonly Grant[] = [],
): Advice | undefined {
  const { removedGrants = [], principal, user, cloud } = values;
  const who = principal ?? user;
  const possible = grantsThatMatter(removedGrants, { status, cloud, who });
  const absent = grantsThatMatter(missing, { status, cloud, who });
  const own = possible.filter(
    (grant) => isGrantFor(grant, who) || absent.some(({ address }) => address === grant.address),
  );
  if (own.length === 0 && absent.length > 0) {
    const why = `The configuration gives this identity its access with ${addressesOf(absent).join(', ')}, which a plan would create. Either that is yet to be applied, or an earlier destroy took it before the cluster's objects. Terraform keeps the order only if it is told to.`;
    const steps = restoreSteps(absent, { text: why }, values);
    return { headline: 'The access that the configuration gives is missing', steps: () => steps };
  }
  const ofCloud = possible.filter(({ kind }) => kind !== 'binding');
  const grants = [own, ofCloud, possible].find(({ length }) => length > 0);
  if (!grants) return undefined;
  const why = `This identity had its access from ${addressesOf(grants).join(', ')}, which Terraform destroyed first, as nothing says that the cluster's objects need it.`;
  const steps = restoreSteps(grants, { guess: own.length === 0, text: why }, values);
  return { headline: 'The run removed its own access', steps: () => steps };
}

function restoreSteps(grants: readonly Grant[], why: Step, values: AdviceValues): Step[] {
  const { variableOptions = [], hasVariablesOnLine, address = '' } = values;
  const targets = addressesOf(grants).map((each) => `-target=${each}`);
  return [
    {
      ...why,
      text: `${why.text} Add to each of the objects, or to the module that holds them:`,
      snippet: `depends_on = [${[...new Set(grants.map((grant) => dependencyOn(grant, address)))].join(', ')}]`,
    },
    {
      text: `With it in the configuration, ${grants.some(isInCluster) ? 'have an administrator ' : ''}apply the access${hasVariablesOnLine ? ', adding your -var options' : ''}, and then run the command again:`,
      commands: [terraform(values, 'apply', ...variableOptions, ...targets)],
    },
  ];
}

/** Names what the run changed in place that may have taken the identity's access away. */
export function blameChanges(values: AdviceValues, status: 401 | 403): Step[] {
  const { changedGrants = [], principal, user, cloud } = values;
  const changed = addressesOf(grantsThatMatter(changedGrants, { status, cloud, who: principal ?? user }));
  const text = `This run's change to ${changed.join(', ')} took the access away. If so, put it back there too, or the next apply removes it again.`;
  return changed.length > 0 ? [{ guess: true, text }] : [];
}

/** How an administrator gives the identity more rights, in the way of the cluster's cloud. */
export function grantRights(values: AdviceValues): Step[] {
  // No cloud knows the cluster's own service accounts and nodes.
  const cloud = values.user?.startsWith('system:') ? undefined : values.cloud;
  if (cloud === 'gke') return [gkeRole(values)];
  if (cloud === 'aks') return aksRoles(values);
  const isIam = /^arn:/.test(values.principal ?? values.user ?? '');
  return [cloud === 'eks' && isIam ? eksRights(values) : roleAndBinding(values)];
}

/** An `aws eks` command on the principal's access entry. */
export function eksEntry(verb: string, values: AdviceValues): string {
  const { cluster = 'CLUSTER', region } = values;
  const where = [...(region ? ['--region', region] : []), '--cluster-name', cluster];
  return `${shellCommand(['aws', 'eks', verb, ...where])} --principal-arn ${fullArn(values)}`;
}

export function eksPolicy(values: AdviceValues, name = 'AmazonEKSClusterAdminPolicy'): string {
  const partition = /^arn:([\w-]+):/.exec(arnOf(values))?.[1] ?? 'aws';
  const policy = `arn:${partition}:eks::aws:cluster-access-policy/${name}`;
  return `${eksEntry('associate-access-policy', values)} --policy-arn ${policy} --access-scope type=cluster`;
}

function arnOf({ principal, user }: AdviceValues): string {
  return principal ?? (user?.startsWith('arn:') ? principalOf(user).id : 'ROLE_ARN');
}

/** An entry needs a role's path, which every SSO role has and STS leaves out. */
function fullArn(values: AdviceValues): string {
  const role = /:role\/(.+)$/.exec(arnOf(values))?.[1];
  if (values.wholeArn || !role) return shellWord(values.wholeArn ?? arnOf(values));
  return `"$(aws iam get-role --role-name ${shellWord(role)} --query Role.Arn --output text)"`;
}

function eksRights(values: AdviceValues): Step {
  if (values.isInAwsAuth) {
    const mapped = roleAndBinding(values, '--group=GROUP');
    return { ...mapped, text: `It is mapped in aws-auth, so give it a group there. ${mapped.text}` };
  }
  const isSession = values.user?.includes(':assumed-role/');
  const why = isSession ? " A binding to the user would hold for this session's name alone." : '';
  return {
    text: `An administrator can attach an access policy to its entry.${why} This policy allows everything; ${NARROWER}`,
    commands: [eksPolicy(values)],
  };
}

function gkeRole({ user, principal, text, resource = '', clusterId = '' }: AdviceValues): Step {
  const name = user ?? principal ?? '';
  const kind = name.endsWith('.gserviceaccount.com') ? 'serviceAccount:' : 'user:';
  const member = name.includes('://') ? name : /^\S+@\S+$/.test(name) ? kind + name : 'MEMBER';
  const project = /^projects\/([^/]+)/.exec(clusterId)?.[1] ?? 'PROJECT';
  const role =
    /\.rbac\.|webhookconfigurations/.test(resource) || /attempting to grant/.test(text)
      ? 'admin'
      : 'developer';
  const command = ['gcloud', 'projects', 'add-iam-policy-binding', project, `--member=${member}`];
  return {
    text: `GKE knows every Google account, and takes its rights from IAM. An administrator can give it a role, which holds for all the project's clusters and can take minutes to apply${role === 'admin' ? '' : '. To manage RBAC objects or webhooks, it needs roles/container.admin'}:`,
    commands: [shellCommand([...command, `--role=roles/container.${role}`])],
  };
}

function aksRoles(values: AdviceValues): Step[] {
  const { user, principal, entra, text, clusterId = 'CLUSTER_ID', namespace } = values;
  // Azure RBAC judges only Entra identities, and a cluster's own certificate is none.
  if (entra === 'off') return [roleAndBinding(values)];
  const assignee = /object ID ([\w-]+)/.exec(principal ?? '')?.[1] ?? user ?? 'OBJECT_ID';
  const role = `Azure Kubernetes Service RBAC ${namespace ? 'Admin' : 'Cluster Admin'}`;
  const scope = namespace ? `${clusterId}/namespaces/${namespace}` : clusterId;
  const assign = ['az', 'role', 'assignment', 'create', '--assignee', assignee];
  const commands = [shellCommand([...assign, '--role', role, '--scope', scope])];
  const assignment = `can assign it a role, which takes up to five minutes to apply. This one allows everything${namespace ? ' in the namespace' : ''}; ${NARROWER}`;
  if (entra === 'azure-rbac' || /Update role assignment/.test(text))
    return [{ text: `An administrator ${assignment}`, commands }];
  const condition = entra
    ? 'Or, once the cluster has Azure RBAC (az aks update --enable-azure-rbac),'
    : 'Or, if the cluster uses Azure RBAC,';
  return [
    roleAndBinding({ ...values, user: user ?? assignee }),
    { text: `${condition} one ${assignment}`, commands },
  ];
}

function roleAndBinding(values: AdviceValues, subject = `--user=${values.user ?? 'USER'}`): Step {
  const { verb, resource, namespace, text } = values;
  if (/attempting to grant/.test(text)) {
    return {
      text: 'An identity can grant only rights that it holds. Have an administrator give it those that the error lists.',
    };
  }
  if (!verb || !resource) {
    return {
      text: `An administrator can bind it to a role. This one allows everything; ${NARROWER}`,
      commands: [
        shellCommand([
          'kubectl',
          'create',
          'clusterrolebinding',
          'terraform',
          '--clusterrole=cluster-admin',
          subject,
        ]),
      ],
    };
  }
  const kind = namespace ? 'role' : 'clusterrole';
  const scope = namespace ? [`--namespace=${namespace}`] : [];
  const name = `terraform-${resource.replace('/', '-')}`;
  const verbs = [...new Set([...MANAGING_VERBS, verb])].join(',');
  const create = (type: string, ...rest: string[]) =>
    shellCommand(['kubectl', 'create', type, name, ...rest, ...scope]);
  return {
    text: 'If Terraform should manage these objects, an administrator can allow it:',
    commands: [
      create(kind, `--verb=${verbs}`, `--resource=${resource}`),
      create(`${kind}binding`, `--${kind}=${name}`, subject),
    ],
  };
}

/** A module can name only its own resources and modules, so this starts where the two addresses part. */
function dependencyOn({ address }: Grant, dependent: string): string {
  const [own, theirs] = [withoutKeys(address).split('.'), withoutKeys(dependent).split('.')];
  let at = 0;
  while (own[at] === 'module' && theirs[at] === 'module' && own[at + 1] === theirs[at + 1]) at += 2;
  return own.slice(at, at + 2).join('.');
}

function addressesOf(grants: readonly Grant[]): string[] {
  return [...new Set(grants.map(({ address }) => address))];
}

function isInCluster({ kind }: Grant): boolean {
  return kind === 'aws-auth' || kind === 'binding';
}
