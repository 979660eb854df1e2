import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { CONFIG_MAPS, linesOf } from '../config-maps.ts';
import { TF_ENCRYPTION } from '../encryption.ts';
import { provider, RELEASE, STATE, sharedCluster, WITH_TOKEN } from './stack.ts';
import { EPHEMERAL_TOKEN, readHostFrom } from './ways.ts';

const stackOf = sharedCluster();
const APPLY = 'apply -auto-approve';
const DESTROY = 'destroy -auto-approve';

async function silently(run) {
  const result = await succeed(run);
  expect(linesOf(result)).toEqual([]);
  return result;
}

test('a release that is replaced, renamed, really gone or destroyed raises no alarm', async ({ lab }) => {
  const { project, eks, name, install, entries, isRunning } = await stackOf(lab);
  await install();
  await silently(project.tfauth(`${APPLY} -replace=${RELEASE}`));
  await silently(project.tfauth(`${APPLY} -var name=${name}-2`));
  expect([await isRunning(), await isRunning(`${name}-2`)]).toEqual([false, true]);

  project.env.TF_VAR_name = `${name}-2`;
  await eks.admin.delete(`/api/v1/namespaces/default/secrets/sh.helm.release.v1.${name}-2.v1`);
  expect((await silently(project.tfauth('plan -out=tfplan'))).output).toContain('1 to add');
  await silently(project.tfauth('apply tfplan'));
  await silently(project.tfauth(DESTROY));
  expect([entries(), await isRunning(`${name}-2`)]).toEqual([[], false]);
});

test('with the cluster out of reach, what leaves the releases alone or forgets them still runs', async ({
  lab,
}) => {
  const { project, tunnel, install, entries, isRunning } = await stackOf(lab);
  await install();
  await tunnel.close();
  await silently(project.tfauth(`${APPLY} -target=terraform_data.nodes`));
  expect(entries()).toHaveLength(1);

  const main = project.read('main.tf').replace(/resource "helm_release".*/s, '');
  const removed = (destroy) =>
    `${main}removed {\n from = helm_release.web\n lifecycle { destroy = ${destroy} }\n}`;
  project.write('main.tf', removed(true));
  expect((await project.tfauth('plan')).exitCode).toBe(1);
  project.write('main.tf', removed(false));
  await silently(project.tfauth(APPLY));
  expect([entries(), await isRunning()]).toEqual([[], true]);
});

test('a destroy may take the release and then the way to its cluster, however slow the reader', async ({
  lab,
}) => {
  // The plan is more than the reader's pipe holds, but not enough to block Terraform too.
  const long = 'resource "terraform_data" "long" { input = [for i in range(380) : format("%0114d", i)] }';
  const { project, tunnel, install, at, entries, isRunning } = await stackOf(lab, {
    files: { 'long.tf': long },
  });
  await install();
  const start = () =>
    project.run(['bash', '-o', 'pipefail', '-c', `tfauth ${DESTROY} | (gate; cat >/dev/null)`]);
  const { ended } = await at('nodes', start, tunnel.close);
  project.gate().open();
  const result = await succeed(ended);
  // tfauth has usually had its answer by then. If not, it says so in one line.
  expect(linesOf(result).filter((line) => !line.includes('cannot ask the cluster'))).toEqual([]);
  expect([entries(), await isRunning()]).toEqual([[], false]);
});

test('where only the provider can log in, tfauth says so in one line and lets the run stand', async ({
  lab,
}) => {
  const { project, eks, install, isRunning } = await stackOf(lab);
  await install();
  project.write(
    'provider.tf',
    `variable "typed" {}\n${provider(WITH_TOKEN.replace('var.token', 'var.typed'))}`,
  );
  const { stderr, exitCode } = await project.tfauth(DESTROY, { input: `${eks.staticToken}\n` });
  expect([exitCode, await isRunning()]).toEqual([0, false]);
  expect(linesOf({ stderr })).toEqual([expect.stringContaining(`cannot ask the cluster whether ${RELEASE}`)]);
});

test('the provider confirms a deletion, and a release that is gone, where only it has the token', async ({
  lab,
}) => {
  const { project, eks, install, isRunning } = await stackOf(lab, { files: EPHEMERAL_TOKEN });
  await install();
  const state = project.read(STATE);
  const piped = `tfauth ${DESTROY} -var-file=<(echo 'token = "${eks.staticToken}"')`;
  await silently(project.run(['bash', '-c', piped], { env: { TF_VAR_token: 'revoked' } }));
  expect(await isRunning()).toBe(false);
  project.write(STATE, state);
  expect((await silently(project.tfauth('plan'))).output).toContain(`${RELEASE} will be created`);
});

