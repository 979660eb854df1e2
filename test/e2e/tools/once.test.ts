import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { ONE_PASS, tokenFor } from '../stories/common.ts';
import { KUBECTL, VARIABLES } from './setup.ts';

test('a provisioner whose kubectl is refused is not run again, although retries are on', async ({ lab }) => {
  const eks = await lab.eks();
  const main = `${VARIABLES}
resource "terraform_data" "refused" {
  provisioner "local-exec" { command = "echo ran >>runs; ${KUBECTL} --token $(cat token) create configmap a" }
}`;
  const project = await lab.project({
    files: { 'main.tf': main, 'ca.pem': eks.ca, token: await eks.deadToken(eks.aws.addUser('alice')) },
    programs: ['tools'],
    env: eks.env,
  });
  const result = await project.tfauth('--retries 3 apply -auto-approve');
  expect(result).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });
  expect(project.read('runs')).toBe('ran\n');
});

test('one helm command outlasts its token', async ({ lab }) => {
  const eks = await lab.eks();
  const main = `${VARIABLES}variable "token" {}
variable "name" {}
resource "terraform_data" "release" {
  provisioner "local-exec" {
    environment = { HELM_KUBEAPISERVER = var.host, HELM_KUBECAFILE = "ca.pem", HELM_KUBETOKEN = var.token }
    command     = "helm install \${var.name} ./chart --set loadBalancer=true --wait=legacy --timeout 9m"
  }
}`;
  const start = async (name, program) => {
    const project = await lab.project({
      fixture: { chart: 'charts/web' },
      files: { 'main.tf': main, 'ca.pem': eks.ca },
      programs: ['tools'],
      env: { ...eks.env, TF_VAR_name: name, TF_VAR_token: await tokenFor(eks) },
    });
    const run = project.run(`${program} apply -auto-approve`);
    await run.until(() =>
      eks
        .requests()
        .some((each) => each.name === name && each.resource === 'services' && each.status === 200),
    );
    return { run };
  };
  const [control, guarded] = await Promise.all([
    start('control', 'terraform'),
    start('guarded', `tfauth ${ONE_PASS}`),
  ]);
  await eks.expireTokens();

  expect(await control.run).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });
  await eks.provideLoadBalancer('services', 'guarded');
  await succeed(guarded.run);
  expect(eks.refusals().filter(({ path }) => path.includes('guarded'))).toEqual([]);
});

// This release mixes the fields of two users or clusters of one name, where kubectl and helm 4 take the first.
for (const set of repeats('helm-3' as const)) {
  test(`${set} logs in anew, although its own kubeconfig stays in the list`, async ({ lab }) => {
    const eks = await lab.eks();
    const own = JSON.stringify({
      'current-context': 'main',
      contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
      clusters: [{ name: 'main', cluster: { server: eks.host, 'certificate-authority': 'ca.pem' } }],
      users: [{ name: 'main', user: { token: await eks.deadToken() } }],
    });
    const command = 'helm list --kubeconfig own && KUBECONFIG=own helm list --kube-context main';
    const main = `resource "terraform_data" "list" {\nprovisioner "local-exec" { command = "${command}" }\n}`;
    const project = await lab.project({
      files: { 'main.tf': main, 'ca.pem': eks.ca, own },
      programs: [set],
      env: eks.env,
    });

    expect((await project.terraform('apply -auto-approve')).output).toContain('cluster unreachable');
    await succeed(project.tfauth('apply -auto-approve'));
    expect(eks.identities()).toEqual([eks.user.arn]);
  });
}
