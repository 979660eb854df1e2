import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { linesOf } from '../config-maps.ts';
import { provider, RELEASE, STATE, sharedCluster, WITH_TOKEN } from './stack.ts';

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

test('a destroy may take the release and then the way to its cluster', async ({ lab }) => {
  const { project, tunnel, install, at, entries, isRunning } = await stackOf(lab);
  await install();
  const { ended } = await at('nodes', () => project.tfauth(DESTROY), tunnel.close);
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
  const { stderr, exitCode } = await project.run([
    'bash',
    '-c',
    `tfauth ${DESTROY} -var-file=<(echo 'token = "${eks.staticToken}"')`,
  ]);
  expect([exitCode, await isRunning()]).toEqual([0, false]);
  expect(linesOf({ stderr })).toEqual([expect.stringContaining(`cannot ask the cluster whether ${RELEASE}`)]);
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
  const eks = await lab.eks();
  const source = 'data.aws_eks_cluster.this';
  const project = await lab.project({
    fixture: { '.': 'helm-release', chart: 'charts/web' },
    env: { ...eks.env, TF_VAR_token: eks.staticToken },
  });
  const main = project.read('main.tf').replace('= var.host', `= ${source}.endpoint`);
  project.write('main.tf', `${main}\ndata "aws_eks_cluster" "this" { name = "${eks.name}" }\n`);
  await succeed(project.terraform('init'));
  await succeed(project.terraform(APPLY));
  await succeed(project.terraform('plan -destroy -refresh=false -out=tfplan'));
  await eks.delete();

  const stranger = eks.aws.addUser('stranger', { account: '999988887777' });
  const refused = await project.tfauth('apply tfplan', { env: stranger.env });
  expect([refused.exitCode, project.read(STATE).includes('helm_release')]).toEqual([1, true]);
  await silently(project.tfauth('apply tfplan'));
  expect(project.read(STATE)).not.toContain('helm_release');
});