test('variables on stdin reach Terraform behind a wrapper that closes other descriptors', async ({ lab }) => {
  const { project, name, isRunning } = await stackOf(lab);
  const real = (await project.run(['sh', '-c', 'command -v terraform'])).stdout.trim();
  const close = 'for ((fd = 3; fd < 255; fd++)); do exec {fd}<&-; done';
  project.write(`${project.bin}/terraform`, `#!/usr/bin/env bash\n${close}\nexec ${real} "$@"\n`, 0o755);
  const piped = `echo 'name = "${name}-piped"' | tfauth ${APPLY} -var-file=/dev/stdin`;
  await succeed(project.run(['sh', '-c', piped]));
  expect(await isRunning(`${name}-piped`)).toBe(true);
});

test('a release whose cluster the plan replaces is created again', async ({ lab }) => {
  const connection = WITH_TOKEN.replace('var.host', 'terraform_data.cluster.output.host').replace(
    'var.cluster_ca',
    'terraform_data.cluster.output.ca',
  );
  const cluster =
    'resource "terraform_data" "cluster" {\n input = { host = var.host, ca = var.cluster_ca }\n triggers_replace = var.host\n}';
  const files = { 'provider.tf': provider(connection), 'cluster_override.tf': cluster };
  const [{ project, tunnel, name, install, entries }, next] = await Promise.all([
    stackOf(lab, { files }),
    lab.cluster(),
  ]);
  await install();
  Object.assign(project.env, next.env, { TF_VAR_token: next.staticToken });
  await tunnel.close();

  expect((await silently(project.tfauth('plan'))).output).toContain(`${RELEASE} will be created`);
  await silently(project.tfauth(APPLY));
  expect(entries()).toHaveLength(1);
  expect(await next.admin.get(`/api/v1/namespaces/default/configmaps/${name}`)).toBeDefined();
});

test("the cloud's word that a cluster is gone counts only in the cluster's own account", async ({ lab }) => {
  const eks = await lab.eks({ awaitsCreation: true });
  const project = await lab.project({
    fixture: { '.': 'helm-release', chart: 'charts/web' },
    env: { ...eks.env, TF_VAR_token: eks.staticToken },
    init: false,
  });
  const cluster = `resource "aws_eks_cluster" "this" {
    name     = "${eks.name}"
    role_arn = "arn:aws:iam::111122223333:role/cluster"
    vpc_config { subnet_ids = ["subnet-0a", "subnet-0b"] }
    lifecycle { ignore_changes = all }
  }`;
  project.write(
    'main.tf',
    project.read('main.tf').replace('= var.host', '= aws_eks_cluster.this.endpoint') + cluster,
  );
  await succeed(project.terraform('init'));
  await succeed(project.terraform(APPLY));
  const state = project.read(STATE);
  await eks.delete();

  const stranger = eks.aws.addUser('stranger', { account: '999988887777' });
  const refused = await project.tfauth(DESTROY, { env: stranger.env });
  expect([refused.exitCode, project.read(STATE)]).toEqual([1, state]);
  await silently(project.tfauth('plan -destroy -out=tfplan'));
  for (const command of ['apply tfplan', DESTROY]) {
    project.write(STATE, state);
    await silently(project.tfauth(command));
    expect(project.read(STATE)).not.toContain('helm_release');
  }
});

test('a login that the run itself renews is no obstacle', async ({ lab }) => {
  const files = {
    'login.tf': `provider "kubernetes" { config_path = "good" }
      resource "kubernetes_config_map_v1" "login" {
        metadata { name = "\${var.name}-login" }
        data = { token = var.token }
        lifecycle { ignore_changes = [data] }
      }
      data "external" "login" { program = ["sh", "-c", "cp good kubeconfig; echo {}"] }
      resource "helm_release" "other" {
        provider    = helm.file
        name        = "\${var.name}-other"
        chart       = "./chart"
        description = length(data.external.login.result)
      }`,
    'provider.tf':
      provider(WITH_TOKEN.replace('var.token', 'kubernetes_config_map_v1.login.data.token')) +
      provider('config_path = "kubeconfig"', 'alias = "file"'),
  };
  const { project, eks, install } = await stackOf(lab, { files });
  for (const name of ['good', 'kubeconfig']) project.write(name, eks.kubeconfig());
  await install();
  // One token is renewed by the refresh of a resource, and the other by a data source's program.
  project.write(STATE, project.read(STATE).replaceAll(eks.staticToken, 'expired'));
  project.write('kubeconfig', eks.kubeconfig({ token: 'expired' }));
  await silently(project.tfauth(APPLY));
});

