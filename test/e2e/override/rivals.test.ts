import { expect } from 'vitest';
import { createAuthority } from '../../lab/certificates.ts';
import { repeats, succeed, test } from '../../lab/index.ts';
import { APPLY, block, CHART, CLUSTER, HEAD, TOKEN } from './blocks.ts';
import { addOwnLogin, agedToken, callers, each, KEPT, LIVE, withoutPlugin } from './callers.ts';

const PLAN = 'plan -detailed-exitcode';
const LOGIN = 'api_version = "client.authentication.k8s.io/v1beta1"\ncommand = "own-login"';
const EXEC = `exec {\n${LOGIN}\n}`;
const DYNAMIC_EXEC = `dynamic "exec" {\nfor_each = toset(["on"])\ncontent {\n${LOGIN}\n}\n}`;
const NO_TOKEN = `${CLUSTER}\ntoken = var.nothing`;
const certificate = (who) => `client_certificate = var.${who}.cert\nclient_key = var.${who}.key`;
const computed = (file) => `config_path = "\${path.module}/${file}"`;

/** A block's arguments, whom the cluster must see, and the providers to try on the current and the older set. */
const ROWS = {
  token: [TOKEN, LIVE, 'kubernetes manifest helm kubectl', 'kubernetes manifest helm kubectl'],
  sensitive: [`${CLUSTER}\ntoken = sensitive(var.token)`, LIVE, 'helm', 'helm'],
  robot: [`${CLUSTER}\ntoken = var.robot`, 'robot', 'kubernetes helm kubectl', 'helm'],
  null: [NO_TOKEN, 'anonymous', 'kubernetes helm', 'helm'],
  empty: [`${CLUSTER}\ntoken = trimspace(" ")\n${certificate('alice')}`, 'alice', 'helm', 'helm'],
  certificate: [`${TOKEN}\n${certificate('alice')}`, 'alice', 'kubernetes', ''],
  untrusted: [`${TOKEN}\n${certificate('stranger')}`, KEPT, 'kubernetes helm', ''],
  exec: [`${NO_TOKEN}\n${EXEC}`, 'static', 'kubernetes helm', 'helm'],
  'exec-and-token': [`${TOKEN}\n${EXEC}`, LIVE, 'kubectl helm', 'helm'],
  dynamic: [`${NO_TOKEN}\n${DYNAMIC_EXEC}`, 'static', 'kubernetes', 'helm'],
  'dynamic-and-token': [`${TOKEN}\n${DYNAMIC_EXEC}`, LIVE, 'kubernetes', ''],
  'file-token': [`${TOKEN}\nconfig_path = "token.yaml"`, LIVE, 'kubernetes helm kubectl', 'helm'],
  'file-context': [
    `${TOKEN}\n${computed('token.yaml')}\nconfig_context = var.context`,
    LIVE,
    'manifest',
    'manifest',
  ],
  'file-exec': [`${TOKEN}\nconfig_path = "exec.yaml"`, LIVE, 'kubernetes', 'helm'],
  'file-exec-alone': [`${NO_TOKEN}\nconfig_path = "exec.yaml"`, 'static', 'helm', ''],
  'file-has-ca': ['host = var.host\ntoken = var.token\nconfig_path = "token.yaml"', KEPT, 'kubernetes', ''],
  'file-has-host': [
    `host = var.nothing\ncluster_ca_certificate = var.nothing\ntoken = var.token\n${computed('token.yaml')}`,
    KEPT,
    'kubernetes',
    '',
  ],
  'file-untrusted': [`${TOKEN}\n${computed('untrusted.yaml')}`, KEPT, 'kubernetes', ''],
};

const asUser = ({ cert, key }) => ({ 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) });

