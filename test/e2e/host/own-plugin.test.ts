import { expect } from 'vitest';
import { createAuthority } from '../../lab/certificates.ts';
import { repeats, succeed, test } from '../../lab/index.ts';
import { isolate } from '../../lab/network.ts';
import { APPLY, CONFIG_MAP, changesIn, colourIn, NO_HOST, said } from './setup.ts';

/** The block logs in through a plugin of its own, whose argument is deferred too. */
const MAIN = `variable "cluster_name" {}
variable "colour" { default = "blue" }
resource "terraform_data" "nodes" { input = [var.colour, var.cluster_name] }
data "aws_eks_cluster" "this" {
  name       = var.cluster_name
  depends_on = [terraform_data.nodes]
}
provider "kubernetes" {
  host                   = data.aws_eks_cluster.this.endpoint
  cluster_ca_certificate = base64decode(data.aws_eks_cluster.this.certificate_authority[0].data)
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "tfauth"
    args        = ["token", "eks", "--cluster-name", data.aws_eks_cluster.this.id]
  }
}
${CONFIG_MAP}`;

test("the state's host is used only for the state's cluster", async ({ lab }) => {
  const eks = await lab.eks();
  const { aws } = eks;
  const project = await lab.project({ files: { 'main.tf': MAIN }, env: eks.env });
  await isolate(lab, project);
  await succeed(project.terraform(APPLY));
  project.env.TF_VAR_colour = 'green';
  const elsewhere = { endpoint: 'https://elsewhere.example', ca: eks.ca };
  async function expectRefusal(why, command = 'plan', env = {}) {
    eks.forgetRequests();
    const result = await project.tfauth(command, { env });
    expect([result.exitCode, eks.requests().filter(({ path }) => /configmaps/.test(path))]).toEqual([1, []]);
    expect(result.output).toMatch(NO_HOST);
    expect(said(result)).toContain(`tfauth cannot plan with the state's: ${why}`);
  }

  // At a terminal tfauth does not read this plan, and goes by its errors.
  const planned = await project.tfauth('plan', { terminal: true });
  const [, second] = planned.output.split(/^tfauth: the host from .*planning with the one in the state/m);
  expect([planned.exitCode, planned.output.includes('Error')]).toEqual([0, false]);
  expect(changesIn({ output: second })).toEqual([
    'kubernetes_config_map_v1.settings updated',
    'terraform_data.nodes updated',
  ]);

  aws.addCluster('staging', elsewhere);
  await expectRefusal('data.aws_eks_cluster.this now has the name staging', 'plan -var cluster_name=staging');

  const stranger = aws.addUser('stranger', { account: '999988887777' });
  aws.addCluster(eks.name, { ...elsewhere, account: '999988887777' });
  await expectRefusal('the cloud reports another host for prod', 'plan', stranger.env);
  await expectRefusal("the provider's account and region have no cluster named prod", 'plan', {
    AWS_REGION: 'us-east-2',
  });

  eks.record.ca = createAuthority('rotated').cert;
  await expectRefusal('the cloud reports another CA for prod');
  eks.record.ca = eks.ca;

  await expectRefusal('a saved plan to destroy would have no host', 'plan -destroy -out=tfplan');

  project.write('main.tf', MAIN.replace('= var.cluster_name\n', '= terraform_data.nodes.output[1]\n'));
  await expectRefusal('the name of data.aws_eks_cluster.this is not known until apply');
});

test.for(repeats('terragrunt'))('a unit of a stack gets its stored host too (%s)', async (set, { lab }) => {
  const eks = await lab.eks();
  const files = { 'apps/main.tf': MAIN, 'apps/terragrunt.hcl': '' };
  const project = await lab.project({ files, env: eks.env, programs: [set] });
  await isolate(lab, project);
  await succeed(project.terragrunt(APPLY, { cwd: 'apps' }));
  project.env.TF_VAR_colour = 'green';
  expect((await project.terragrunt('plan', { cwd: 'apps' })).output).toMatch(NO_HOST);

  const { output } = await succeed(project.tfauth('run-all apply --terragrunt-non-interactive'));

  expect(output.match(/planning with the one in the state/g)).toHaveLength(1);
  expect([/error|interrupt/i.test(output), await colourIn(eks)]).toEqual([false, 'green']);
});