test('a deposed release is confirmed before the way to its cluster goes', async ({ lab }) => {
  const { project, tunnel, name, install, at, entries, isRunning } = await stackOf(lab);
  await install();
  const [deposed] = entries()[0].instances;
  await succeed(project.terraform('state rm helm_release.web'));
  project.env.TF_VAR_name = `${name}-2`;
  await install();
  const state = JSON.parse(project.read(STATE));
  state.resources
    .find(({ type }) => type === 'helm_release')
    .instances.push({ ...deposed, deposed: 'deadbeef' });
  project.write(STATE, JSON.stringify(state));

  const { ended } = await at(
    'nodes',
    () => project.tfauth(DESTROY),
    () => sleep(2000).then(tunnel.close),
  );
  await succeed(ended);
  expect([entries(), await isRunning(), await isRunning(`${name}-2`)]).toEqual([[], false, false]);
});

test('a deletion that ends after Ctrl-C is confirmed, and not undone', async ({ lab }) => {
  const held =
    'kind: ConfigMap\napiVersion: v1\nmetadata:\n  name: {{ .Release.Name }}-held\n  finalizers: [a.example/b]';
  const { project, eks, name, install, entries } = await stackOf(lab, {
    files: { 'chart/templates/held.yaml': held },
  });
  await install();
  const path = `${CONFIG_MAPS}/${name}-held`;
  const run = project.tfauth(DESTROY);
  await run.until(async () => (await eks.admin.get(path)).metadata.deletionTimestamp);
  run.child.kill('SIGINT');
  await run.until('Interrupt received');
  await eks.admin.patch(path, { metadata: { finalizers: null } });
  expect([linesOf(await run), entries()]).toEqual([[], []]);
});

test('Terraform does not stay suspended when tfauth is killed in mid-question', async ({ lab }) => {
  const { project, tunnel, install, at } = await stackOf(lab);
  await install();
  const start = () => project.run(['bash', '-c', `tfauth ${DESTROY} & echo $! > pid; gate shell`]);
  const { ended: shell } = await at('access', start, tunnel.freeze);
  const terraform = async () => (await project.run(`ps -o stat=,args= -g ${shell.child.pid}`)).stdout;
  await shell.until(async () => /^T.*terraform destroy/m.test(await terraform()));
  process.kill(Number(project.read('pid')), 'SIGKILL');
  await tunnel.close();
  await shell.until(async () => !/terraform destroy/.test(await terraform()));
  expect(project.list()).not.toContain('.terraform.tfstate.lock.info');
});

test.for([
  ['in a module with count', 'current', {}],
  ['under plan encryption', 'tofu', { TF_ENCRYPTION }],
] as const)('a data source %s is read as the run will read it', async ([, toolset, env], { lab }) => {
  const login = `data "external" "login" { program = ["cat", "login.json"] }
    output "login" { value = data.external.login.result }`;
  const source = toolset === 'tofu' ? 'module.login' : 'module.login[0]';
  const files = {
    'login/main.tf': login,
    'login.tf': `module "login" {\n source = "./login"\n ${toolset === 'tofu' ? '' : 'count = 1'}\n}`,
    'provider.tf': provider(WITH_TOKEN.replace(/var\.(host|token)/g, `${source}.login.$1`)),
  };
  const { project, eks, tunnel, install, entries } = await stackOf(lab, { files, toolset, env });
  const logIn = (host, token) => project.write('login.json', JSON.stringify({ host, token }));
  logIn(tunnel.url, eks.staticToken);
  await install();
  const stale = project.read(STATE).replaceAll(eks.staticToken, 'expired');
  await tunnel.close();

  project.write(STATE, stale);
  logIn(eks.host, eks.staticToken);
  await silently(project.tfauth(APPLY));

  project.write(STATE, stale);
  logIn(eks.host, 'revoked');
  const { exitCode, stderr } = await project.tfauth(DESTROY);
  expect([exitCode, entries().length]).toEqual([1, 1]);
  expect(stderr).toMatch(/401 Unauthorized.*Nothing was run/s);
});

test('a host that the apply itself changes is no obstacle', async ({ lab }) => {
  const files = {
    'dns.tf': 'resource "terraform_data" "dns" { input = var.host }',
    'provider.tf': provider(WITH_TOKEN.replace('var.host', 'terraform_data.dns.input')),
  };
  const { project, eks, tunnel, install } = await stackOf(lab, { files });
  await install();
  await tunnel.close();
  await silently(project.tfauth(`${APPLY} -var host=${eks.host}`));
});

test('a saved plan may read another host as it is applied', async ({ lab }) => {
  const stack = await stackOf(lab);
  const { project, eks, tunnel } = stack;
  readHostFrom(stack, 'infra');
  await stack.install();
  await tunnel.close();
  project.write('upgrade.tf', 'resource "terraform_data" "upgrade" {}');
  readHostFrom(stack, 'infra', 'depends_on = [terraform_data.upgrade]', eks.host);
  await succeed(project.terraform('plan -refresh=false -var enabled=false -out=tfplan'));
  await silently(project.tfauth('apply tfplan'));
  expect([stack.entries(), await stack.isRunning()]).toEqual([[], false]);
});
