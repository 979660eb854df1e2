import { shellCommand } from '../../base/shell.ts';
import type { AdviceValues } from '../advice-values.ts';
import { type Advice, describeEks, importCommand, offerRepair, type Step } from './commands.ts';

export const unreachable: Advice = {
  headline: 'The cluster could not be reached',
  steps: (values) => [
    { guess: true, text: whyUnreachable(values.text) },
    {
      text: 'A fresh token will not help. Try the endpoint from where Terraform runs:',
      commands: [shellCommand(['curl', '--max-time', '10', `${values.host ?? 'https://HOST'}/version`])],
    },
  ],
};

export const awsAuthMissing: Advice = {
  headline: 'The aws-auth ConfigMap could not be read',
  steps: (values) => [
    {
      text: 'Older providers say that it does not exist whenever they fail to read it. First see whether the endpoint answers from where Terraform runs:',
      commands: ['kubectl get configmap aws-auth --namespace=kube-system'],
    },
    {
      text: 'If it is really missing, see how the cluster authenticates. In mode API the map is ignored: use aws_eks_access_entry. Otherwise EKS makes it with the first managed node group or Fargate profile, so depend on that.',
      commands: [describeEks(values, 'accessConfig')],
    },
  ],
};

export const awsAuthExists: Advice = {
  headline: 'The aws-auth ConfigMap exists, but is not in state',
  steps: (values) => [
    {
      text: 'EKS creates it with the first managed node group or Fargate profile. Import it, and check that the next plan keeps the node roles:',
      commands: [importCommand(values, 'kube-system/aws-auth')],
    },
  ],
};

export const releaseStuck: Advice = {
  headline: 'A Helm release is marked as pending',
  steps: (values) => [
    {
      guess: true,
      text: 'An earlier run was cut short. Make sure that nothing else is deploying the release.',
    },
    ...offerRepair(values, 'mark the revision failed'),
    findRelease(values, '--pending'),
    {
      text: 'If it is pending-upgrade or pending-rollback, go back a revision:',
      commands: [helm('rollback', values)],
    },
    {
      text: 'If it is pending-install, remove it and its objects, then apply again:',
      commands: [helm('uninstall', values)],
    },
  ],
};

export const nameInUse: Advice = {
  headline: 'A Helm release is in the cluster, but not in state',
  steps(values) {
    const { namespace = 'NAMESPACE', release = 'RELEASE' } = values;
    return [
      ...offerRepair(values, 'import it'),
      findRelease(values, '--deployed', '--failed', '--pending'),
      {
        text: 'If it is deployed and belongs to this configuration, import it:',
        commands: [importCommand(values, `${namespace}/${release}`)],
      },
      {
        text: 'If its install never finished, remove it and its objects, then apply again:',
        commands: [helm('uninstall', values)],
      },
    ];
  },
};

/** With the host named, a kubeconfig that points at another cluster fails instead of changing that one. */
export function helm(verb: string, values: AdviceValues, ...rest: readonly string[]): string {
  const { release = 'RELEASE', namespace = 'NAMESPACE', host } = values;
  const where = [`--namespace=${namespace}`, ...(host ? [`--kube-apiserver=${host}`] : [])];
  return shellCommand(['helm', verb, release, ...rest, ...where]);
}

export function whyUnreachable(text: string): string {
  if (/x509: |tls: /.test(text))
    return 'The CA in the provider block is missing or belongs to another cluster, or a proxy intercepts TLS.';
  if (/proxyconnect/.test(text)) return 'The proxy is down, or the endpoint belongs in NO_PROXY.';
  if (/no such host/.test(text))
    return 'The cluster was deleted or replaced, or its name resolves only inside its network.';
  if (/connection refused/.test(text))
    return 'The host or port is wrong, or a tunnel to the cluster is down.';
  return 'The endpoint is private, or allows only some addresses. Run Terraform inside its network, or add this address to its allow-list.';
}

/** Most of Helm's errors name no release, and a guessed name has no place in `helm uninstall`. */
function findRelease(values: AdviceValues, ...filters: readonly string[]): Step {
  if (values.release && values.namespace)
    return { text: 'See its status:', commands: [helm('status', values)] };
  const commands = [shellCommand(['helm', 'list', '--all-namespaces', ...filters])];
  return { text: 'Find its name, namespace and status:', commands };
}
