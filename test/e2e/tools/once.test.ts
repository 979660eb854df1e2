import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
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
