import { expect } from 'vitest';
import { startAzure } from '../../lab/azure/index.ts';
import { AKS_AUDIENCE } from '../../lab/azure/tenant.ts';
import { startGoogle } from '../../lab/google/index.ts';
import { SHORT_LIFETIME, succeed, test } from '../../lab/index.ts';
import { savedBy } from '../closing-lines.ts';
import { configMaps, linesOf } from '../config-maps.ts';
import { CAN_HIDE_SHELL, initWithoutShell, withoutShell } from '../no-shell.ts';
import {
  addClients,
  announcement,
  configMap,
  connection,
  execUser,
  provisioner,
  VARIABLES,
} from './setup.ts';

const CHART = { chart: 'charts/web' };
const RELEASE = (rest = '') =>
  `resource "helm_release" "web" {\n name = "web"\n chart = "./chart"\n wait = false\n${rest}\n}\n`;
const AFTER_GATE = 'depends_on = [terraform_data.gate]';
const GET_TOKEN = 'aws eks get-token --cluster-name prod';
const notFound = (program) => new RegExp(`executable\\s+${program}\\s+not\\s+found`);
const flat = ({ output }) => output.replace(/[│\s]+/g, ' ');

test('with no AWS program, providers, kubectl and helm log in as each call asks, in a saved plan that outlasts a token', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const role = eks.aws.addRole('deploy', { trusts: [eks.user] });
  const [releases, manifests, script] = ['releases', 'manifests', 'script'].map((name) =>
    eks.aws.addUser(name),
  );
  await Promise.all([role, releases, manifests, script].map((each) => eks.allow(each)));
  const manifest = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'manifest', namespace: 'default' },
  };
  const main = `${VARIABLES}
    terraform {
      required_providers {
        kubectl = { source = "alekc/kubectl" }
      }
    }
    provider "kubernetes" {\n${connection(`aws --region eu-west-1 eks --role-arn=${role.arn} get-token --cluster-name prod`)}}
    provider "helm" {\n kubernetes = {\n${connection('aws-iam-authenticator token -i prod', releases.env, '=')}}\n}
    provider "kubectl" { config_path = "providers.yaml" }
    ${configMap('before')}
    ${provisioner('gate', 'gate', 'depends_on = [kubernetes_config_map_v1.before]')}
    ${configMap('after', AFTER_GATE)}
    ${RELEASE(AFTER_GATE)}
    resource "kubectl_manifest" "it" {\n yaml_body = ${JSON.stringify(JSON.stringify(manifest))}\n${AFTER_GATE}\n}
    ${provisioner('script', 'sh script.sh', AFTER_GATE)}`;
  const files = {
    'main.tf': main,
    'providers.yaml': eks.kubeconfig(execUser(`${GET_TOKEN} --profile manifests`)),
    'script.yaml': eks.kubeconfig(execUser(GET_TOKEN, {}, 'client.authentication.k8s.io/v1')),
    'script.sh': `for name in aws aws-iam-authenticator gke-gcloud-auth-plugin kubelogin; do
        command -v $name; bash -c "type -P $name"
      done > found
      ${GET_TOKEN}; echo $? >> found
      export KUBECONFIG=script.yaml AWS_ACCESS_KEY_ID=${script.accessKeyId} AWS_SECRET_ACCESS_KEY=${script.secretAccessKey}
      kubectl create configmap script && helm list`,
  };
  const project = await lab.project({ fixture: CHART, files, env: eks.env });
  const keys = `aws_access_key_id = ${manifests.accessKeyId}\naws_secret_access_key = ${manifests.secretAccessKey}`;
  project.write(`${project.home}/.aws/credentials`, `[manifests]\n${keys}\n`);
  await addClients(lab, project);

  const control = await project.terraform('apply -auto-approve -target=kubernetes_config_map_v1.before');
  expect(flat(control)).toMatch(notFound('aws'));
  expect((await project.run('sh script.sh')).output).toMatch(notFound('aws'));

  await succeed(project.tfauth('plan -out=tfplan'));
  const applied = await project.outlast(
    project.tfauth(`--token-lifetime ${SHORT_LIFETIME} apply tfplan`),
    eks,
  );

  expect(applied.exitCode).toBe(0);
  expect(savedBy(applied)).toBe('stood in for aws and aws-iam-authenticator');
  expect(linesOf(applied).sort()).toEqual(
    ['aws eks get-token', 'aws-iam-authenticator token'].map(announcement),
  );
  expect(await configMaps(eks)).toEqual(expect.arrayContaining(['after', 'before', 'manifest', 'script']));
  const records = eks.requests().filter(({ resource, verb }) => resource === 'secrets' && verb === 'create');
  expect(records).toMatchObject([{ user: releases.arn }]);
  expect(eks.identities()).toEqual([role, manifests, releases, script].map(({ arn }) => arn));
  expect(eks.refusals()).toEqual([]);
  expect(project.read('found')).toBe('127\n');

  const { providers, problems } = JSON.parse((await project.tfauth('doctor --json')).stdout);
  expect(problems).toEqual([]);
  expect(providers).toMatchObject([
    {
      name: 'kubernetes',
      standIn: 'aws eks get-token',
      protection: 'live',
      principal: role.arn,
      accepted: true,
    },
    { name: 'helm', standIn: 'aws-iam-authenticator token', principal: releases.arn, accepted: true },
    { name: 'kubectl', standIn: 'aws eks get-token', principal: manifests.arn, accepted: true },
  ]);
  expect((await project.tfauth('doctor --offline')).stdout).toContain(
    announcement('aws eks get-token').replace('tfauth:', ' '),
  );

  // The guard on releases asks the cluster through the stand-in too, and so knows when the destroy may go ahead.
  const destroy = (env = {}) => project.tfauth('destroy -auto-approve -target=helm_release.web', { env });
  const refused = await destroy({ DEFAULT_ROLE: role.arn });
  expect([refused.exitCode, flat(refused)]).toEqual([1, expect.stringContaining(`assume ${role.arn}`)]);
  expect(await project.state()).toContain('helm_release.web');
  const destroyed = await destroy();
  expect([destroyed.exitCode, linesOf(destroyed).sort()]).toEqual([0, linesOf(applied).sort()]);
  expect((await eks.admin.get('/api/v1/namespaces/default/secrets')).items).toEqual([]);
});

