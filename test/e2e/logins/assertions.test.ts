import { expect } from 'vitest';
import { startAks } from '../../lab/azure/aks.ts';
import { AKS_AUDIENCE, EXCHANGE_AUDIENCE } from '../../lab/azure/tenant.ts';
import { SHORT_LIFETIME, succeed, test } from '../../lab/index.ts';
import { startPipeline } from '../../lab/pipeline.ts';
import { ONLY_RENEWED, savedBy } from '../closing-lines.ts';
import { expectNoTrace, LIFETIME_MS } from './job.ts';

const APPLY = 'apply -auto-approve -no-color';

/** The provider makes its first request only after the gate, which stands for the building of its cluster. */
const lateRequest = (name, login, before = '') => `
  variable "host" {}
  variable "cluster_ca" {}

  provider "kubernetes" {
    host                   = var.host
    cluster_ca_certificate = var.cluster_ca
    ${login}
  }

  resource "terraform_data" "cluster" {
    provisioner "local-exec" {
      command = "gate"
    }
    depends_on = [${before}]
  }

  resource "kubernetes_config_map_v1" "late" {
    metadata {
      name = "${name}"
    }
    depends_on = [terraform_data.cluster]
  }`;

const LATE_KUBECTL = `
  variable "host" {}
  variable "token" {}

  resource "terraform_data" "cluster" {
    provisioner "local-exec" {
      command = "gate; kubectl --server \${var.host} --certificate-authority ca.pem --token \${var.token} get configmaps"
    }
  }`;

async function job(lab) {
  const pipeline = await startPipeline({ lifetimeMs: LIFETIME_MS, endsWhenTold: true });
  lab.defer(pipeline.close);
  return pipeline;
}

test('on Azure a run outlasts its assertion: with kubelogin, with ARM_OIDC_TOKEN, and by logging in early', async ({
  lab,
}) => {
  const [aks, pipeline] = [await startAks(lab), await job(lab)];
  const { azure, application } = aks;
  application.pipeline = pipeline;
  const kubelogin = `exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "kubelogin"
    args        = ["get-token", "--login", "workloadidentity", "--server-id", "${AKS_AUDIENCE}", "--disable-instance-discovery"]
  }`;
  const token = 'token = var.token\n}\nvariable "token" {';
  const assertion = pipeline.assertion(EXCHANGE_AUDIENCE);
  azure.lifetimes.token = -1000;
  const env = {
    ...aks.env,
    TF_VAR_token: azure.token(application).token,
    ARM_CLIENT_ID: application.clientId,
    ARM_USE_OIDC: 'true',
    ARM_OIDC_TOKEN: assertion,
    AZURE_CLIENT_ID: application.clientId,
    AZURE_TENANT_ID: azure.tenantId,
    AZURE_AUTHORITY_HOST: `${azure.url}/`,
    AZURE_FEDERATED_TOKEN_FILE: 'assertion',
  };
  azure.lifetimes.token = 3_600_000;
  // In a GitHub job kubelogin asks for assertions itself, so this is an Azure DevOps job.
  const ways = [
    ['control', kubelogin, 'terraform', pipeline.devOps],
    ['kubelogin', kubelogin, 'tfauth', pipeline.devOps],
    ['renewed', token, 'tfauth', { ...pipeline.devOps, AZURE_FEDERATED_TOKEN_FILE: undefined }],
    ['early', token, 'tfauth', {}],
    ['provisioner', undefined, 'tfauth', {}],
  ];
  const started = await Promise.all(
    ways.map(async ([name, login, program, more]) => {
      const files = {
        'main.tf': login ? lateRequest(name, login) : LATE_KUBECTL,
        'ca.pem': aks.ca,
        assertion,
      };
      const project = await lab.project({
        files,
        env: { ...env, ...more },
        programs: ['kubelogin', 'tools'],
      });
      const run = project[program](APPLY, { env: { TFAUTH_RETRIES: '0' } });
      await run.until(project.gate().isReached);
      return { project, run };
    }),
  );
  const earlyLogins = () => azure.exchanged.filter((each) => each.assertion === assertion);
  await started[3].run.until(() => earlyLogins().length >= 4);
  const issued = pipeline.issued.length;
  pipeline.faults.push('hang');
  await pipeline.endAssertions();
  await started[1].run.until(() => pipeline.issued.length > issued + 1);
  for (const { project } of started) project.gate().open();
  const [control, withKubelogin, renewed, early, provisioner] = await Promise.all(
    started.map(({ run }) => run),
  );

  expect(control).toMatchObject({ exitCode: 1, output: expect.stringContaining('kubelogin failed') });
  expect([withKubelogin, renewed, early, provisioner].map(({ exitCode }) => exitCode)).toEqual([0, 0, 0, 0]);
  expect([aks.identities(), aks.refusals()]).toEqual([[application.objectId], []]);
  // One new assertion is kubelogin's, and one is that of tfauth's own token.
  expect(azure.exchanged.length - earlyLogins().length).toBeGreaterThanOrEqual(2);
  expect(started[1].project.read('assertion')).toBe(assertion);
  expect(savedBy(withKubelogin)).toBe("renewed the job's cloud login");
  expect(renewed.stderr).not.toContain('cannot renew');
  expect(early.stderr).not.toMatch(/AADSTS|cannot renew/);
  for (const { project, run } of started.slice(1)) expectNoTrace(run.output(), project, pipeline);

  // The control for the early login: by now the assertion buys nothing.
  const late = await started[3].project.tfauth('token aks');
  expect(late).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('AADSTS700024') });
});

