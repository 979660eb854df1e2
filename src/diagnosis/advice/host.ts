import type { AdviceValues } from '../advice-values.ts';
import { type Advice, doctor, type Step, terraform } from './commands.ts';

export const SET_CONFIG_PATH: Step = {
  text: 'Give it a host and credentials, or name a kubeconfig: the kubernetes and helm providers read neither KUBECONFIG nor ~/.kube/config by themselves. Set KUBE_CONFIG_PATH, or in the block:',
  snippet: 'config_path = "~/.kube/config"',
};

export const SKIP_REFRESH: Step = {
  text: 'A destroy needs no pending change. Add -refresh=false, with which Terraform takes the host from the state.',
};

/** The error is the same for every reason, so with no evidence, each is listed with its check. */
export const unconfigured: Advice = {
  headline: 'The provider had no cluster to talk to',
  steps: (values) => [
    {
      text: 'Its host was empty or not yet known. These are the likely reasons, and this tells them apart:',
      commands: [doctor(values)],
    },
    {
      text: `1. The read of the host is put off by a depends_on, while the cluster has a pending change. The plan then says that the data source "will be read during apply". ${values.isDestroy ? SKIP_REFRESH.text : values.wasGuarded ? 'Apply that change first, with -target.' : 'Run the command through tfauth, which plans with the host in state.'}`,
    },
    {
      text: `2. The cluster is new or being replaced. Its own plan then says "will be created" or "must be replaced". ${values.isDestroy ? 'A destroy gets past a replacement with -refresh=false too. To see the plan' : 'If you want that, apply it first, with the same -target'}:`,
      commands: [terraform(values, 'plan', ...(values.variableOptions ?? []), '-target=CLUSTER_ADDRESS')],
    },
    {
      text: '3. The cluster is gone, and its objects are still in state, which doctor --fix repairs. This then lists them, and no cluster:',
      commands: [terraform(values, 'state', 'list')],
    },
    {
      text: '4. The provider block has neither host nor config_path. config_context alone does nothing, and the kubernetes and helm providers read neither KUBECONFIG nor ~/.kube/config. Look in the block.',
    },
    {
      text: "5. No provider block reaches this resource: there is none, it has an alias, or the resource's module requires another source. This shows each module's sources:",
      commands: [terraform(values, 'providers')],
    },
  ],
};

export const clusterNotFound: Advice = {
  headline: 'A data source found no cluster',
  steps: (values) => [
    {
      text: 'The cluster is gone, is yet to be created, or is in another account or region. This asks its cloud, and lists what is left of it in state:',
      commands: [doctor(values)],
    },
  ],
};

export const missingKubeconfig: Advice = {
  headline: 'The kubeconfig that the provider names does not exist',
  steps: ({ kubeconfig = 'that path' }: AdviceValues) => [
    {
      text: `There is no file at ${kubeconfig} where Terraform runs. Write it before the run, or correct config_path or KUBE_CONFIG_PATH. A file that this same run writes comes too late: give the block a host and credentials instead.`,
    },
  ],
};

export const caIsNotPem: Advice = {
  headline: "The provider's cluster_ca_certificate is not PEM",
  steps: () => [
    {
      text: 'A cloud gives the CA in base64, and the provider takes it decoded, once:',
      snippet: 'cluster_ca_certificate = base64decode(CA)',
    },
  ],
};

export const certificateIsNotPem: Advice = {
  headline: "The provider's client certificate or key is not PEM",
  steps: () => [
    {
      text: 'The CA is not at fault. Check that client_certificate and client_key are both set and not swapped, and that each is decoded, once:',
      snippet: 'client_certificate = base64decode(CERTIFICATE)\nclient_key         = base64decode(KEY)',
    },
  ],
};
