import { expect } from 'vitest';
import { type Project, repeats, succeed, test } from '../lab/index.ts';
import { CONFIG_MAPS, configMaps } from './config-maps.ts';
import { outlast, slowProject } from './slow-apply.ts';

const REPLAN = '--no-live --replan apply';
const BYSTANDER = 'resource "kubernetes_config_map_v1" "bystander" {\n metadata { name = "bystander" }\n}';
const EPHEMERAL = 'variable "unset" {\n ephemeral = true\n default = "x"\n}';
const APP = `
  terraform {
    backend "local" {}
  }
  data "external" "image" { program = ["cat", "image.json"] }
  resource "kubernetes_config_map_v1" "app" {
    metadata { name = "app" }
    data       = data.external.image.result
    depends_on = [terraform_data.slow_step]
  }
  data "external" "job" { program = ["cat", "job.json"] }
  resource "terraform_data" "job" {
    provisioner "local-exec" { command = "touch \${data.external.job.result.name}" }
    depends_on = [kubernetes_config_map_v1.app]
  }`;

for (const toolset of ['current', ...repeats('older')] as const) {
  test(`--replan finishes a targeted plan and a destroy plan, and no more (${toolset})`, async ({ lab }) => {
    const files = { 'bystander.tf': BYSTANDER, 'ephemeral.tf': toolset === 'current' ? EPHEMERAL : '' };
    const { eks, project } = await slowProject(lab, files, toolset);
    await succeed(
      project.terraform('plan -out=up -var greeting=planned -target=kubernetes_config_map_v1.after'),
    );
    const up = await outlast(project, project.tfauth(`${REPLAN} -json up`), eks);
    expect(up.exitCode).toBe(0);
    const events = up.stdout.trimEnd().split('\n');
    expect(events.filter((line) => JSON.parse(line).type === 'version')).toHaveLength(2);
    expect(await configMaps(eks)).toEqual(['after', 'before']);
    expect((await eks.admin.get(`${CONFIG_MAPS}/after`)).data.greeting).toBe('planned');

    await succeed(project.terraform('plan -destroy -out=down'));
    const down = await outlast(project, project.tfauth(`${REPLAN} down`), eks, 'destroy');
    expect(down.exitCode).toBe(0);
    expect(down.stderr).toContain('applying a new plan that holds only approved changes');
    expect(await configMaps(eks)).toEqual([]);
  });
}

test('a saved plan is not finished by default, nor when something has changed behind it', async ({ lab }) => {
  const eks = await lab.eks();
  async function hold(
    name: string,
    command: string,
    edits = {},
    meddle?: (project: Project) => Promise<unknown>,
  ) {
    const env = { ...eks.env, TF_VAR_prefix: `${name}-` };
    const files = { 'app.tf': APP, 'image.json': '{"tag": "reviewed"}', 'job.json': '{"name": "reviewed"}' };
    const project = await lab.project({ fixture: 'slow-apply', env, files });
    await succeed(project.terraform('plan -out=tfplan'));
    for (const [file, text] of Object.entries<string>(edits)) project.write(file, text);
    await meddle?.(project);
    const run = project.tfauth(`${command} tfplan`);
    await run.until(project.gate().isReached);
    return async () => {
      project.gate().open();
      const { exitCode, stderr } = await run;
      expect(exitCode).toBe(1);
      return stderr;
    };
  }
  const byDefault = await hold('default', '--no-live apply');
  const edited = await hold('edited', REPLAN, { 'bystander.tf': BYSTANDER });
  const drifted = await hold('drifted', REPLAN, { 'image.json': '{"tag": "unreviewed"}' });
  const redirected = await hold('redirected', REPLAN, { 'job.json': '{"name": "unreviewed"}' });
  const moved = await hold('moved', REPLAN, {}, (project) =>
    succeed(project.terraform('init -reconfigure -backend-config=path=other.tfstate')),
  );
  await eks.expireTokens({ afterMs: 0 });

  expect(await byDefault()).toMatch(
    /3 approved changes are left:\ntfauth: +create \S+after\n[\s\S]*--replan/,
  );
  expect(await edited()).toContain('since the plan was made, bystander.tf changed');
  expect(await drifted()).toContain('kubernetes_config_map_v1.app: other values for data.tag');
  expect(await redirected()).toContain(
    'a provisioner of terraform_data.job: another value for data.external.job.result.name',
  );
  expect(await moved()).toContain('backend settings or workspace are not those of the plan');
  expect(await configMaps(eks)).toEqual([
    'default-before',
    'drifted-before',
    'edited-before',
    'moved-before',
    'redirected-before',
  ]);
});
