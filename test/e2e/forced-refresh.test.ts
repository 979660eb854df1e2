import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { SHORT_LIFETIME, succeed, test } from '../lab/index.ts';
import { APPLY_WITH_TFAUTH, savedBy } from './closing-lines.ts';
import { CONFIG_MAPS, configMaps, linesOf } from './config-maps.ts';

const SETTINGS = 'kubernetes_config_map_v1.settings';
const REFRESHING = 'tfauth: refreshing data.external.login';

test('import on 0.13 reads the token again', async ({ lab }) => {
  const eks = await lab.eks();
  const project = await lab.project({ fixture: 'stored-token', env: eks.env, toolset: '0.13' });
  await succeed(project.terraform('refresh'));
  const stale = project.read('terraform.tfstate');
  await eks.admin.post(CONFIG_MAPS, { metadata: { name: 'settings' } });
  await eks.expireTokens({ afterMs: 0 });

  const command = `import ${SETTINGS} default/settings`;
  expect((await project.terraform(command)).output).toContain('Unauthorized');
  expect((await project.tfauth(`--no-live --refresh-auth never ${command}`)).exitCode).toBe(1);
  for (const options of ['', '--no-live']) {
    project.write('terraform.tfstate', stale);
    const result = await project.tfauth(`${options} ${command}`);
    expect(result.exitCode).toBe(0);
    expect(linesOf(result)).toEqual([REFRESHING]);
    expect(await project.state()).toContain(SETTINGS);
  }
  expect(project.read('unrelated.log')).toBe('read\n');
});

test("destroy -refresh=false reads the token again, with the user's variables and state", async ({ lab }) => {
  const eks = await lab.eks();
  const env = { ...eks.env, TF_VAR_cluster_name: undefined };
  const project = await lab.project({ fixture: 'stored-token', env });
  const flags = '-auto-approve -var cluster_name=prod -state=in.tfstate';
  await succeed(project.terraform(`apply ${flags}`));
  const stale = project.read('in.tfstate');
  await eks.expireTokens();

  const command = `destroy -refresh=false -json ${flags} -state-out=out.tfstate`;
  expect((await project.terraform(command)).stdout).toContain('Unauthorized');
  // Only with a lifetime can tfauth know that the lab has ended the stored token.
  for (const [options, rescue] of [
    [''],
    [`--no-live --token-lifetime ${SHORT_LIFETIME}`, 'refreshed an expired token in the state'],
  ]) {
    rmSync(project.path('out.tfstate'), { force: true });
    const result = await project.tfauth(`${options} ${command}`);
    expect(result.exitCode).toBe(0);
    expect(linesOf(result)).toEqual([REFRESHING]);
    expect(savedBy(result)).toBe(rescue);
    const events = result.stdout.trimEnd().split('\n');
    expect(events.map((line) => JSON.parse(line).type)).toContain('apply_complete');
    expect(await configMaps(eks)).toEqual([]);
    expect(project.read('in.tfstate')).toBe(stale);
    expect(JSON.parse(project.read('out.tfstate')).resources).toEqual([]);
    await eks.admin.post(CONFIG_MAPS, { metadata: { name: 'settings' } });
  }
});

test('--refresh-auth always refreshes before an apply, but never around a plan', async ({ lab }) => {
  const eks = await lab.eks();
  const env = { ...eks.env, TFAUTH_REFRESH_AUTH: 'always' };
  const project = await lab.project({ fixture: 'stored-token', env });
  expect((await succeed(project.tfauth('plan -out=tfplan'))).stderr).toBe(`${APPLY_WITH_TFAUTH}\n`);
  expect(project.list()).not.toContain('terraform.tfstate');
  expect(linesOf(await succeed(project.tfauth('apply tfplan')))).toEqual([]);
  expect(linesOf(await succeed(project.tfauth('apply -auto-approve')))).toEqual([REFRESHING]);
});
