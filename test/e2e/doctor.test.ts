import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { createAuthority } from '../lab/certificates.ts';
import { succeed, test } from '../lab/index.ts';
import { serve } from '../lab/serve.ts';
import { diagnose, printedCommands } from './diagnosis.ts';

const byName = ({ providers }) =>
  Object.fromEntries(
    providers.map((row) => [[row.unit, row.module, row.name, row.alias].filter(Boolean).join('.'), row]),
  );

test('doctor tries each kind of login, verifies TLS, and changes nothing', async ({ lab }) => {
  const eks = await lab.eks();
  const env = {
    ...eks.env,
    TF_VAR_token: await eks.token(),
    TF_VAR_other_ca: createAuthority().cert,
    CLUSTER_TOKEN: await eks.serviceAccountToken('ci'),
  };
  const files = {
    kubeconfig: eks.kubeconfig(),
    'client.tfvars.json': JSON.stringify({ client: eks.authority.client('carol', []) }),
  };
  const project = await lab.project({ fixture: 'diagnosis/logins', files, env });
  const before = project.list();

  const { exitCode, stdout, stderr } = await project.tfauth(
    '-chdir=project doctor --json -var-file client.tfvars.json',
    { cwd: '..' },
  );

  expect([exitCode, stderr]).toEqual([1, '']);
  const report = JSON.parse(stdout);
  expect(byName(report)).toMatchObject({
    kubernetes: { file: 'main.tf', line: 13, protection: 'live', principal: eks.user.arn, accepted: true },
    'kubernetes.certificate': { protection: 'unneeded', principal: 'carol', accepted: true },
    'kubernetes.kubeconfig': { authentication: 'kubeconfig', principal: 'static', accepted: true },
    helm: { authentication: 'exec tfauth', principal: eks.user.arn, accepted: true },
    'kubernetes.wrong_ca': { cluster: 'unreachable', accepted: null },
    'kubernetes.later': { cluster: 'unknown', accepted: null },
    'module.child.kubernetes': {
      file: 'child/main.tf',
      principal: 'system:serviceaccount:default:ci',
      accepted: true,
    },
  });
  expect(report.problems).toMatchObject([
    { cause: 'cluster-unreachable', providers: [expect.stringContaining('wrong_ca')] },
  ]);
  expect(eks.reviews.map(({ token }) => token)).not.toContain('a-fixed-token');
  for (const secret of [env.TF_VAR_token, env.CLUSTER_TOKEN, eks.staticToken])
    expect(stdout).not.toContain(secret);
  expect((await project.tfauth('doctor')).stdout).toContain('unknown: the value of var.client;');
  expect(project.list()).toEqual(before);
});

test('doctor reads data sources that are not in state, takes no lock, and says what fixes a refusal', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const methods = new Set<string>();
  const backend = await serve(({ method }) => {
    methods.add(method);
    return { status: method === 'GET' ? 404 : 423, body: '{}' };
  });
  lab.defer(backend.close);
  const http = { address: backend.url, lock_address: backend.url, unlock_address: backend.url };
  const files = { 'backend.tf.json': JSON.stringify({ terraform: { backend: { http } } }) };
  const project = await lab.project({ fixture: 'demo', files, env: eks.env, toolset: 'tofu' });
  const stranger = eks.aws.addUser('pat');

  const { exitCode, output } = await project.tfauth('doctor', { env: stranger.env, terminal: true });

  expect([exitCode, [...methods]]).toEqual([1, ['GET']]);
  expect(output).toMatch(/kubernetes +main\.tf:13 +EKS token +live +refuses/);
  expect(output).toContain(
    `create-access-entry --region eu-west-1 --cluster-name prod --principal-arn ${stranger.arn}`,
  );
});

test('doctor exits 0 when the cluster accepts, and blames a skewed clock when it does not', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const exec = {
    api_version: 'client.authentication.k8s.io/v1beta1',
    command: 'tfauth',
    args: ['token', 'eks', '--cluster-name', eks.name],
  };
  const kubernetes = JSON.stringify({ host: eks.host, cluster_ca_certificate: eks.ca, exec });
  const files = {
    'main.tf': `provider "helm" {\n  kubernetes = ${kubernetes}\n}\n`,
    'slow.cjs': 'const { now } = Date;\nDate.now = () => now() - 20 * 60_000;\n',
  };
  const project = await lab.project({ files, env: eks.env, init: false });

  expect((await succeed(project.tfauth('doctor'))).stdout).toMatch(/exec tfauth +unneeded +accepts/);

  const env = { NODE_OPTIONS: `--require=${project.path('slow.cjs')}` };
  const { exitCode, stdout } = await project.tfauth('doctor', { env });
  expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/clock is wrong.*20m behind/s)]);
});

