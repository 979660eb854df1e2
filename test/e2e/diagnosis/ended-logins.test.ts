import { expect } from 'vitest';
import { startAks } from '../../lab/azure/aks.ts';
import { startGke } from '../../lab/google/gke.ts';
import { SHORT_LIFETIME, test } from '../../lab/index.ts';
import { diagnose } from '../diagnosis.ts';

const APPLY = 'apply -auto-approve';
const GRANT = /access-entry|aws-auth|iam-policy-binding|role assignment|kubectl create/;

const LATE_OBJECT = `
  resource "terraform_data" "slow" {
    provisioner "local-exec" { command = "gate" }
  }
  resource "kubernetes_config_map_v1" "late" {
    metadata { name = "late" }
    depends_on = [terraform_data.slow]
  }`;
const provider = (credential) => `
  variable "host" {}
  variable "cluster_ca" {}
  variable "cluster_name" {}
  provider "kubernetes" {
    host                   = var.host
    cluster_ca_certificate = var.cluster_ca
    ${credential}
  }`;
const plugin = (command, args) => `exec {
  api_version = "client.authentication.k8s.io/v1beta1"
  command     = "${command}"
  args        = ${JSON.stringify(args)}
}`;

/** Ends the login while the run waits at its gate. */
const endingIt = (project, end) => async (run) => {
  await run.until(project.gate().isReached);
  await end();
  project.gate().open();
};

function expectEndedLogin(diagnosis, remedy) {
  expect([...new Set(diagnosis.causes), diagnosis.attempts]).toEqual(['cloud-credentials-expired', 1]);
  expect(diagnosis.prose).toMatch(remedy);
  expect(diagnosis.said).not.toMatch(GRANT);
}

test('AWS session keys that end are named, after the state that they could not save', async ({ lab }) => {
  const eks = await lab.eks();
  const role = eks.aws.addRole('deploy');
  await eks.allow(role);
  const session = eks.aws.startSession(role);
  const bucket = eks.aws.addBucket();
  // The provider asks AWS nothing, so that it cannot be the first to fail.
  const auth = `provider "aws" {
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
  data "aws_eks_cluster_auth" "this" { name = var.cluster_name }`;
  const main = [auth, provider('token = data.aws_eks_cluster_auth.this.token'), LATE_OBJECT].join('\n');
  const env = { ...eks.env, ...session.env };
  const [saved, unsaved, own] = await Promise.all(
    [
      { 'main.tf': main },
      { 'main.tf': main, 'backend.tf': bucket.backend() },
      { 'main.tf': provider(plugin('tfauth', ['token', 'eks', '--cluster-name', 'prod'])) + LATE_OBJECT },
    ].map((files) => lab.project({ files, env })),
  );
  const projects = [saved, unsaved, own];
  const allWaiting = () => projects.every((project) => project.gate().isReached());
  const [first, second, third] = await Promise.all(
    projects.map((project) =>
      diagnose(project, APPLY, {}, async (run) => {
        await run.until(allWaiting);
        await eks.endSession(session);
        project.gate().open();
      }),
    ),
  );

  expectEndedLogin(first, /not retrying: the cloud login has ended.*Session keys cannot be renewed/);
  expect(first.output).toContain('Error: Unauthorized');
  expectEndedLogin(third, /Session keys cannot be renewed/);
  expect(second.said).toMatch(/^The state was not saved.*\(cloud-credentials-expired\)/ms);
  expect(second.causes).not.toContain('kubernetes-unauthorized');
  expect(second.said).not.toMatch(GRANT);

  // The aws provider is now the first to fail, and no cluster has a part in it.
  saved.write('main.tf', 'data "aws_caller_identity" "this" {}');
  const github = { GITHUB_ACTIONS: 'true' };
  expectEndedLogin(await diagnose(saved, 'plan', { env: github }), /--aws-role/);
});

test('a Google key that is rejected in mid-run is named', async ({ lab }) => {
  const gke = await startGke(lab);
  const project = await lab.project({ fixture: 'gke', env: gke.env, programs: ['google'] });
  const end = endingIt(project, () => gke.endSession(gke.account.email));

  const diagnosis = await diagnose(project, `--token-lifetime ${SHORT_LIFETIME} ${APPLY}`, {}, end);

  expectEndedLogin(diagnosis, /create a new key/);
  expect(diagnosis.said).not.toContain('gcloud auth');
});

test('an Azure login that ends is named, and so is one deep in the message of kubelogin', async ({ lab }) => {
  const aks = await startAks(lab);
  const { azure, application } = aks;
  const env = {
    ...aks.env,
    ARM_CLIENT_ID: application.clientId,
    ARM_USE_OIDC: 'true',
    ARM_OIDC_TOKEN: azure.assertion(application),
    TF_VAR_token: azure.token(application).token,
  };
  const files = {
    'main.tf': `variable "token" {}\n${provider('token = var.token')}${LATE_OBJECT}`,
    '.tfauth.yaml': `clusters: [{ cloud: aks, host: "${aks.host}", tokenEnv: TF_VAR_token }]`,
  };
  const project = await lab.project({ files, env, programs: ['kubelogin'] });
  const end = endingIt(project, async () => {
    azure.expireAssertions();
    await aks.expireTokens({ afterMs: 0 });
  });

  const diagnosis = await diagnose(project, APPLY, {}, end);
  expectEndedLogin(diagnosis, /AADSTS700024.*new assertion/);
  expect(diagnosis.said).not.toContain('az login');

  project.write('.tfauth.yaml', '');
  project.write('assertion', azure.assertion(application, -60_000));
  const args = [
    'get-token',
    '--login',
    'workloadidentity',
    '--server-id',
    '6dae42f8-4368-4678-94ff-3960e28e3630',
  ];
  project.write(
    'main.tf',
    provider(plugin('kubelogin', [...args, '--disable-instance-discovery'])) + LATE_OBJECT,
  );
  const workload = {
    AZURE_CLIENT_ID: application.clientId,
    AZURE_TENANT_ID: azure.tenantId,
    AZURE_AUTHORITY_HOST: `${azure.url}/`,
    AZURE_FEDERATED_TOKEN_FILE: project.path('assertion'),
  };
  expectEndedLogin(await diagnose(project, APPLY, { env: workload }), /kubelogin failed.*AADSTS700024/);
});
