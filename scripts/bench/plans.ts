import type { Lab } from '../../test/lab/lab.ts';
import { succeed } from '../../test/lab/project/index.ts';
import { earlier } from './baseline.ts';
import { AS_USERS_RUN_IT, medians, type Row, ratio } from './measure.ts';

const EXEC = `api_version = "client.authentication.k8s.io/v1beta1"
    command = "aws"
    args = ["eks", "get-token", "--cluster-name", var.cluster_name]`;

async function appliedOnEks(lab: Lab) {
  const eks = await lab.eks();
  const create = () =>
    lab.project({
      fixture: { '.': 'bench-eks', chart: 'charts/web' },
      env: { ...eks.env, ...AS_USERS_RUN_IT },
      programs: ['awscli'],
    });
  const project = await create();
  await succeed(project.terraform('apply -auto-approve'));
  return { project, create };
}

export async function plan(lab: Lab): Promise<Row[]> {
  const { project } = await appliedOnEks(lab);
  const { plain, guarded, before } = await medians(
    31,
    {
      plain: () => project.terraform('plan'),
      guarded: () => project.tfauth('plan'),
      ...earlier(project, 'plan'),
    },
    { warmUp: false },
  );
  return [
    ratio('`plan` on EKS with three Kubernetes providers / plain Terraform', guarded, plain, 1.03, before),
  ];
}

export async function execPlan(lab: Lab): Promise<Row[]> {
  const { project, create } = await appliedOnEks(lab);
  const rewritten = await create();
  rewritten.write('terraform.tfstate', project.read('terraform.tfstate'));
  rewritten.write(
    'providers.tf',
    project
      .read('providers.tf')
      .replace(/^data[^}]*\}/, '')
      .replace(/^ {4}token .*/m, `exec = {\n${EXEC}\n}`)
      .replace(/^ {2}token .*/gm, `exec {\n${EXEC}\n}`),
  );
  const { guarded, byHand } = await medians(31, {
    guarded: () => project.tfauth('plan'),
    byHand: () => rewritten.terraform('plan'),
  });
  return [
    ratio('`plan` on EKS / the project rewritten to `exec` with `aws eks get-token`', guarded, byHand, 1),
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