test('the real azurerm provider, given a file and a variable, finds them equal, and is told how to renew', async ({
  lab,
}) => {
  const [aks, pipeline] = [await startAks(lab), await job(lab)];
  const { application } = aks;
  application.pipeline = pipeline;
  const main =
    'provider "azurerm" {\n features {}\n use_aks_workload_identity = true\n}\ndata "azurerm_client_config" "me" {}';
  const project = await lab.project({ files: { 'main.tf': main }, programs: ['azurerm'] });
  // This is near enough to its end for tfauth to replace it at once, if it did.
  const assertion = pipeline.assertion(EXCHANGE_AUDIENCE, 55_000);
  project.write('assertion', assertion);
  const env = {
    ...aks.env,
    ...pipeline.devOps,
    ARM_OIDC_TOKEN: assertion,
    AZURE_CLIENT_ID: application.clientId,
    AZURE_FEDERATED_TOKEN_FILE: project.path('assertion'),
  };

  const { stderr } = await succeed(project.tfauth('plan', { env }));
  expect(stderr.match(/tfauth: .*/g)).toEqual([
    expect.stringMatching(
      `ARM_OIDC_TOKEN .* ends at .* ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID=${pipeline.serviceConnectionId}`,
    ),
  ]);

  project.write('assertion', pipeline.assertion(EXCHANGE_AUDIENCE));
  expect(await project.terraform('plan', { env })).toMatchObject({
    exitCode: 1,
    output: expect.stringContaining('mismatch'),
  });
});

test("an assertion that the aws provider's own block names is exchanged at the start", async ({ lab }) => {
  const [eks, pipeline] = [await lab.eks(), await job(lab)];
  const role = eks.aws.addRole('deploy', { federation: pipeline });
  await eks.allow(role);
  const project = await lab.project({
    env: { ...eks.aws.env, ...eks.env, AWS_ENDPOINT_URL_STS: eks.aws.url, TF_VAR_role: role.arn },
    files: {
      assertion: pipeline.assertion('sts.amazonaws.com'),
      'main.tf': `${lateRequest('late', 'token = data.aws_eks_cluster_auth.this.token', 'data.aws_caller_identity.me')}
        variable "role" {}

        provider "aws" {
          assume_role_with_web_identity {
            role_arn                = var.role
            web_identity_token_file = "assertion"
          }
        }

        # This is read during the apply, so the provider has logged in by the time of the gate.
        data "aws_caller_identity" "me" {
          depends_on = [terraform_data.first]
        }
        resource "terraform_data" "first" {}

        data "aws_eks_cluster_auth" "this" {
          name = "${eks.name}"
        }`,
    },
  });

  const run = project.tfauth(`--token-lifetime ${SHORT_LIFETIME} --retries 0 ${APPLY}`);
  await run.until(project.gate().isReached);
  await run.until(() => eks.aws.calls.some(({ params }) => params.RoleSessionName?.startsWith('tfauth-')));
  await pipeline.endAssertions();
  expect(await project.outlast(run, eks)).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(ONLY_RENEWED),
  });
  expect([eks.identities(), eks.refusals()]).toEqual([[role.arn], []]);

  const env = {
    AWS_ACCESS_KEY_ID: undefined,
    AWS_ROLE_ARN: role.arn,
    AWS_WEB_IDENTITY_TOKEN_FILE: 'assertion',
  };
  const late = await project.tfauth(`token eks --cluster-name ${eks.name}`, { env });
  expect(late).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('ExpiredTokenException') });
});
