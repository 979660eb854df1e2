import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';
import { type Project, repeats, SHORT_LIFETIME, succeed, test } from '../lab/index.ts';
import { APPLY_WITH_TFAUTH } from './closing-lines.ts';
import { CONFIG_MAPS, configMaps, linesOf } from './config-maps.ts';

const STATE = 'terraform.tfstate';

/** Plain Terraform fails on the plan. State is put back, so that the plan does not go stale. */
async function expectPlainFailure(project: Project, plan: string, error: string | RegExp = 'Unauthorized') {
  const before = project.list().includes(STATE) ? project.read(STATE) : undefined;
  const control = await project.terraform(`apply ${plan}`);
  expect(control.exitCode).toBe(1);
  expect(control.output).toMatch(error);
  if (before) project.write(STATE, before);
  else rmSync(project.path(STATE), { force: true });
}

for (const toolset of ['current', 'tofu', 'older', ...repeats('0.13')] as const) {
  test(`a stale plan and a stale destroy plan apply (${toolset})`, async ({ lab }) => {
    const eks = await lab.eks();
    const env = { ...eks.env, TF_VAR_token: await eks.deadToken() };
    const project = await lab.project({ fixture: 'saved-plan', env, toolset });
    await succeed(project.terraform('plan -out=up.tfplan'));
    const bytes = readFileSync(project.path('up.tfplan'));
    await expectPlainFailure(project, 'up.tfplan');

    // The plan's own copy is what counts.
    const main = project.read('main.tf');
    project.write('main.tf', main.replace(/provider "kubernetes" \{[^}]*\}/, ''));
    eks.forgetRequests();
    expect((await project.tfauth('apply up.tfplan')).exitCode).toBe(0);
    expect(await configMaps(eks)).toEqual(['addon', 'root']);
    expect(eks.refusals()).toEqual([]);
    expect(readFileSync(project.path('up.tfplan')).equals(bytes)).toBe(true);

    project.write('main.tf', main);
    await succeed(project.tfauth('plan -destroy -out=down.tfplan'));
    await expectPlainFailure(project, 'down.tfplan');
    expect((await project.tfauth('apply down.tfplan')).exitCode).toBe(0);
    expect(await configMaps(eks)).toEqual([]);
    expect(readdirSync(project.tmp).filter((name) => name.startsWith('tfauth'))).toEqual([]);
  });
}

test('a plan made under -chdir has no trace of tfauth, and plain Terraform applies it', async ({ lab }) => {
  const eks = await lab.eks();
  const env = { ...eks.env, TF_VAR_token: await eks.token() };
  const project = await lab.project({ fixture: 'saved-plan', env });
  await succeed(project.terraform('plan -out=plain.tfplan'));
  const planned = await succeed(project.tfauth('-chdir=project plan -out=ours.tfplan', { cwd: '..' }));
  expect(planned.stderr).toBe(`${APPLY_WITH_TFAUTH}\n`);
  const lasting = { TF_VAR_token: eks.staticToken };
  expect((await succeed(project.tfauth('plan -out=lasting.tfplan', { env: lasting }))).stderr).toBe('');

  const describePlan = async (name: string) => {
    const shown = JSON.parse((await succeed(project.terraform(`show -json ${name}`))).stdout);
    const members = Object.keys(unzipSync(readFileSync(project.path(name)))).sort();
    return { ...shown, timestamp: undefined, members };
  };
  expect(await describePlan('ours.tfplan')).toEqual(await describePlan('plain.tfplan'));
  rmSync(`${project.bin}/tfauth`);
  expect((await project.terraform('apply ours.tfplan')).exitCode).toBe(0);
  expect(await configMaps(eks)).toEqual(['addon', 'root']);
});