test("with no Google or Azure program, each logs in by its own order and not by the provider's", async ({
  lab,
}) => {
  const [google, azure] = await Promise.all([startGoogle(), startAzure()]);
  lab.defer(google.close);
  lab.defer(azure.close);
  const cluster = await lab.cluster(google.authenticator, azure.authenticator);
  const [pat, defaults] = [google.user('pat@example.com'), google.serviceAccount('defaults')];
  const [application, workload] = [azure.addApplication(), azure.addApplication()];
  const users = [pat.email, defaults.email, application.objectId, workload.objectId];
  await Promise.all(users.map((user) => cluster.grant(user)));
  const kubelogin = `kubelogin get-token --server-id ${AKS_AUDIENCE} -t ${azure.tenantId}`;
  const toAzure = { SSL_CERT_FILE: azure.env.SSL_CERT_FILE };
  const spn = `${kubelogin} --login spn --client-id ${application.clientId} --authority-host ${azure.url}/`;
  const files = {
    'main.tf': `${VARIABLES}
      provider "kubernetes" {\n${connection('gke-gcloud-auth-plugin')}}
      provider "kubernetes" {\n alias = "aks"\n${connection(spn, { ...toAzure, AAD_SERVICE_PRINCIPAL_CLIENT_SECRET: application.secret })}}
      ${configMap('gke')}
      ${configMap('aks', 'provider = kubernetes.aks')}
      ${provisioner('gate', 'gate', 'depends_on = [kubernetes_config_map_v1.gke, kubernetes_config_map_v1.aks]')}
      ${configMap('gke-after', AFTER_GATE)}
      ${configMap('aks-after', `provider = kubernetes.aks\n${AFTER_GATE}`)}
      ${provisioner('script', 'for it in gke aks; do kubectl --kubeconfig $it.yaml create configmap $it-script; done', AFTER_GATE)}`,
    'gke.yaml': cluster.kubeconfig(execUser('gke-gcloud-auth-plugin --use_application_default_credentials')),
    'aks.yaml': cluster.kubeconfig(
      execUser(`${kubelogin} -l workloadidentity`, {
        ...toAzure,
        AZURE_CLIENT_ID: workload.clientId,
        AZURE_AUTHORITY_HOST: `${azure.url}/`,
        AZURE_FEDERATED_TOKEN_FILE: 'assertion',
      }),
    ),
    assertion: azure.assertion(workload, 3_600_000),
    'defaults.json': defaults.json,
    'gcloud/configurations/config_default': `[core]\naccount = ${pat.email}\n`,
    [`gcloud/legacy_credentials/${pat.email}/adc.json`]: JSON.stringify(pat.file),
  };
  const env = {
    ...cluster.env,
    ...azure.login.secret(azure.addApplication()),
    ...google.env,
    GOOGLE_CREDENTIALS: google.serviceAccount('provider').json,
    GOOGLE_APPLICATION_CREDENTIALS: 'defaults.json',
    CLOUDSDK_CONFIG: 'gcloud',
  };
  const project = await lab.project({ files, env });
  await addClients(lab, project);

  const control = flat(await project.terraform('apply -auto-approve'));
  for (const program of ['gke-gcloud-auth-plugin', 'kubelogin']) expect(control).toMatch(notFound(program));

  const applied = await project.outlast(
    project.tfauth(`--token-lifetime ${SHORT_LIFETIME} apply -auto-approve`),
    cluster,
  );

  expect(applied.exitCode).toBe(0);
  expect(linesOf(applied).sort()).toEqual(
    ['gke-gcloud-auth-plugin', 'kubelogin get-token'].map(announcement),
  );
  expect(await configMaps(cluster)).toEqual(
    ['aks', 'gke'].flatMap((it) => [it, `${it}-after`, `${it}-script`]),
  );
  expect(cluster.identities()).toEqual(users.sort());
  expect(cluster.refusals()).toEqual([]);
});

