import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { repeats } from '../../lab/repeats.ts';
import { linesOfTfauth, ONE_PASS } from '../stories/common.ts';
import { AS_ROLE, CLOUDS, configMapsIn, eksWithRole, KUBECTL, VARIABLES } from './setup.ts';

const withBothProvisioners = (token) => `
resource "terraform_data" "object" {
  input = { kubectl = "${KUBECTL}", token = ${token} }

  provisioner "local-exec" {
    command = "\${self.input.kubectl} --token \${self.input.token} create configmap object"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "\${self.input.kubectl} --token \${self.input.token} delete configmap object"
  }
}`;

test.for([
  ['EKS', 'current'],
  ['GKE', 'current'],
  ['AKS', 'current'],
  ...repeats(['EKS', 'older'], ['EKS', 'tofu']),
])(
  'a saved plan applied late, and its destroy-time provisioner, reach %s (%s)',
  async ([name, toolset], { lab }) => {
    const { cluster, user, source, token, programs = [], env } = await CLOUDS[name](lab);
    const project = await lab.project({
      files: { 'main.tf': VARIABLES + source + withBothProvisioners(token), 'ca.pem': cluster.ca },
      programs: ['tools', ...programs],
      toolset,
      env: { ...cluster.env, ...env },
    });
    await succeed(project.terraform('plan -out=late'));
    await cluster.expireTokens();
    // A Google token does not show its expiry, so tfauth may itself ask the cluster about a stored one.
    const refusedCalls = () => cluster.refusals().filter(({ agent }) => agent !== 'tfauth');
    // The plan has the variable's value, which it must be given again unchanged or not at all.
    const late = { env: { TF_VAR_token: undefined } };

    const control = await project.terraform('apply -state-out=control.tfstate late', late);
    expect(control).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });
    cluster.forgetRequests();
    const applied = await project.tfauth(`${ONE_PASS} apply late`, late);
    expect(applied.exitCode).toBe(0);
    expect(await configMapsIn(cluster)).toEqual(['object']);
    expect(refusedCalls()).toEqual([]);

    const kept = await project.terraform('destroy -auto-approve');
    expect(kept).toMatchObject({ exitCode: 1, output: expect.stringContaining('logged in') });
    cluster.forgetRequests();
    const destroyed = await project.tfauth(`${ONE_PASS} destroy -auto-approve`);
    expect(destroyed.exitCode).toBe(0);
    expect(await configMapsIn(cluster)).toEqual([]);
    expect([cluster.identities(), refusedCalls()]).toEqual([[user], []]);
    // Only a variable's token leaves it open whose it was.
    const notes = name === 'AKS' ? [expect.stringContaining('has an expired token; minting as')] : [];
    expect([linesOfTfauth(applied), linesOfTfauth(destroyed)]).toEqual([notes, notes]);
  },
);

test("a Terragrunt unit's kubectl outlasts its token", async ({ lab }) => {
  const eks = await eksWithRole(lab);
  const main = `${VARIABLES}${AS_ROLE}
resource "terraform_data" "object" {
  provisioner "local-exec" {
    command = "gate; ${KUBECTL} --token \${data.aws_eks_cluster_auth.this.token} create configmap unit"
  }
}`;
  const options = {
    files: { 'unit/terragrunt.hcl': '', 'unit/main.tf': main, 'unit/ca.pem': eks.ca },
    programs: ['tools', 'terragrunt'],
    env: eks.env,
  };
  const [control, project] = await Promise.all([lab.project(options), lab.project(options)]);
  const plain = control.terragrunt('run --all apply --non-interactive');
  await plain.until(control.gate().isReached);
  const applied = await project.outlast(project.tfauth(`${ONE_PASS} run-all apply --non-interactive`), eks);
  control.gate().open();

  expect(await plain).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });
  expect(applied.exitCode).toBe(0);
  expect([await configMapsIn(eks), eks.identities()]).toEqual([['unit'], [eks.role.arn]]);
});