test('doctor checks each unit of a stack without its hooks, and a failed unit gets commands for Terragrunt', async ({
  lab,
}) => {
  const cluster = await lab.cluster();
  const env = { ...cluster.env, APP_TOKEN: cluster.staticToken, DB_TOKEN: 'revoked' };
  const kubernetes = { host: cluster.host, cluster_ca_certificate: cluster.ca, token: cluster.staticToken };
  const files = {
    'live/db/release.tf': `provider "helm" {\n  kubernetes = ${JSON.stringify(kubernetes)}\n}
resource "helm_release" "lost" {\n  name = "lost"\n  chart = "."\n}\n`,
  };
  await cluster.admin.post('/api/v1/namespaces/default/secrets', {
    metadata: { name: 'lost', labels: { owner: 'helm', name: 'lost', status: 'deployed', version: '1' } },
  });
  const project = await lab.project({ fixture: 'diagnosis/stack', files, env, programs: ['terragrunt'] });
  await succeed(project.tfauth('run-all init --non-interactive', { cwd: 'live' }));
  rmSync(project.path('live/app/announced'));
  const before = project.list();

  const { exitCode, stdout } = await project.tfauth('doctor --json --suggest live');

  expect([exitCode, project.list()]).toEqual([1, before]);
  expect(byName(JSON.parse(stdout))).toMatchObject({
    'app.kubernetes': { file: 'provider.tf', principal: 'static', accepted: true },
    'db.kubernetes': { accepted: false },
  });
  expect(JSON.parse(stdout).suggestions).toContainEqual(
    expect.objectContaining({ unit: 'app', name: 'kubernetes', file: 'provider.tf', exec: null }),
  );
  expect(stdout).toContain('(cd live/db && terragrunt import helm_release.lost default/lost)');

  await cluster.admin.post('/api/v1/namespaces/default/configmaps', { metadata: { name: 'aws-auth' } });
  project.write('live/app/terraform.tfvars', 'name = "aws-auth"');
  const exists = await diagnose(project, 'apply -auto-approve', { cwd: 'live/app' });
  expect(printedCommands(exists)).toEqual([
    'terragrunt import kubernetes_config_map_v1.this kube-system/aws-auth',
  ]);
  const fromAbove = await diagnose(project, 'apply -auto-approve --working-dir live/app');
  expect(fromAbove.said).toContain('(cd live/app && terragrunt import');
});

test('offline, doctor needs no init and no program, and --verbose shows the override', async ({ lab }) => {
  const project = await lab.project({
    fixture: { '.': 'diagnosis/logins', stack: 'diagnosis/stack' },
    init: false,
  });
  const before = project.list();
  const options = { env: { PATH: project.bin } };

  const plain = await succeed(project.tfauth('doctor --offline', options));
  expect(plain.stdout).toMatch(/^kubernetes +child\/main\.tf:7 +token +live$/m);
  expect(plain.stdout).not.toContain('exec {');
  for (const command of ['--verbose doctor --offline', 'doctor --offline --verbose'])
    expect((await succeed(project.tfauth(command, options))).stdout).toMatch(
      /# child\/\w+_override\.tf\n.*exec/s,
    );

  const stack = await succeed(project.tfauth('doctor --offline --json stack', options));
  expect(JSON.parse(stack.stdout).providers).toMatchObject([
    { unit: 'live/app', name: 'kubernetes', protection: 'live', principal: null, accepted: null },
    { unit: 'live/db' },
  ]);
  expect(project.list()).toEqual(before);

  project.write('fixed.tf', 'provider "kubectl" {\n  token = "k8s-aws-v1.c2VjcmV0"\n}\n');
  const live = await project.tfauth('doctor --offline', options);
  expect([live.exitCode, live.stdout]).toEqual([0, expect.stringMatching(/fixed.tf:1 +token +live/)]);
  const fixed = await project.tfauth('--no-live doctor --offline', options);
  expect([fixed.exitCode, fixed.stdout]).toEqual([1, expect.stringContaining('Nothing can renew the token')]);
});

test('doctor names what is wrong with its arguments', async ({ lab }) => {
  const project = await lab.project();
  for (const [words, message] of [
    ['', 'no Terraform files and no Terragrunt units'],
    ['nowhere', '"nowhere" is not a folder'],
    ['--ofline', "unknown option '--ofline'"],
    ['-var-file', '-var-file needs a value'],
  ]) {
    expect(await project.tfauth(`doctor ${words}`)).toMatchObject({
      exitCode: 1,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  }
});

test('doctor decides on protection as a run does, under --strict and with kubeconfig: true', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const kubeconfig = JSON.stringify({
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: eks.host, 'certificate-authority-data': btoa(eks.ca) } }],
    users: [{ name: 'a', user: { token: await eks.deadToken() } }],
  });
  const main = `variable "host" {}\nvariable "cluster_ca" {}\nvariable "token" {}\nvariable "client" {}
    provider "kubernetes" { config_path = "kubeconfig" }
    provider "kubernetes" {
      alias = "opposed"
      host = var.host
      cluster_ca_certificate = var.cluster_ca
      token = var.token
      client_certificate = var.client.cert
      client_key = var.client.key
    }`;
  const files = {
    'main.tf': main,
    kubeconfig,
    '.tfauth.yaml': 'clusters: [{ cloud: eks, name: prod, kubeconfig: true }]',
    'terraform.tfvars.json': JSON.stringify({ client: eks.authority.client('carol', []) }),
  };
  const project = await lab.project({ files, env: { ...eks.env, TF_VAR_token: await eks.token() } });

  const run = await project.tfauth('--strict --verbose plan');
  const decided = [...run.stderr.matchAll(/\): (\w+), as (.*)/g)].map(([, protection, reason]) => ({
    protection,
    reason,
  }));
  expect([run.exitCode, ...decided.map(({ protection }) => protection)]).toEqual([1, 'live', 'retry']);

  const online = await project.tfauth('--strict doctor --json');
  expect(online.exitCode).toBe(1);
  expect(JSON.parse(online.stdout).providers).toMatchObject(decided);
  expect(JSON.parse(online.stdout).providers[0]).toMatchObject({ accepted: true, principal: eks.user.arn });

  const offline = await project.tfauth('--strict doctor --offline');
  expect(offline.stdout).toMatch(/what --strict makes of.*`kubeconfig: true`/s);
});
