import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../lab/index.ts';
import { ROOT } from '../lab/paths.ts';
import { recipeText } from './recipes/page.ts';

const MAIN = `
variable "host" {}
variable "cluster_ca" {}
variable "token" {}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca
  token                  = var.token
}

resource "kubernetes_config_map_v1" "app" {
  for_each = toset(["a\\n::add-mask::b"])
  metadata {
    name = "app"
  }
}
`;

test('a refused run becomes a report, an annotation and a step summary', async ({ lab }) => {
  const eks = await lab.eks();
  const stranger = eks.aws.addUser('stranger');
  const token = await eks.token(stranger);
  const project = await lab.project({
    files: { 'infra/main.tf': MAIN },
    env: { ...eks.env, ...stranger.env, TF_VAR_token: token },
  });
  await project.terraform('-chdir=infra init');
  const summary = join(project.tmp, 'summary.md');

  const { exitCode, stdout, stderr } = await project.tfauth(
    '--report out/run.json -chdir=infra apply -auto-approve',
    {
      env: { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: project.dir, GITHUB_STEP_SUMMARY: summary },
    },
  );

  expect(exitCode).toBe(1);
  expect(`${stdout}\n${stderr}`.match(/^\s*::.*?::/gm)).toEqual([
    '::error file=infra/main.tf,line=12,title=tfauth%3A kubernetes-unauthorized in infra::',
  ]);
  expect(readFileSync(summary, 'utf8')).toContain('` infra `: 1 attempt, 0 renewals, exit code 1.');
  const failure = {
    cause: 'kubernetes-unauthorized',
    address: 'kubernetes_config_map_v1.app["a\\n::add-mask::b"]',
  };
  expect(JSON.parse(project.read('out/run.json'))).toMatchObject({
    version: 1,
    exitCode: 1,
    units: [{ path: 'infra', attempts: 1, renewals: 0, principals: [stranger.arn], failures: [failure] }],
  });
  expect(project.read('out/run.json') + readFileSync(summary, 'utf8')).not.toContain('k8s-aws-v1');
});

test("actionlint accepts the workflow, the action and the manual's recipes, and can fail", async ({
  lab,
}) => {
  const recipes = ['AWS', 'Google', 'Azure'].map((cloud) => [
    `.github/workflows/${cloud}.yml`,
    recipeText(cloud),
  ]);
  const project = await lab.project({
    fixture: { '.github': join(ROOT, '.github') },
    files: { '.git/HEAD': '', ...Object.fromEntries(recipes) },
    programs: ['tools'],
  });
  expect(await project.run('actionlint')).toMatchObject({ exitCode: 0, output: '' });

  const action = '.github/actions/setup-tfauth/action.yml';
  project.write(action, project.read(action).replace('composite', 'compost'));
  expect((await project.run('actionlint')).output).toContain('invalid runner name "compost"');
});
