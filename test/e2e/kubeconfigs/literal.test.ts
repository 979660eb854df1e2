import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { configMaps } from '../config-maps.ts';
import { APPLY, block, CLUSTER } from '../override/blocks.ts';
import { CLOUDS, ONE_PASS, projectWith } from './setup.ts';

/** The files under a folder that hold the text. */
function filesWith(folder: string, text: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.isFile())
    .filter((name) => readFileSync(join(folder, name)).includes(text))
    .sort();
}

const STACK = {
  'cluster/terragrunt.hcl': '',
  'cluster/main.tf': 'variable "token" {}\noutput "token" {\nvalue = var.token\nsensitive = true\n}',
  'addons/terragrunt.hcl': `
    dependency "cluster" { config_path = "../cluster" }
    generate "k8s" {
      path      = "k8s.tf"
      if_exists = "overwrite"
      contents  = <<-END
        provider "kubernetes" {
          host                   = var.host
          cluster_ca_certificate = var.cluster_ca
          token                  = "\${dependency.cluster.outputs.token}"
        }
      END
    }`,
  'addons/main.tf': `
    variable "host" {}
    variable "cluster_ca" {}
    resource "kubernetes_config_map_v1" "a" {
      metadata { name = "addons" }
    }`,
};

test('a token that Terragrunt has generated into a block is renewed, in a saved plan too', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const token = await eks.deadToken();
  const project = await lab.project({
    files: STACK,
    programs: ['terragrunt'],
    env: { ...eks.env, TF_VAR_token: token },
  });
  const addons = { cwd: 'addons' };
  await succeed(project.terragrunt(APPLY, { cwd: 'cluster' }));
  expect((await project.terragrunt(APPLY, addons)).output).toContain('Unauthorized');
  const planned = await succeed(project.tfauth(`plan -out=${project.path('saved')}`, addons));

  // Terragrunt then generates another token than the one in the plan.
  const later = await eks.token(eks.user, 7_200_000);
  await succeed(project.terragrunt(APPLY, { cwd: 'cluster', env: { TF_VAR_token: later } }));
  eks.forgetRequests();
  const applied = await succeed(
    project.tfauth(`${ONE_PASS} --verbose --report ../run.json apply ${project.path('saved')}`, addons),
  );
  expect(await configMaps(eks)).toEqual(['addons']);
  expect(eks.identities()).toEqual([eks.user.arn]);

  const doctor = await project.tfauth('doctor --verbose', addons);
  expect(doctor.stdout).toMatch(/kubernetes .* live/);
  const said = [planned, applied, doctor].map(({ output }) => output).join() + project.read('run.json');
  for (const each of [token, later]) expect(said).not.toContain(each.slice(-40));
  expect(filesWith(project.tmp, later)).toEqual([]);
});

for (const cloud of repeats('gke', 'aks')) {
  test(`a generated token of ${cloud} is renewed too`, async ({ lab }) => {
    const { cluster, env, user, token } = await CLOUDS[cloud](lab);
    const project = await lab.project({
      files: STACK,
      programs: ['terragrunt'],
      env: { ...env, TF_VAR_token: token },
    });
    await Promise.all([succeed(project.terragrunt(APPLY, { cwd: 'cluster' })), cluster.expireTokens()]);

    expect((await project.terragrunt(APPLY, { cwd: 'addons' })).output).toContain('Unauthorized');
    await succeed(project.tfauth(`${ONE_PASS} ${APPLY}`, { cwd: 'addons' }));
    expect([await configMaps(cluster), cluster.identities()]).toEqual([['addons'], [user]]);
  });
}

test('the override that a killed run leaves holds no token, and still works', async ({ lab }) => {
  const eks = await lab.eks();
  const token = await eks.token();
  const blocks = ['kubernetes', 'helm'].map((kind) =>
    block('current', kind, kind, `${CLUSTER}\ntoken = "${token}"`),
  );
  const project = await projectWith(lab, `variable "asked" {}\n${blocks.join('')}`, { env: eks.env });

  const killed = project.tfauth(APPLY, { interactive: true });
  await killed.until('Enter a value');
  killed.child.kill('SIGKILL');
  killed.child.stdin.end();
  await killed;

  expect(project.list()).toContain('zzz_tfauth_override.tf');
  expect(filesWith(project.dir, token)).toEqual(['main.tf']);
  expect(filesWith(project.tmp, token)).toEqual([]);
  await succeed(project.terraform(`${APPLY} -var asked=1`));
  expect(await configMaps(eks)).toEqual(['helm', 'kubernetes']);

  project.write('main.tf', project.read('main.tf').replaceAll(token, await eks.deadToken()));
  const state = await project.state();
  expect((await project.terraform('apply -refresh-only -auto-approve -var asked=1')).exitCode).toBe(1);
  expect(await project.state()).toEqual(state);
});
