import { expect } from 'vitest';
import { type Eks, repeats, SHORT_LIFETIME, test } from '../lab/index.ts';
import { configMaps } from './config-maps.ts';

const APPLY = `--token-lifetime ${SHORT_LIFETIME} apply -auto-approve`;
const SETTINGS = 'clusters: [{ cloud: eks, name: prod, kubeconfig: true }]';

/** A context for each cluster, under the cluster's name, with a token that nothing renews. */
function kubeconfigFor(current: string, tokens: [Eks, string][]): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': current,
    contexts: tokens.map(([{ name }]) => ({ name: `my-${name}`, context: { cluster: name, user: name } })),
    clusters: tokens.map(([{ name, host, ca }]) => ({
      name,
      cluster: { server: host, 'certificate-authority-data': btoa(ca) },
    })),
    users: tokens.map(([{ name }, token]) => ({ name, user: { token } })),
  });
}

for (const toolset of ['current', ...repeats('older')] as const) {
  test(`kubeconfig: true keeps providers and kubectl live, on their own clusters (${toolset})`, async ({
    lab,
  }) => {
    const prod = await lab.eks();
    const staging = await lab.eks({ name: 'staging', aws: prod.aws });
    const project = await lab.project({
      fixture: { '.': 'kubeconfig', chart: 'charts/web' },
      env: prod.env,
      programs: ['tools'],
      toolset,
    });
    if (toolset === 'older') {
      // In version 2, KUBE_CONFIG_PATH would beat the other blocks' own paths, so tfauth does not set it.
      const main = project.read('main.tf').replace('kubernetes = {', 'kubernetes {');
      project.write(
        'main.tf',
        main.replace('"kubernetes" {}', '"kubernetes" { config_path = var.kubeconfig }'),
      );
    }
    const path = `${project.home}/.kube/config`;
    const kubeconfig = kubeconfigFor('my-prod', [
      [prod, await prod.deadToken()],
      [staging, await staging.token()],
    ]);
    project.write(path, kubeconfig);
    project.gate().open();
    const control = await project.terraform('apply -auto-approve', { env: { KUBE_CONFIG_PATH: path } });
    expect(control.exitCode).toBe(1);
    expect(await configMaps(prod)).toEqual([]);

    project.gate().close();
    project.write('.tfauth.yaml', SETTINGS);
    prod.forgetRequests();
    const result = await project.outlast(project.tfauth(`${APPLY} -replace=terraform_data.slow_step`), prod);
    expect(result.exitCode).toBe(0);
    expect(await configMaps(prod)).toEqual(['ambient', 'helm', 'kubectl', 'literal', 'script', 'variable']);
    expect(prod.refusals()).toEqual([]);
    expect(await configMaps(staging)).toEqual(['elsewhere']);
    expect(staging.identities()).toEqual([staging.user.arn]);
    expect(project.read(path)).toBe(kubeconfig);
  });
}

test('a provider whose ambient kubeconfig leads elsewhere is not redirected', async ({ lab }) => {
  const prod = await lab.eks();
  const staging = await lab.eks({ name: 'staging', aws: prod.aws });
  const main = `
    terraform {
      required_providers {
        kubectl = { source = "alekc/kubectl" }
      }
    }
    provider "kubernetes" {}
    provider "kubectl" {}
    resource "kubernetes_config_map_v1" "a" {
      metadata { name = "kubernetes" }
    }
    resource "kubectl_manifest" "b" {
      yaml_body = yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "kubectl" } })
    }`;
  const config = kubeconfigFor('my-staging', [[staging, await staging.token()]]);
  const project = await lab.project({
    files: { 'main.tf': main, config, '.tfauth.yaml': SETTINGS },
    env: { ...prod.env, KUBE_CONFIG_PATH: 'config' },
  });
  expect((await project.tfauth('apply -auto-approve')).exitCode).toBe(0);
  expect(await configMaps(staging)).toEqual(['kubectl', 'kubernetes']);
  expect(prod.requests()).toEqual([]);
});
