import { formatDuration } from '../../base/duration.ts';
import { shellCommand } from '../../base/shell.ts';
import type { CloudName } from '../../clouds/cloud.ts';
import { CLOUDS } from '../../clouds/registry.ts';
import type { AdviceValues } from '../advice-values.ts';
import { eksEntry, eksPolicy } from './access.ts';
import { type Advice, doctor, type Step } from './commands.ts';

const RUN_THROUGH_TFAUTH: Step = {
  text: 'If it is accepted, run the command again through tfauth, which renews the token as it goes.',
};

export const USE_ENTRA: Step = {
  text: 'On AKS with Entra ID, kube_config holds no credential, and the block needs an Entra token. Add this to it (in helm 3, as exec = {…}), or the same with kubelogin:',
  snippet: `exec {
  api_version = "client.authentication.k8s.io/v1beta1"
  command     = "tfauth"
  args        = ["token", "aks"]
}`,
};

const ADD_CREDENTIAL: Readonly<Record<CloudName, Step>> = {
  eks: {
    text: 'On EKS, set in the provider block:',
    snippet: 'token = data.aws_eks_cluster_auth.this.token',
  },
  gke: {
    text: 'On GKE, the client certificate and key in master_auth are empty, unless the cluster was made to issue them. In their place, set in the provider block:',
    snippet: 'token = data.google_client_config.default.access_token',
  },
  aks: USE_ENTRA,
};

const OTHER_REASONS: Readonly<Record<CloudName, string>> = {
  eks: 'an ended cloud login, and for an identity that the cluster does not know',
  gke: 'an ended Google login. GKE knows every account, so no role is missing',
  aks: 'an Entra token of another audience or tenant, and for a block with no credential, as kube_config has none on AKS with Entra ID. No role is missing',
};

export const unauthorized: Advice = {
  headline: 'The cluster refused the token',
  steps: (values) => [
    {
      guess: true,
      text: `The token expired. The same words are printed for ${OTHER_REASONS[values.cloud ?? 'eks']}. To see who logs in, and whether a fresh token is accepted:`,
      commands: [doctor(values)],
    },
    ...(values.wasGuarded ? [] : [RUN_THROUGH_TFAUTH]),
    ...((values.cloud ?? 'eks') === 'eks' ? [addEntryIfUnknown(values)] : []),
  ],
};

export const outlasted: Advice = {
  headline: 'The run outlasted its token',
  steps({ slowStep, address, cloud = 'eks', wasGuarded }) {
    const life = `${cloud === 'gke' ? 'a' : 'an'} ${cloud.toUpperCase()} token lives ${formatDuration(CLOUDS[cloud].tokenLifetime)}`;
    const next = wasGuarded
      ? 'A new token is all that it takes.'
      : 'Run the command through tfauth, which renews the token as it goes.';
    return [
      {
        guess: slowStep?.address !== address,
        text: `The token expired on the way: ${slowStep?.address} had been at work for ${slowStep?.elapsed}, and ${life}.`,
      },
      { text: next },
    ];
  },
};

export const anonymous: Advice = {
  headline: 'The provider sent no credential',
  steps: (values) => [
    ...addCredential(values),
    {
      text: 'If the block has a token already, that was empty or not yet known. A depends_on on its data source, or on the module around it, puts the read off until apply: remove that.',
    },
  ],
};

export function addCredential({ cloud }: AdviceValues): Step[] {
  return cloud ? [ADD_CREDENTIAL[cloud]] : Object.values(ADD_CREDENTIAL);
}

function addEntryIfUnknown(values: AdviceValues): Step {
  return {
    text: 'Only if doctor says that the cluster does not know the identity, give it access. On EKS, add an entry, then the policy that it should have:',
    commands: [eksEntry('create-access-entry', values), eksPolicy(values, 'POLICY')],
  };
}

const TFAUTH_MISSING: Step = {
  text: "tfauth is not on Terraform's PATH. Put it there. If no exec block of yours calls it, a run that was killed left its override, which any tfauth command removes; or delete the *_tfauth_override.tf files.",
};

const TFAUTH_FAILED =
  'The plugin is tfauth. In a run through tfauth, the reason is on an earlier line that begins with "tfauth:". To try the login again, and see what fails:';

export const execPlugin: Advice = {
  headline: "The provider's credential plugin did not give a token",
  steps: (values) => [pluginStep(values)],
};

function pluginStep(values: AdviceValues): Step {
  const { text, plugin } = values;
  if (/apiVersion|API version/.test(text)) {
    return {
      text: 'The plugin and the provider speak different versions. Update the plugin, and in the exec block, or as apiVersion in the kubeconfig, set:',
      snippet: 'api_version = "client.authentication.k8s.io/v1beta1"',
    };
  }
  if (/[Aa]uth (?:Provider|plugin)/.test(text)) return replaceBuiltInLogin(text);
  const isMissing = /not found|no such file/.test(text);
  if (/(?:^|[/\\])tfauth(?:\.cmd)?$/.test(plugin ?? ''))
    return isMissing ? TFAUTH_MISSING : { text: TFAUTH_FAILED, commands: [doctor(values)] };
  if (isMissing) {
    return {
      text: "The plugin is not on Terraform's PATH. Install it, or let the exec block call `tfauth token`. To check:",
      commands: [shellCommand(['command', '-v', plugin ?? 'PLUGIN'])],
    };
  }
  return {
    text: "Terraform hides the plugin's own message. To see it, run this in the same environment:",
    commands: [doctor(values)],
  };
}

function replaceBuiltInLogin(text: string): Step {
  const removed = 'The kubeconfig uses a built-in login that was removed.';
  if (/\bgcp\b/.test(text)) {
    return {
      text: `${removed} It needs gke-gcloud-auth-plugin in its place. Install that, and write the kubeconfig again:`,
      commands: [
        'gcloud components install gke-gcloud-auth-plugin',
        'gcloud container clusters get-credentials CLUSTER --location LOCATION',
      ],
    };
  }
  return /\bazure\b/.test(text)
    ? {
        text: `${removed} It needs kubelogin in its place:`,
        commands: ['kubelogin convert-kubeconfig --login azurecli'],
      }
    : { text: `${removed} Replace it with an exec plugin, such as:`, commands: ['tfauth token --help'] };
}

export const localAccountsOff: Advice = {
  headline: "The AKS cluster's local accounts are off",
  steps: () => [
    {
      text: 'It gives out no administrator certificate, so log in with Entra ID. Use kube_config in place of kube_admin_config, and drop --admin from az aks get-credentials. An azurerm provider that asks for the certificate by itself needs an upgrade.',
    },
    USE_ENTRA,
  ],
};

export const otherUnauthorized: Advice = {
  headline: 'Something other than a cluster refused a request',
  steps: () => [
    {
      text: 'A fresh cluster token will not help. Check the credentials and rights for the service that the error names: a cloud API, a chart registry or a Git host.',
    },
  ],
};
