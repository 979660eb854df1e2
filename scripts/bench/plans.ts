import type { Lab } from '../../test/lab/lab.ts';
import { succeed } from '../../test/lab/project/index.ts';
import { AS_USERS_RUN_IT, medians, type Row, ratio } from './measure.ts';

const EXEC = `api_version = "client.authentication.k8s.io/v1beta1"
    command = "aws"
    args = ["eks", "get-token", "--cluster-name", var.cluster_name]`;

export async function plan(lab: Lab): Promise<Row[]> {
  const eks = await lab.eks();
  const create = () =>
    lab.project({
      fixture: { '.': 'bench-eks', chart: 'charts/web' },
      env: { ...eks.env, ...AS_USERS_RUN_IT },
      programs: ['awscli'],
    });
  const [project, rewritten] = [await create(), await create()];
  await succeed(project.terraform('apply -auto-approve'));
  rewritten.write('terraform.tfstate', project.read('terraform.tfstate'));
  rewritten.write(
    'providers.tf',
    project
      .read('providers.tf')
      .replace(/^data[^}]*\}/, '')
      .replace(/^ {4}token .*/m, `exec = {\n${EXEC}\n}`)
      .replace(/^ {2}token .*/gm, `exec {\n${EXEC}\n}`),
  );
  const { plain, guarded, byHand } = await medians(31, {
    plain: () => project.terraform('plan'),
    guarded: () => project.tfauth('plan'),
    byHand: () => rewritten.terraform('plan'),
  });
  return [
    ratio('`plan` on EKS with three Kubernetes providers / plain Terraform', guarded, plain, 1.05),
    ratio('The same / rewritten to `exec` with `aws eks get-token`', guarded, byHand, 1),
  ];
}

/**
 * No release is missing, so watching them should cost nothing. `--no-live` leaves out the plugin, which only a plan
 * with releases calls, and the same plan with an empty state shows what tfauth adds to any run.
 */
export async function helmPlan(lab: Lab): Promise<Row[]> {
  const eks = await lab.eks();
  const project = await lab.project({
    fixture: { '.': 'helm-release', chart: 'charts/web' },
    files: {
      'releases_override.tf':
        'resource "helm_release" "web" {\n  count = var.enabled ? 5 : 0\n  name = "web-${count.index}"\n}\n',
    },
    env: { ...eks.env, ...AS_USERS_RUN_IT, TF_VAR_token: await eks.token() },
  });
  await succeed(project.terraform('apply -auto-approve'));
  await succeed(project.terraform('workspace new empty'));
  const [full, empty] = ['default', 'empty'].map((name) => ({ env: { TF_WORKSPACE: name } }));
  const times = await medians(31, {
    plain: () => project.terraform('plan -detailed-exitcode', full),
    guarded: () => project.tfauth('plan -detailed-exitcode', full),
    watched: () => project.tfauth('--no-live plan -detailed-exitcode', full),
    plainEmpty: () => project.terraform('plan', empty),
    watchedEmpty: () => project.tfauth('--no-live plan', empty),
  });
  const usualCost = times.watchedEmpty - times.plainEmpty;
  return [
    {
      ...ratio(
        '`plan` with five helm 3 releases in state / plain Terraform',
        times.guarded,
        times.plain,
        Infinity,
      ),
      goal: 'none',
    },
    ratio(
      'The same under `--no-live` / plain Terraform plus what tfauth adds with no release in state',
      times.watched,
      times.plain + usualCost,
      1.05,
    ),
  ];
}

const READ = 'data "kubernetes_namespace_v1" "default" {\n  metadata {\n    name = "default"\n  }\n}\n';

/** The units' token is a variable, which leaves Terraform the least work to hide tfauth's behind. */
export function smallUnits(lab: Lab): Promise<Row[]> {
  const variables = ['host', 'cluster_ca', 'token'].map((name) => `variable "${name}" {}`).join('\n');
  const provider =
    'provider "kubernetes" {\n  host = var.host\n  cluster_ca_certificate = var.cluster_ca\n  token = var.token\n}';
  return units(lab, 'with the kubernetes provider alone', 3, `${variables}\n${provider}\n${READ}`);
}

export function eksUnits(lab: Lab): Promise<Row[]> {
  const module = `variable "cluster_name" {}
data "aws_eks_cluster" "this" { name = var.cluster_name }
data "aws_eks_cluster_auth" "this" { name = var.cluster_name }
provider "kubernetes" {
  host = data.aws_eks_cluster.this.endpoint
  cluster_ca_certificate = base64decode(data.aws_eks_cluster.this.certificate_authority[0].data)
  token = data.aws_eks_cluster_auth.this.token
}
${READ}`;
  return units(lab, 'with the aws and kubernetes providers', 1, module);
}

async function units(lab: Lab, kind: string, rounds: number, module: string): Promise<Row[]> {
  const eks = await lab.eks();
  const files = Array.from({ length: 50 }, (_, at) => [
    [`unit-${at}/terragrunt.hcl`, ''],
    [`unit-${at}/main.tf`, module],
  ]);
  const project = await lab.project({
    files: Object.fromEntries(files.flat()),
    env: { ...eks.env, ...AS_USERS_RUN_IT, TF_VAR_token: await eks.token(), TG_PARALLELISM: '4' },
    programs: ['terragrunt'],
  });
  await succeed(project.terragrunt('run --all init'));
  const { plain, guarded } = await medians(
    rounds,
    { plain: () => project.terragrunt('run --all plan'), guarded: () => project.tfauth('run-all plan') },
    { warmUp: false },
  );
  return [ratio(`\`run-all plan\`, 50 units ${kind} / plain Terragrunt`, guarded, plain, 1.15)];
}