test.for(['current', ...repeats('older')])(
  'the credential that wins is the same as without tfauth: %s',
  async (toolset, { lab }) => {
    const eks = await lab.eks();
    await eks.admin.post('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
      metadata: { name: 'open' },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'User', name: 'system:anonymous' }],
    });
    const token = await agedToken(eks);
    const stranger = createAuthority().client('stranger', ['system:masters']);
    const blocks = Object.entries(ROWS).flatMap(([row, [lines, caller, current, older]]) => {
      const kinds = (toolset === 'current' ? current : older).split(' ').filter(Boolean);
      return kinds.map((kind) => ({ kind, name: `${row}-${kind}`, lines, caller }));
    });
    const project = await lab.project({
      toolset,
      fixture: CHART,
      env: { ...eks.env, TF_VAR_token: token },
      files: {
        'main.tf': HEAD + blocks.map(({ kind, name, lines }) => block(toolset, kind, name, lines)).join(''),
        'logins.tf': ['robot', 'alice', 'stranger', 'context']
          .map((name) => `variable "${name}" {}\n`)
          .join(''),
        'terraform.tfvars.json': JSON.stringify({
          robot: await eks.serviceAccountToken('robot'),
          alice: eks.authority.client('alice', ['system:masters']),
          stranger,
          context: JSON.parse(eks.kubeconfig())['current-context'],
        }),
        'token.yaml': eks.kubeconfig(),
        'untrusted.yaml': eks.kubeconfig(asUser(stranger)),
        'exec.yaml': eks.kubeconfig({
          exec: { apiVersion: 'client.authentication.k8s.io/v1beta1', command: 'own-login' },
        }),
        // kubectl loads this one by default.
        '../home/.kube/config': eks.kubeconfig(),
      },
    });
    addOwnLogin(project, eks);
    const expected = Object.fromEntries(blocks.map(({ name, caller }) => [name, caller]));

    await succeed(project.terraform(APPLY));
    expect(callers(eks, token)).toEqual(withoutPlugin(expected));

    const { stderr } = await succeed(project.tfauth(PLAN));
    expect(callers(eks, token)).toEqual(expected);
    expect(stderr).not.toContain('rejected');
  },
);

// No mere repeat: KUBE_TOKEN wins in more cases on the older providers.
test.for(['current', 'older'])(
  'credentials in the environment do not take over: %s',
  async (toolset, { lab }) => {
    const eks = await lab.eks();
    const token = await agedToken(eks);
    const blocks = ['kubernetes', 'manifest', 'helm', 'kubectl'].map((kind) =>
      block(toolset, kind, kind, TOKEN),
    );
    const project = await lab.project({
      toolset,
      fixture: CHART,
      env: { ...eks.env, TF_VAR_token: token },
      files: {
        'main.tf':
          HEAD + blocks.join('') + block(toolset, 'kubectl', 'no-file', `${TOKEN}\nload_config_file = false`),
        'token.yaml': eks.kubeconfig(),
        '../home/.kube/config': eks.kubeconfig(asUser(eks.authority.client('alice', ['system:masters']))),
      },
    });
    async function compare(control, env, expected) {
      await succeed(project.terraform(control, { env }));
      expect(callers(eks, token)).toEqual(withoutPlugin(expected));
      const { stderr } = await succeed(project.tfauth(PLAN, { env }));
      expect(callers(eks, token)).toEqual(expected);
      return stderr;
    }

    const withKubeconfig = await compare(
      APPLY,
      { KUBE_CONFIG_PATH: 'token.yaml' },
      {
        ...each('kubernetes manifest helm', KEPT),
        ...each('kubectl no-file', LIVE),
      },
    );
    expect(withKubeconfig).toMatch(
      /provider "kubernetes.kubernetes" .* and 2 more: .*kubeconfig whose token/,
    );

    const withToken = await compare(
      PLAN,
      { KUBE_TOKEN: eks.staticToken },
      {
        ...each('kubernetes manifest helm no-file', LIVE),
        ...(toolset === 'older' && { manifest: 'static', helm: KEPT }),
        kubectl: 'alice',
      },
    );
    expect(withToken).toMatch(/provider "kubectl.kubectl" .*: it also loads a kubeconfig/);
  },
);
