import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { startAks } from '../lab/azure/aks.ts';
import { startGke } from '../lab/google/gke.ts';
import { repeats, succeed, test } from '../lab/index.ts';
import { configMaps } from './config-maps.ts';
import { APPLY, block, CHART, CLUSTER, HEAD } from './override/blocks.ts';

/** Edits the project as `doctor --suggest` says to, and returns the programs that it then needs. */
async function paste(project) {
  const { suggestions } = JSON.parse((await succeed(project.tfauth('doctor --suggest --json'))).stdout);
  for (const { file, line, exec, remove } of suggestions.toSorted((a, b) => b.line - a.line)) {
    const lines = project.read(file).split('\n');
    const places = remove.map((name) =>
      lines.findIndex((text, at) => at >= line && text.trim().startsWith(`${name} `)),
    );
    for (const at of places) lines[at] = at === places[0] ? exec : '';
    project.write(file, lines.join('\n'));
  }
  return [...new Set(suggestions.map(({ program }) => program))];
}

test('what --suggest prints logs in with the AWS CLI as the provider did, in each dialect', async ({
  lab,
}) => {
  const eks = await lab.eks();
  // The environment has an administrator's keys, which a block that lost the profile or the role would use.
  const base = eks.aws.addUser('ci');
  const role = eks.aws.addRole('deploy', { trusts: [base] });
  await eks.allow(role);
  const token = 'data.aws_eks_cluster_auth.this.token';
  const main = `${HEAD}
    variable "cluster_name" {}
    variable "role" { default = null }
    variable "on" { default = true }
    provider "aws" {
      profile                  = "c \\"i\\" $\${x}"
      shared_credentials_files = ["keys"]
      sts_region               = var.nothing
      dynamic "assume_role" {
        for_each = var.role == null ? [] : [1]
        content { role_arn = var.role }
      }
    }
    data "aws_eks_cluster_auth" "this" { name = var.cluster_name }
    ${block('current', 'kubernetes', 'optional', `${CLUSTER}\ntoken = var.on ? ${token} : null`)}
    ${block('current', 'helm', 'release', `${CLUSTER}\ntoken = ${token}`)}
    ${block('current', 'kubectl', 'manifest', `${CLUSTER}\ntoken = ${token}`)}`;
  const keys = `[c "i" \${x}]\naws_access_key_id = ${base.accessKeyId}\naws_secret_access_key = ${base.secretAccessKey}\n`;
  const project = await lab.project({
    fixture: CHART,
    files: { 'main.tf': main, keys },
    env: { ...eks.env, TF_VAR_role: role.arn },
    programs: ['awscli'],
  });
  const { stdout } = await succeed(project.tfauth('doctor --suggest --offline'));
  expect(stdout).toMatch(/^# helm\.release \(main\.tf:\d+\)\n(# .*\n)+exec = \{\n/m);

  expect(await paste(project)).toEqual(['aws']);
  expect(eks.identities()).toEqual([role.arn]);
  eks.forgetRequests();
  rmSync(join(project.bin, 'tfauth'));
  await succeed(project.terraform(APPLY));

  expect(project.read('main.tf')).not.toContain(token);
  expect(await configMaps(eks)).toEqual(['manifest', 'optional', 'release']);
  expect([eks.identities(), eks.refusals()]).toEqual([[role.arn], []]);
});

test('what --suggest prints logs in with kubelogin as the azurerm provider does', async ({ lab }) => {
  const aks = await startAks(lab);
  const { azure, application } = aks;
  const own = { TF_VAR_id: application.clientId, TF_VAR_secret: application.secret };
  const project = await lab.project({
    fixture: 'aks',
    files: {
      'login_override.tf': 'provider "azurerm" {\nclient_id = var.id\nclient_secret = var.secret\n}\n',
      'login.tf': 'variable "id" {}\nvariable "secret" { sensitive = true }\n',
    },
    // The environment has another application's login.
    env: { ...aks.env, ...azure.login.secret(azure.addApplication()), ...own },
    programs: ['azurerm', 'kubelogin'],
  });

  expect(await paste(project)).toEqual(['kubelogin']);
  aks.forgetRequests();
  rmSync(join(project.bin, 'tfauth'));
  await succeed(project.terraform(APPLY));

  expect(project.read('main.tf')).not.toContain(application.secret);
  expect([await configMaps(aks), aks.identities()]).toEqual([['settings'], [application.objectId]]);
});

test.for(repeats('GKE'))(
  'what --suggest prints impersonates as the provider does, on %s',
  async (_, { lab }) => {
    const gke = await startGke(lab);
    const { email } = gke.google.serviceAccount('deployer', [gke.account.email]);
    await gke.grant(email);
    const main = `${HEAD}
    provider "google" { impersonate_service_account = "${email}" }
    data "google_client_config" "this" {}
    ${block('current', 'kubernetes', 'it', `${CLUSTER}\ntoken = data.google_client_config.this.access_token`)}`;
    const project = await lab.project({ files: { 'main.tf': main }, env: gke.env, programs: ['google'] });

    expect(await paste(project)).toEqual(['tfauth']);
    gke.forgetRequests();
    await succeed(project.terraform(APPLY));

    expect([await configMaps(gke), gke.identities()]).toEqual([['it'], [email]]);
  },
);
