import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { CAN_ISOLATE, isolate } from '../../lab/network.ts';
import { diagnose, printedCommands } from '../diagnosis.ts';

const APPLY = 'apply -auto-approve';
const OBJECT = 'resource "kubernetes_config_map_v1" "app" {\n  metadata { name = "app" }\n}\n';

const provider = (host, ca) => `provider "kubernetes" {
  host                   = ${host}
  cluster_ca_certificate = base64decode(${ca})
  token                  = data.aws_eks_cluster_auth.this.token
}`;
const FROM_MODULE = provider('module.eks.endpoint', 'module.eks.ca');
const FROM_DATA = `data "aws_eks_cluster" "this" {
  name       = var.cluster_name
  depends_on = [module.eks]
}
${provider('data.aws_eks_cluster.this.endpoint', 'data.aws_eks_cluster.this.certificate_authority[0].data')}`;

test.runIf(CAN_ISOLATE)('a cluster that is being replaced is told from one that is gone', async ({ lab }) => {
  const eks = await lab.eks({ awaitsCreation: true });
  const project = await lab.project({
    fixture: 'diagnosis/managed',
    files: { 'provider.tf': FROM_DATA },
    env: eks.env,
  });
  await isolate(lab, project);
  await succeed(project.terraform(APPLY));

  const replaced = await diagnose(project, 'plan -var role=other');
  expect(replaced.output).toContain('localhost');
  expect(replaced.said).toContain('The cluster is being replaced (cluster-unconfigured)');
  expect(replaced.facts.reason).toBe('role_arn changed');
  expect(printedCommands(replaced)).toEqual(["terraform apply '-target=module.eks.aws_eks_cluster.this[0]'"]);

  // Terraform finds no cluster in another region or account, and would create one there.
  const stranger = eks.aws.addUser('stranger', { account: '444455556666' });
  for (const [env, headline] of [
    [{ AWS_REGION: 'us-east-2' }, 'The cluster exists, but Terraform looks for it elsewhere'],
    [stranger.env, "The login is for another account than the cluster's"],
  ]) {
    const elsewhere = await diagnose(project, 'plan', { env });
    expect(elsewhere.prose).toContain(headline);
    expect(elsewhere.facts['in state']).toBe('arn:aws:eks:eu-west-1:111122223333:cluster/prod');
    expect(printedCommands(elsewhere)).toEqual([]);
  }
  const doctor = await project.tfauth('doctor', { env: { AWS_REGION: 'us-east-2' } });
  expect([doctor.exitCode, doctor.output]).toEqual([1, expect.stringContaining('looks for it elsewhere')]);

  // What a destroy leaves when it takes the cluster before the objects.
  await succeed(project.terraform('state rm module.eks data.aws_eks_cluster.this'));
  await eks.delete();
  for (const text of [FROM_DATA, FROM_MODULE]) {
    project.write('provider.tf', text);
    const gone = await diagnose(project, 'destroy -auto-approve');
    expect(gone.said).toContain('The cluster is gone (cluster-unconfigured)');
    expect(gone.facts.cloud).toBe('EKS has no such cluster in account 111122223333, eu-west-1');
    expect(printedCommands(gone).at(-1)).toBe('terraform state rm kubernetes_config_map_v1.app');
  }

  project.write(
    'terraform.tfstate',
    project
      .read('terraform.tfstate')
      .replace('"data": null', '"data": {"role": "arn:aws:iam::444455556666:role/a"}'),
  );
  expect((await diagnose(project, 'destroy -auto-approve')).said).toContain('The cluster may be gone');
});

test.runIf(CAN_ISOLATE)(
  'a provider that was never configured is told to name a kubeconfig',
  async ({ lab }) => {
    const project = await lab.project({ files: { 'main.tf': OBJECT } });
    await isolate(lab, project);

    const none = await diagnose(project, APPLY);
    expect(none.prose).toMatch(
      /No provider block reaches the resource \(cluster-unconfigured\).*config_path/,
    );

    project.write('provider.tf', 'provider "kubernetes" {\n  config_context = "prod"\n}\n');
    const context = await diagnose(project, APPLY);
    expect(context.facts.block).toBe('has config_context, but no config_path to find it in');
    expect(context.said).not.toMatch(/guess|-target/);

    project.write('provider.tf', 'provider "kubernetes" {\n  config_path = "absent.yaml"\n}\n');
    const { exitCode, stdout } = await project.tfauth('doctor --json');
    expect([exitCode, JSON.parse(stdout).problems[0].advice]).toEqual([
      1,
      expect.stringMatching(/no file at \S+absent\.yaml/),
    ]);
  },
);

test.runIf(CAN_ISOLATE)(
  "a module's provider of another source does not get the root's block",
  async ({ lab }) => {
    const [meant, other] = await Promise.all([lab.cluster(), lab.cluster()]);
    const env = { ...meant.env, TF_VAR_token: meant.staticToken };
    const project = await lab.project({ fixture: 'diagnosis/sources', env });
    await isolate(lab, project, other.host);

    const { prose, facts } = await diagnose(project, APPLY);
    expect(facts.block).toContain('none for gavinbunney/kubectl');
    expect(prose).toContain('The block for alekc/kubectl does not reach it');

    project.write(`${project.home}/.kube/config`, other.kubeconfig());
    const { providers } = JSON.parse((await project.tfauth('doctor --json')).stdout);
    expect(providers).toMatchObject([
      { module: null, host: meant.host },
      {
        module: 'module.addons',
        host: other.host,
        notes: expect.arrayContaining([`it will use the cluster at ${other.host}`]),
      },
    ]);
  },
);

test('units that fail for one cause share one block', async ({ lab }) => {
  const cluster = await lab.cluster();
  const env = { ...cluster.env, APP_TOKEN: 'revoked-app', DB_TOKEN: 'revoked-db' };
  const project = await lab.project({ fixture: 'diagnosis/stack', env, programs: ['terragrunt'] });

  const { said, facts, causes } = await diagnose(project, 'run-all apply --non-interactive', { cwd: 'live' });

  expect(said.match(/Supply a new/g)).toHaveLength(1);
  expect([facts.units, causes.length]).toEqual(['app, db', 2]);
});
