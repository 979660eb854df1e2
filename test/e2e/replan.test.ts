import { expect } from 'vitest';
import { succeed, test } from '../lab/index.ts';
import { CONFIG_MAPS, configMaps } from './config-maps.ts';
import { outlast, slowProject } from './slow-apply.ts';

const REPLAN = '--no-live --replan apply';
const BYSTANDER = 'resource "kubernetes_config_map_v1" "bystander" {\n metadata { name = "bystander" }\n}';

test('by default, a saved plan that fails midway says what is left', async ({ lab }) => {
  const { eks, project } = await slowProject(lab);
  await succeed(project.terraform('plan -out=tfplan'));
  const result = await outlast(project, project.tfauth('--no-live apply tfplan'), eks);
  expect(result.exitCode).toBe(1);
  expect(result.stderr).toMatch(
    /1 approved change is left:\ntfauth: +create kubernetes_config_map_v1.after\n/,
  );
  expect(result.stderr).toContain('--replan');
  expect(await configMaps(eks)).toEqual(['before']);
});

for (const toolset of ['current', 'older'] as const) {
  test(`--replan finishes a targeted plan and a destroy plan, and no more (${toolset})`, async ({ lab }) => {
    const { eks, project } = await slowProject(lab, { 'bystander.tf': BYSTANDER }, toolset);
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

test('--replan stops when the configuration has changed behind the plan', async ({ lab }) => {
  const { eks, project } = await slowProject(lab);
  await succeed(project.terraform('plan -out=tfplan'));
  project.write('bystander.tf', BYSTANDER);
  const result = await outlast(project, project.tfauth(`${REPLAN} tfplan`), eks);
  expect(result.exitCode).toBe(1);
  expect(result.stderr).toContain('since the plan was made, bystander.tf changed');
  expect(await configMaps(eks)).toEqual(['before']);
});

test('--replan stops, and shows the difference, when a value has changed behind the plan', async ({
  lab,
}) => {
  const { eks, project } = await slowProject(lab, {
    'image.json': '{"tag": "reviewed"}',
    'app.tf': `
      data "external" "image" { program = ["cat", "image.json"] }
      resource "kubernetes_config_map_v1" "app" {
        metadata { name = "app" }
        data       = data.external.image.result
        depends_on = [terraform_data.slow_step]
      }`,
  });
  await succeed(project.terraform('plan -out=tfplan'));
  project.write('image.json', '{"tag": "unreviewed"}');
  const result = await outlast(project, project.tfauth(`${REPLAN} tfplan`), eks);
  expect(result.exitCode).toBe(1);
  expect(result.stderr).toContain('kubernetes_config_map_v1.app: other values for data.tag');
  expect(await configMaps(eks)).toEqual(['before']);
});
