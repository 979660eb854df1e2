import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';
import { type Project, repeats, succeed, test } from '../lab/index.ts';
import { FIXTURES } from '../lab/paths.ts';
import { configMaps } from './config-maps.ts';
import { APPLY, configMap, OVERRIDE, requiring, wrapped } from './wrapper/setup.ts';

const PROVIDER = readFileSync(join(FIXTURES, 'wrapper/provider.tf'), 'utf8');
/** Terraform asks for it before it starts a provider. */
const PAUSE = 'variable "pause" {}\n';

/** tfauth sees a provider start, and the lab would start none that has nothing to do. */
const UNRELAYED = { LAB_RELAY_PORT: undefined };

const isClear = (project: Project, folder = '.') =>
  [OVERRIDE, '.tfauth-runs'].every((name) => !existsSync(project.path(join(folder, name))));

test('once Terraform is under way, git, fmt and a plain plan find nothing of tfauth', async ({ lab }) => {
  const project = await wrapped(lab, {
    files: { 'pause.tf': PAUSE, '.gitignore': '.terraform*\n' },
    env: UNRELAYED,
  });
  const added = async () => (await succeed(project.run('git add -A --dry-run'))).stdout;
  await succeed(project.run('git init -q'));

  // At a terminal, and with an empty state, no output tells tfauth how far Terraform has come.
  const run = project.tfauth('apply -var step=true -lock=false', { terminal: true });
  await run.until('Enter a value');
  expect(await added()).toContain(OVERRIDE);
  expect(await added()).not.toContain('.tfauth-runs');
  run.write('no\n');
  await run.until("Only 'yes' will be accepted");
  await run.until(() => isClear(project));

  expect(await added()).not.toContain('tfauth');
  await succeed(project.terraform('fmt -check'));
  await succeed(project.terraform('plan -var pause=no -out=tfplan'));
  expect(Object.keys(unzipSync(readFileSync(project.path('tfplan')))).join()).not.toContain('tfauth');
  run.write('yes\n');
  await succeed(run);
});

test('every command keeps its live credentials after the override has gone', async ({ lab }) => {
  const eks = await lab.eks();
  const env = { ...eks.env, TF_VAR_token: await eks.deadToken() };
  // The provider is configured only after this has been read, and so with no override on disk.
  const main = (name: string) => `
    data "external" "clear" {
      program = ["sh", "-c", "while [ -e ${OVERRIDE} ]; do sleep 0.05; done; echo '{\\"prefix\\":\\"\\"}'"]
    }
    ${PROVIDER.replace('= var.host', '= "${data.external.clear.result.prefix}${var.host}"')}
    ${configMap('map').replace('name = "map"', `name = "${name}"`)}`;
  const everyCommand = ['refresh', 'plan -out=tfplan', 'state rm kubernetes_config_map_v1.map'];
  const stories = {
    current: [`${APPLY} -json`, ...everyCommand, 'import kubernetes_config_map_v1.map default/current'],
    tofu: [`${APPLY} -concise`],
    older: [APPLY, ...everyCommand, 'import kubernetes_config_map_v1.map default/older'],
    '0.13': [APPLY, 'refresh', 'plan -out=tfplan'],
  };

  for (const toolset of ['current', ...repeats('tofu', 'older', '0.13')] as const) {
    const files = {
      'versions.tf': requiring('kubernetes', 'external'),
      'main.tf': main(toolset).replace(/^\s*sensitive.*/m, ''),
      'a.tftest.hcl': 'run "a" {}\n',
    };
    const project = await lab.project({ toolset, env, files });
    expect((await project.terraform(APPLY)).output).toContain('Unauthorized');
    eks.forgetRequests();
    for (const command of stories[toolset]) await succeed(project.tfauth(command));
    expect(await configMaps(eks)).toEqual([toolset]);
    await succeed(project.tfauth('destroy -auto-approve'));
    if (toolset === 'current' || toolset === 'tofu') await succeed(project.tfauth('test'));
    expect([await configMaps(eks), eks.refusals()]).toEqual([[], []]);
  }
});

test.skipIf(process.platform !== 'linux')(
  'the override of a shared module stays until another root has read what it listed',
  async ({ lab }) => {
    const root = `variable "host" {}\nvariable "token" {}
      module "shared" {\nsource = "../shared"\nhost = var.host\ntoken = var.token\n}\n`;
    const project = await wrapped(lab, {
      fixture: {},
      init: false,
      env: UNRELAYED,
      files: { 'shared/main.tf': PROVIDER, 'a/main.tf': root + PAUSE, 'b/main.tf': root },
    });
    project.write('a/step.tf', 'resource "terraform_data" "step" {}');
    await succeed(project.terraform('init', { cwd: 'a' }));
    const run = project.tfauth('-chdir=a apply', { interactive: true });
    await run.until('Enter a value');

    // A file that is a pipe holds `init` between listing the folder and opening the override.
    const slow = project.path('shared/a.tf');
    execFileSync('mkfifo', [slow]);
    const init = project.terraform('-chdir=b init');
    const pipe = await open(slow, 'w');
    project.write('empty', '');
    renameSync(project.path('empty'), slow);
    run.write('no\n');
    await run.until("Only 'yes' will be accepted");
    await pipe.close();

    await succeed(init);
    await run.until(() => isClear(project, 'shared'));
    await succeed(project.terraform('-chdir=b validate'));
    run.write('yes\n');
    await succeed(run);
  },
);
