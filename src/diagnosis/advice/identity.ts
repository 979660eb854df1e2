import { shellCommand } from '../../base/shell.ts';
import type { AdviceValues } from '../advice-values.ts';
import { type Advice, doctor, type Step } from './commands.ts';

const MANAGING_VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];

const RUN_THROUGH_TFAUTH: Step = {
  text: 'If it is accepted, run the command again through tfauth, which renews the token as it goes.',
};

export const unauthorized: Advice = {
  headline: 'The cluster refused the token',
  steps: (values) => [
    {
      guess: true,
      text: 'The token expired. The same words are printed for an identity that the cluster does not know. To see who logs in, and whether a fresh token is accepted:',
      commands: [doctor(values)],
    },
    ...(values.wasGuarded ? [] : [RUN_THROUGH_TFAUTH]),
    {
      text: 'If it is refused, give the identity access. On EKS, add an entry, then the policy that it should have:',
      commands: accessEntry(values),
    },
  ],
};

export const anonymous: Advice = {
  headline: 'The provider sent no credential',
  steps: () => [
    {
      guess: true,
      text: 'The token was empty or not yet known. A depends_on on its data source, or on the module around it, puts the read off until apply. Remove that, and set the token in the provider block. On EKS:',
      snippet: 'token = data.aws_eks_cluster_auth.this.token',
    },
    {
      text: 'On AKS with Entra ID, kube_config holds no credential; the block needs an Entra token or an exec plugin.',
    },
  ],
};

export const forbidden: Advice = {
  headline: 'The identity is known, but lacks a right',
  steps: (values) => [{ text: 'A fresh token will not help.' }, grant(values)],
};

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
      text: 'The plugin and the provider speak different versions. Update the plugin, and in the exec block set:',
      snippet: 'api_version = "client.authentication.k8s.io/v1beta1"',
    };
  }
  if (/[Aa]uth (?:Provider|plugin)/.test(text)) {
    return {
      text: 'The kubeconfig uses a built-in login that was removed. Replace it with an exec plugin, such as:',
      commands: ['tfauth token --help'],
    };
  }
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

export const loginExpired: Advice = {
  headline: 'The cloud login has ended',
  steps: ({ text }) => [
    {
      text: 'No cluster token can be made without it. Log in again, then repeat the command:',
      commands: [login(text)],
    },
    {
      text: /AADSTS700024/.test(text)
        ? "The pipeline's OIDC token was too old when Azure saw it. Let the provider fetch its own, with ARM_OIDC_REQUEST_URL and ARM_OIDC_REQUEST_TOKEN in place of ARM_OIDC_TOKEN."
        : 'In CI, ask for a session that outlasts the run, or let the provider assume the role itself, so that it can renew it.',
    },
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

function accessEntry({ cluster = 'CLUSTER', principal = 'ROLE_ARN' }: AdviceValues): string[] {
  const entry = ['--cluster-name', cluster, '--principal-arn', principal];
  const partition = /^arn:([\w-]+):/.exec(principal)?.[1] ?? 'aws';
  const policy = ['--policy-arn', `arn:${partition}:eks::aws:cluster-access-policy/POLICY`];
  const eks = (verb: string, ...rest: string[]) => shellCommand(['aws', 'eks', verb, ...entry, ...rest]);
  return [
    eks('create-access-entry'),
    eks('associate-access-policy', ...policy, '--access-scope', 'type=cluster'),
  ];
}

function grant({ user, verb, resource, namespace }: AdviceValues): Step {
  if (!user || !verb || !resource) {
    return {
      text: 'An identity can grant only rights that it holds. Have an administrator give it those that the error lists.',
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
      create(`${kind}binding`, `--${kind}=${name}`, `--user=${user}`),
    ],
  };
}

function login(text: string): string {
  if (/AADSTS|ExpiredAuthenticationToken/.test(text)) return 'az login';
  if (/invalid_(?:grant|rapt)|reauth|expired or revoked|ACCESS_TOKEN_EXPIRED/.test(text))
    return 'gcloud auth application-default login';
  return 'aws sso login';
}