test("a read-only role's plan is applied by the apply role, before and after its token dies", async ({
  lab,
}) => {
  const eks = await lab.eks();
  const [reader, writer] = [eks.aws.addRole('plan'), eks.aws.addRole('apply')];
  await Promise.all([eks.allow(reader, 'read'), eks.allow(writer)]);
  const project = await lab.project({
    fixture: 'demo',
    env: { ...eks.env, ...eks.aws.startSession(reader).env },
  });
  await succeed(project.terraform('plan -out=tfplan -target=kubernetes_config_map_v1.before'));
  Object.assign(project.env, eks.aws.startSession(writer).env);

  async function expectAppliedByWriter(command: string) {
    eks.forgetRequests();
    expect((await project.tfauth(command, { cwd: '..' })).exitCode).toBe(0);
    expect(eks.identities()).toEqual([writer.arn]);
    await eks.admin.delete(`${CONFIG_MAPS}/before`);
    rmSync(project.path(STATE));
  }
  await expectPlainFailure(project, 'tfplan', 'forbidden');
  await expectAppliedByWriter('-chdir=project apply tfplan');

  await eks.expireTokens();
  await expectPlainFailure(project, 'tfplan');
  await expectAppliedByWriter(`--token-lifetime ${SHORT_LIFETIME} -chdir=project apply tfplan`);
});

test('a plan that cannot be opened is passed on with one warning', async ({ lab }) => {
  const project = await lab.project({ fixture: 'saved-plan', files: { tfplan: 'PK, and then nonsense' } });
  const control = await project.terraform('apply tfplan');
  const result = await project.tfauth('apply tfplan');
  expect(linesOf(result)).toEqual([expect.stringContaining('cannot open the plan tfplan')]);
  expect(result.exitCode).toBe(1);
  expect(result.stderr.replace(/^tfauth:.*\n/, '')).toBe(control.stderr);
});

test('an encrypted plan is live only if it was made with --live', async ({ lab }) => {
  const eks = await lab.eks();
  const TF_ENCRYPTION = `
    key_provider "pbkdf2" "key" {
      passphrase = "correct horse battery staple"
      iterations = 200000
    }
    method "aes_gcm" "aes" {
      keys = key_provider.pbkdf2.key
    }
    plan {
      method = method.aes_gcm.aes
    }`;
  const env = { ...eks.env, TF_VAR_token: await eks.deadToken(), TF_ENCRYPTION };
  const project = await lab.project({ fixture: 'saved-plan', env, toolset: 'tofu' });

  expect((await succeed(project.tfauth('plan -out=tfplan'))).stderr).toContain('add --live');
  const control = await project.tfauth('apply tfplan');
  expect(control.exitCode).toBe(1);
  expect(control.output).toContain('Unauthorized');
  expect(linesOf(control)[0]).toMatch(/tfplan is encrypted.*--live/);

  expect((await succeed(project.tfauth('--live plan -out=tfplan'))).stderr).toContain(APPLY_WITH_TFAUTH);
  const result = await project.tfauth('--live apply tfplan');
  expect(result.exitCode).toBe(0);
  expect(result.stderr).not.toContain('without live credentials');
  expect(await configMaps(eks)).toEqual(['addon', 'root']);
});

test('a plan whose token came through tokenEnv applies after that token dies', async ({ lab }) => {
  const eks = await lab.eks();
  const files = { '.tfauth.yaml': 'clusters: [{ cloud: eks, name: prod, tokenEnv: TF_VAR_token }]' };
  // OpenTofu rejects a variable that differs from the plan's.
  const env = { ...eks.env, TF_VAR_token: 'left over' };
  const project = await lab.project({ fixture: 'saved-plan', env, files, toolset: 'tofu' });
  await succeed(project.tfauth('plan -out=tfplan'));
  await eks.expireTokens();

  const { TF_VAR_token } = project.env;
  project.env.TF_VAR_token = undefined;
  await expectPlainFailure(project, 'tfplan');
  const result = await project.tfauth(`--token-lifetime ${SHORT_LIFETIME} apply tfplan`, {
    env: { TF_VAR_token },
  });
  expect(result.exitCode).toBe(0);
  expect(await configMaps(eks)).toEqual(['addon', 'root']);
});
