import { expect, test } from 'vitest';
import { grantKindOf } from '../../../src/diagnosis/history.ts';
import { authSources, isInRepeatedModule } from '../../../src/live/providers/auth-sources.ts';
import { findKubernetesBlocks } from '../../../src/live/providers/blocks.ts';
import { reusesStoredValues } from '../../../src/run/prepare/refresh.ts';
import { addressOf } from '../../../src/terraform/config/trace.ts';
import { configurationOf, invocationOf } from '../support.ts';

test.for([
  ['import a.b c', 13, true],
  ['import a.b c', 1002, true],
  ['import a.b c', 1003, false],
  ['destroy', 13, false],
  ['destroy', 14, true],
  ['destroy', 1005, false],
  ['destroy -refresh=false', 1015, true],
  ['apply -destroy -refresh=false', 1015, true],
  ['apply -refresh=false', 13, true],
  ['apply -refresh=false', 1015, false],
  ['apply', 14, false],
] as const)('%s on release %i reuses stored values: %s', async ([line, version, expected]) => {
  const release = async () => ({ flavour: 'terraform', version }) as const;
  expect(await reusesStoredValues(invocationOf(line), release)).toBe(expected);
});

test('finds the auth data sources through locals and modules, and no others', async () => {
  const configuration = await configurationOf({
    '': `
      data "aws_eks_cluster" "main" {}
      data "aws_vpc" "main" {}
      data "google_client_config" "unused" {}
      data "http" "proxy" {}
      ephemeral "aws_eks_cluster_auth" "fresh" {}
      locals { host = data.aws_eks_cluster.main.endpoint }
      module "login" {
        source = "./login"
        count  = 1
      }
      provider "kubernetes" {
        host      = local.host
        proxy_url = data.http.proxy.response_body
        token     = module.login[0].token
      }
      provider "helm" {
        kubernetes = { host = local.host, token = ephemeral.aws_eks_cluster_auth.fresh.token }
      }`,
    login: `
      data "aws_eks_cluster_auth" "this" {}
      data "aws_region" "this" {}
      output "token" { value = data.aws_eks_cluster_auth.this.token }
      output "region" { value = data.aws_region.this.name }`,
  });
  const sources = authSources(findKubernetesBlocks(configuration), configuration);
  expect(sources.map((source) => [addressOf(source), isInRepeatedModule(source, configuration)])).toEqual([
    ['module.login.data.aws_eks_cluster_auth.this', true],
    ['data.aws_eks_cluster.main', false],
  ]);
});

test.for([
  ['module.eks["a.b"].aws_eks_access_entry.this["ci"]', true],
  ['kubernetes_config_map_v1_data.aws_auth[0]', true],
  ['azurerm_role_assignment.admin', true],
  ['kubernetes_config_map_v1.app', false],
] as const)('%s grants access: %s', ([address, expected]) => {
  expect(grantKindOf(address) !== undefined).toBe(expected);
});
