import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { repeats, test } from '../../lab/index.ts';
import { CLUSTER } from '../override/blocks.ts';
import { applyBoth, blocksAfterSlowStep, CLOUDS, kubeconfigWith, projectWith, SLOW_STEP } from './setup.ts';

const DECLARATIONS = `
variable "kubeconfig" { default = "~/.kube/config" }
variable "kubeconfigs" { default = ["missing", "split/contexts", "split/users"] }
resource "local_sensitive_file" "kubeconfig" {
  filename = "\${path.module}/written"
  content  = ${kubeconfigWith('var.cluster_token')}
}
variable "unawaited" { default = "unawaited" }
resource "local_sensitive_file" "unawaited" {
  filename = var.unawaited
  content  = ${kubeconfigWith('var.cluster_token')}
}
variable "cluster_token" { sensitive = true }
${SLOW_STEP}`;

/** Two files that only make sense merged, as saved on Windows, with the CA in a file beside them. */
const splitFiles = ({ host, ca }, token) => ({
  'split/ca.pem': ca,
  'split/contexts': `\ufeffcurrent-context: other
contexts:
  - { name: other, context: { cluster: main, user: nobody } }
  - { name: main, context: { cluster: main, user: main } }
clusters:
  - { name: main, cluster: { server: "${host}", certificate-authority: ca.pem } }
`.replaceAll('\n', '\r\n'),
  'split/users': `users:\n- name: main\n  user:\n    as-user-extra: {}\n    token: ${token}\n`,
});

const WAYS = (token) => ({
  own: 'config_path = "~/.kube/config"',
  variable: 'config_path = var.kubeconfig',
  written: 'config_path = local_sensitive_file.kubeconfig.filename',
  literal: `${CLUSTER}\ntoken = "${token}"`,
  // Only helm can use a file that it does not wait for.
  unawaited: 'config_path = var.unawaited',
  ambient: '',
  list: 'config_paths = ["missing", "split/contexts", "${path.module}/split/users"]\nconfig_context = "main"',
  lists: 'config_paths = var.kubeconfigs\nconfig_context = "main"',
  either: 'token = var.nothing\nconfig_path = var.kubeconfig',
});

/** The environment's kubeconfig is in a project of its own, since it would change what the other blocks do. */
const NAMED = ['own', 'variable', 'written', 'literal'];
const CASES = [
  [
    'eks',
    'current',
    {
      kubernetes: [...NAMED, 'list', 'lists', 'either'],
      helm: [...NAMED, 'lists', 'either', 'unawaited'],
      kubectl: [...NAMED, 'ambient'],
    },
  ],
  ['eks', 'older', { manifest: ['variable'], helm: [...NAMED, 'list'] }],
  ['gke', 'current', { kubernetes: [...NAMED, 'list'], helm: ['own'], kubectl: ['ambient'] }],
  ['aks', 'current', { kubernetes: [...NAMED, 'list'], helm: ['own'], kubectl: ['ambient'] }],
  ...repeats(['eks', 'tofu', { kubernetes: [...NAMED, 'lists'], helm: NAMED }]),
];

test.for(CASES)(
  'a token in a kubeconfig, or written out, outlasts its life: %s, %s',
  async ([cloud, toolset, wanted], { lab }) => {
    const { cluster, env, user, token } = await CLOUDS[cloud](lab);
    const shapes = Object.entries(wanted).flatMap(([kind, ways]) =>
      ways.map((way) => [kind, `${kind}-${way}`, WAYS(token)[way]]),
    );
    const main = DECLARATIONS + blocksAfterSlowStep(toolset, shapes);
    const options = {
      toolset,
      files: splitFiles(cluster, token),
      env: { ...env, TF_VAR_cluster_token: token },
    };
    const projects = await Promise.all([0, 1].map(() => projectWith(lab, main, options)));
    const own = cluster.kubeconfig({ token });
    for (const each of projects) each.write(`${each.home}/.kube/config`, own);

    await applyBoth(
      cluster,
      projects,
      shapes.map(([, name]) => name),
    );

    const [, project] = projects;
    expect(cluster.identities()).toEqual([user]);
    expect(project.read(`${project.home}/.kube/config`)).toBe(own);
    expect(project.read('written')).toBe(projects[0].read('written'));
    expect(readdirSync(project.tmp).filter((name) => name.startsWith('tfauth'))).toEqual([]);
  },
);

const WITH_NO_BLOCK = `${SLOW_STEP}
resource "kubernetes_config_map_v1" "implicit" {
  metadata { name = "implicit" }
  depends_on = [terraform_data.slow_step]
}
resource "helm_release" "implicit" {
  name       = "helm"
  chart      = "./chart"
  wait       = false
  depends_on = [terraform_data.slow_step]
}`;

test.for([
  ['KUBE_CONFIG_PATH', 'own', 'older', 'eks'],
  ['KUBE_CONFIG_PATHS', 'own:missing', 'current', 'eks'],
  ...repeats(
    ['KUBE_CONFIG_PATHS', 'own:missing', 'older', 'gke'],
    ['KUBE_CONFIG_PATH', 'own', 'current', 'aks'],
  ),
])(
  'providers with no block stay logged in through %s=%s, under --strict too (%s, %s)',
  async ([variable, value, toolset, cloud], { lab }) => {
    const { cluster, env, user, token } = await CLOUDS[cloud](lab);
    const options = {
      toolset,
      files: { own: cluster.kubeconfig({ token }) },
      env: { ...env, [variable]: value },
    };
    const projects = await Promise.all([0, 1].map(() => projectWith(lab, WITH_NO_BLOCK, options)));

    await applyBoth(cluster, projects, ['implicit', 'helm'], '--strict');

    expect(cluster.identities()).toEqual([user]);
  },
);