test('helm 2 gets a stand-in in a Terragrunt unit', async ({ lab }) => {
  const eks = await lab.eks();
  const files = {
    'terragrunt.hcl': '',
    'main.tf': `${VARIABLES}provider "helm" {\n kubernetes {\n${connection(GET_TOKEN)}}\n}\n${RELEASE()}`,
  };
  const project = await lab.project({
    fixture: CHART,
    files,
    env: eks.env,
    toolset: 'older',
    programs: ['terragrunt'],
  });

  expect(flat(await project.terragrunt('apply -auto-approve'))).toMatch(notFound('aws'));
  const applied = await project.tfauth('run-all apply --non-interactive');

  expect(applied.exitCode).toBe(0);
  expect(applied.output.match(/aws is not installed, so tfauth answers/g)).toHaveLength(1);
  expect(eks.identities()).toEqual([eks.user.arn]);
});

test('an installed program is left alone, and a call that tfauth is unsure of fails in plain sight', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const aliased = (alias, line) =>
    `provider "kubernetes" {\n alias = "${alias}"\n${connection(line)}}\n${configMap(alias, `provider = kubernetes.${alias}`)}`;
  const main = `${VARIABLES}
    ${aliased('installed', 'aws-iam-authenticator token -i prod')}
    ${aliased('flag', `${GET_TOKEN} --new-flag`)}
    ${aliased('interactive', `kubelogin get-token --server-id ${AKS_AUDIENCE} --login devicecode`)}
    ${aliased('other', 'aws sts get-caller-identity')}`;
  const external = `data "external" "it" { program = ${JSON.stringify(GET_TOKEN.split(' '))} }`;
  const project = await lab.project({ files: { 'main.tf': main }, env: eks.env });
  const reply = {
    kind: 'ExecCredential',
    apiVersion: execUser('a').exec.apiVersion,
    status: { token: eks.staticToken },
  };
  project.write(`${project.bin}/aws-iam-authenticator`, `#!/bin/sh\necho '${JSON.stringify(reply)}'`, 0o755);

  const failed = await project.tfauth('--quiet apply -auto-approve');

  expect(failed.exitCode).toBe(1);
  expect(eks.reviews).toEqual([]);
  expect(await configMaps(eks)).toEqual(['installed']);
  expect(linesOf(failed)).toEqual(
    expect.arrayContaining([
      'tfauth: aws is not installed, and tfauth cannot answer for `aws eks get-token`: it does not understand the flag --new-flag. Change the call, or install aws.',
      expect.stringMatching(
        /^tfauth: kubelogin is not installed, .*the login mode devicecode is interactive/,
      ),
    ]),
  );
  expect(flat(failed)).toContain('executable aws failed with exit code 127');
  const { providers } = JSON.parse((await project.tfauth('doctor --json')).stdout);
  expect(providers.map(({ protection }) => protection)).toEqual(['unneeded', 'none', 'none', 'unneeded']);

  project.write('external.tf', external);
  await succeed(project.terraform('init'));
  for (const command of [project.terraform, project.tfauth])
    expect(flat(await command('plan -target=data.external.it'))).toContain(
      'executable file not found in $PATH',
    );
});

test.runIf(CAN_HIDE_SHELL)('a stand-in needs no shell, and a provider no block', async ({ lab }) => {
  const eks = await lab.eks();
  const files = { 'main.tf': configMap('it'), kubeconfig: eks.kubeconfig(execUser(GET_TOKEN)) };
  const env = { ...eks.env, KUBE_CONFIG_PATH: 'kubeconfig' };
  const project = await lab.project({ files, env, init: false });
  await initWithoutShell(project);

  const applied = await withoutShell(project, 'apply -auto-approve');

  expect([applied.exitCode, linesOf(applied)]).toEqual([0, [announcement('aws eks get-token')]]);
});
