/**
 * conda-forge has no kustomization provider. That provider hands its kubeconfig to client-go unchanged, so here real
 * Terraform evaluates the override's arguments, and real kubectl uses the kubeconfig that they give.
 */
import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { configure } from '../../terraform/configure.ts';
import { configMaps } from '../config-maps.ts';
import { APPLY } from '../override/blocks.ts';
import { CLOUDS, kubeconfigWith } from './setup.ts';

const DECLARATIONS = `
variable "host" {}
variable "cluster_ca" {}
variable "token" { sensitive = true }
variable "path" { default = "own" }
variable "other" { default = "static" }
`;
const REQUIREMENT =
  'terraform {\nrequired_providers {\nkustomization = { source = "kbst/kustomization" }\n}\n}\n';

const shapesWith = (token) => ({
  raw: `kubeconfig_raw = ${kubeconfigWith('var.token')}`,
  literal: `kubeconfig_raw = ${kubeconfigWith(`"${token}"`)}`,
  path: 'kubeconfig_path = var.path',
  static: 'kubeconfig_path = var.other',
});

/** A file for each block, with the kubeconfig that the provider would load. It fails unless exactly one is given. */
async function asFiles(text: string): Promise<string> {
  const resources = (await configure(text)).root.providers.map(({ alias, body }) => {
    const [raw, path] = ['kubeconfig_raw', 'kubeconfig_path'].map(
      (name) => body.attribute(name)?.text ?? 'null',
    );
    const given = `[for it in [${raw}, try(file(${path}), null)] : it if it != null]`;
    return `resource "local_sensitive_file" "${alias}" {\nfilename = "${alias}.yaml"\ncontent = one(${given})\n}\n`;
  });
  return resources.join('');
}

test.for(['eks', ...repeats('gke', 'aks')])(
  "the kustomization provider's kubeconfig gets a new token of %s, and any other credential stays",
  async (cloud, { lab }) => {
    const { cluster, env, user, token } = await CLOUDS[cloud](lab);
    const expiry = cluster.expireTokens();
    const shapes = Object.entries(shapesWith(token));
    const blocks = shapes
      .map(([name, line]) => `provider "kustomization" {\nalias = "${name}"\n${line}\n}\n`)
      .join('');
    const project = await lab.project({
      init: false,
      programs: ['local', 'tools'],
      files: {
        'main.tf': REQUIREMENT + DECLARATIONS + blocks,
        own: cluster.kubeconfig({ token }),
        static: cluster.kubeconfig(),
      },
      env: { ...env, TF_VAR_token: token },
    });
    const { stdout } = await succeed(project.tfauth('doctor --offline --verbose'));
    expect(stdout).not.toContain(token);
    const override = stdout.slice(
      stdout.indexOf('provider "kustomization" {'),
      stdout.lastIndexOf('}\n') + 2,
    );
    await succeed(project.terraform('fmt -check -diff -', { input: override }));

    // The override looks for a written-out token in the file where it stood.
    project.write('main.tf', `${DECLARATIONS}${await asFiles(override)}# ${token}\n`);
    await succeed(project.terraform('init'));
    await succeed(project.terraform(APPLY));
    await expiry;
    const create = (file, name) => project.run(`kubectl --kubeconfig ${file} create configmap ${name}`);

    expect((await create('own', 'control')).stderr).toMatch(/Unauthorized|logged in/);
    for (const [name] of shapes) await succeed(create(`${name}.yaml`, name));
    expect(await configMaps(cluster)).toEqual(['literal', 'path', 'raw', 'static']);
    expect(cluster.identities()).toEqual([user, 'static'].sort());
    expect(project.read('static.yaml')).toBe(project.read('static'));
  },
);
