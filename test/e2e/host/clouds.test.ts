import { expect } from 'vitest';
import { startAks } from '../../lab/azure/aks.ts';
import { startGke } from '../../lab/google/gke.ts';
import { repeats, succeed, test } from '../../lab/index.ts';
import { isolate } from '../../lab/network.ts';
import { APPLY, CONFIG_MAP, changesIn, colourIn, expectStoredHost, NO_HOST } from './setup.ts';

/** `terraform_data.nodes` stands for a node pool, whose change defers the read of the cluster. */
const COMMON = `variable "cluster_name" {}
variable "colour" { default = "blue" }
resource "terraform_data" "nodes" { input = var.colour }\n`;

async function changeColour(lab, cluster, options) {
  const project = await lab.project(options);
  await isolate(lab, project);
  await succeed(project.tfauth(APPLY));
  project.env.TF_VAR_colour = 'green';
  expect((await project.terraform('plan')).output).toMatch(NO_HOST);
  const result = await project.tfauth(APPLY);
  expectStoredHost(result);
  expect(await colourIn(cluster)).toBe('green');
  return result;
}

test('GKE, with the cluster read in one module and the provider block in another', async ({ lab }) => {
  const gke = await startGke(lab);
  const files = {
    'main.tf': `${COMMON}variable "location" {}
      module "auth" {
        source     = "./auth"
        name       = var.cluster_name
        location   = var.location
        depends_on = [terraform_data.nodes]
      }
      module "apps" {
        source = "./apps"
        host   = module.auth.host
        ca     = module.auth.ca
        token  = module.auth.token
        colour = var.colour
      }`,
    'auth/main.tf': `variable "name" {}
      variable "location" {}
      data "google_client_config" "this" {}
      data "google_container_cluster" "this" {
        name     = var.name
        location = var.location
      }
      output "host" { value = "https://\${data.google_container_cluster.this.endpoint}" }
      output "ca" { value = base64decode(data.google_container_cluster.this.master_auth[0].cluster_ca_certificate) }
      output "token" {
        value     = data.google_client_config.this.access_token
        sensitive = true
      }`,
    'apps/main.tf': `${['host', 'ca', 'token', 'colour'].map((name) => `variable "${name}" {}`).join('\n')}
      terraform {
        required_providers {
          kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.0" }
        }
      }
      provider "kubernetes" {
        host                   = var.host
        cluster_ca_certificate = var.ca
        token                  = var.token
      }
      ${CONFIG_MAP}`,
  };

  const result = await changeColour(lab, gke, { files, programs: ['google'], env: gke.env });

  expect(changesIn(result)).toEqual([
    'module.apps.kubernetes_config_map_v1.settings updated',
    'terraform_data.nodes updated',
  ]);
  expect(gke.identities()).toEqual([gke.account.email]);
  expect(result.output).not.toContain('ya29.');
});

test.for([['a client certificate', true], ...repeats(['Entra ID', false])])(
  'AKS, with %s',
  async ([, localAccounts], { lab }) => {
    const aks = await startAks(lab, { localAccounts });
    const main = `${COMMON}variable "resource_group" {}
    provider "azurerm" {
      features {}
    }
    data "azurerm_kubernetes_cluster" "this" {
      name                = var.cluster_name
      resource_group_name = var.resource_group
      depends_on          = [terraform_data.nodes]
    }
    locals { config = data.azurerm_kubernetes_cluster.this.kube_config[0] }
    provider "kubernetes" {
      host                   = local.config.host
      ${localAccounts ? '' : 'username = local.config.username'}
      client_certificate     = base64decode(local.config.client_certificate)
      client_key             = base64decode(local.config.client_key)
      cluster_ca_certificate = base64decode(local.config.cluster_ca_certificate)
    }
    ${CONFIG_MAP}`;
    const env = { ...aks.env, ...aks.azure.login.secret(aks.application) };

    const result = await changeColour(lab, aks, { files: { 'main.tf': main }, programs: ['azurerm'], env });

    expect(aks.identities()).toEqual([localAccounts ? 'masterclient' : aks.application.objectId]);
    expect(result.output).not.toContain('PRIVATE KEY');
  },
);
