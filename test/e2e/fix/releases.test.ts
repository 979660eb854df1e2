import { join } from 'node:path';
import { expect } from 'vitest';
import { startHttpBackend } from '../../lab/http-backend.ts';
import { succeed, test } from '../../lab/index.ts';
import { FIXTURES } from '../../lab/paths.ts';
import { backupIn, FIX, repairsOf, textOf } from './common.ts';

const APPLY = 'apply -auto-approve';
const SECRETS = '/api/v1/namespaces/default/secrets';
const STAGING = 'terraform.tfstate.d/staging/terraform.tfstate';
const UNIT = `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "\${get_terragrunt_dir()}/own.tfstate" }
}
`;
const address = (name) => `module.site["${name}"].helm_release.web`;

async function setUp(lab, releases, files = {}) {
  const cluster = await lab.cluster();
  const env = {
    ...cluster.env,
    TF_VAR_token: cluster.staticToken,
    TF_VAR_releases: JSON.stringify(releases),
  };
  const fixture = { '.': 'fix/releases', chart: 'charts/web' };
  const project = await lab.project({ fixture, files, env });
  const statuses = async () =>
    (await cluster.admin.get(SECRETS)).items.map(
      ({ metadata: { labels } }) => `${labels.name} ${labels.version} ${labels.status}`,
    );
  return { cluster, project, statuses };
}

test('doctor --fix frees what a killed apply left pending, once its timeout has passed and the lock is free', async ({
  lab,
}) => {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  const { cluster, project, statuses } = await setUp(lab, ['old'], { 'backend.tf': backend.configuration });
  await succeed(project.terraform(APPLY));
  Object.assign(project.env, { TF_VAR_releases: '["old", "new"]', TF_VAR_greeting: 'welcome' });
  const pending = ['new 1 pending-install', 'old 1 deployed', 'old 2 pending-upgrade'];
  const killed = project.terraform(`${APPLY} -var waits=true -var timeout=600`);
  await killed.until(
    async () => (await cluster.admin.get('/api/v1/namespaces/default/services')).items.length === 3,
  );
  await killed.stop();
  expect(await statuses()).toEqual(pending);

  const young = await repairsOf(project, `${FIX} -var timeout=600`);
  expect([young.repairs, young.said]).toEqual([[], expect.stringContaining('within its timeout of 10m')]);
  const locked = await repairsOf(project, FIX, { env: { TF_CLI_ARGS_plan: '-lock=false' } });
  expect(locked.repairs.map(({ made }) => made)).toEqual([false, false, false]);
  expect([locked.said, backend.isLocked]).toEqual([expect.stringContaining('state lock'), true]);
  expect(await statuses()).toEqual(pending);

  backend.unlock();
  const control = await project.terraform(APPLY);
  expect(textOf(control)).toContain('another operation (install/upgrade/rollback) is in progress');
  expect(textOf(control)).toContain('cannot re-use a name that is still in use');
  const record = await cluster.admin.get(`${SECRETS}/sh.helm.release.v1.new.v1`);
  const fixed = await succeed(project.tfauth(FIX));
  expect(await statuses()).toEqual(['new 1 failed', 'old 1 deployed', 'old 2 failed']);
  expect(JSON.parse(backupIn(project, fixed, 'record'))).toEqual(record);
  expect(await project.state()).toEqual([address('new'), address('old')]);

  await succeed(project.terraform(APPLY));
  expect((await statuses()).filter((each) => each.endsWith('deployed'))).toEqual([
    'new 2 deployed',
    'old 3 deployed',
  ]);
  expect(
    cluster.requests().filter(({ verb, path }) => verb === 'delete' && path.includes('configmaps')),
  ).toEqual([]);
});

test("doctor --fix imports a release that is this configuration's, and leaves another's alone", async ({
  lab,
}) => {
  const names = ['flux', 'lost', 'other-chart', 'staging'];
  const { cluster, project } = await setUp(lab, names);
  project.write('other/Chart.yaml', 'apiVersion: v2\nname: database\nversion: 0.1.0\n');
  await succeed(project.terraform([...APPLY.split(' '), '-var', 'charts={"other-chart":"./other"}']));
  const whole = JSON.parse(project.read('terraform.tfstate'));
  await succeed(project.terraform(['state', 'rm', ...names.slice(0, 3).map(address)]));
  project.write(STAGING, project.read('terraform.tfstate'));
  await succeed(project.terraform(['state', 'rm', address('staging')]));
  const labels = { 'helm.toolkit.fluxcd.io/name': 'web' };
  await cluster.admin.patch(`${SECRETS}/sh.helm.release.v1.flux.v1`, { metadata: { labels } });
  const applyLost = () => project.terraform([...APPLY.split(' '), `-target=${address('lost')}`]);
  expect(textOf(await applyLost())).toContain('cannot re-use a name that is still in use');

  const doubted = await repairsOf(project);
  expect(doubted.repairs).toEqual([]);
  expect(doubted.said).toContain(
    '(default/lost): an interrupted run in workspace staging may have installed it',
  );
  // A release of that name which was installed at another time is in another cluster.
  const staging = JSON.parse(project.read(STAGING));
  const elsewhere = whole.resources.find(({ module }) => address('lost').startsWith(module));
  elsewhere.instances[0].attributes.metadata.first_deployed -= 60;
  project.write(STAGING, JSON.stringify({ ...staging, resources: [...staging.resources, elsewhere] }));

  // Whatever a run in another workspace has installed so far may be in no state yet.
  const busy = project.terraform('apply', { env: { TF_WORKSPACE: 'staging' }, interactive: true });
  await busy.until('Enter a value');
  expect((await repairsOf(project)).said).toContain('Not made: in workspace staging, terraform says: Error');
  await busy.stop();

  const { repairs, said } = await repairsOf(project);

  expect(repairs).toEqual([{ kind: 'import', unit: null, addresses: [address('lost')], made: true }]);
  expect(await project.state()).toEqual([address('lost')]);
  expect(said).toMatch(/\(default\/flux\): [^.]*its record/);
  expect(said).toContain("(default/other-chart): it runs the chart database, and the configuration's is web");
  expect(said).toContain('(default/staging): the state of workspace staging has it');
  await succeed(applyLost());
});

test('in a stack, doctor --fix imports a release only if no other unit may own it', async ({ lab }) => {
  const cluster = await lab.cluster();
  const project = await lab.project({
    fixture: { a: 'fix/releases', b: 'fix/releases' },
    files: {
      'a/terragrunt.hcl': `${UNIT}inputs = { waits = true, timeout = 600 }\n`,
      'b/terragrunt.hcl': UNIT,
    },
    programs: ['terragrunt'],
    env: { ...cluster.env, TF_VAR_token: cluster.staticToken, TF_VAR_releases: '["web"]' },
  });
  project.env.TF_VAR_charts = JSON.stringify({ web: join(FIXTURES, 'charts/web') });
  await succeed(project.terragrunt('init', { cwd: 'b' }));
  const expectLeftAlone = async (why) =>
    expect(await repairsOf(project)).toEqual({ repairs: [], said: expect.stringContaining(why) });

  // The install that is running has outlasted the timeout of b, whose lock is free.
  const installing = project.terragrunt(APPLY, { cwd: 'a' });
  await installing.until(async () => await cluster.admin.get('/api/v1/namespaces/default/services/web'));
  await expectLeftAlone('unit a configures it too');
  await installing.stop();
  await succeed(project.run('rm -rf a/.terragrunt-cache a/.terraform'));
  await expectLeftAlone('the state of unit a may have it, and cannot be read');

  // Unit a loses its state, and b no longer asks for the release.
  await succeed(project.run('rm -f a/own.tfstate a/.own.tfstate.lock.info'));
  project.write('a/terragrunt.hcl', UNIT);
  project.write('b/override.tf', 'module "site" {\n  for_each = {}\n}\n');
  await succeed(project.terragrunt('init', { cwd: 'a' }));
  expect((await repairsOf(project)).repairs).toEqual(
    ['mark-failed', 'import'].map((kind) => ({ kind, unit: 'a', addresses: [address('web')], made: true })),
  );
  await succeed(project.terragrunt(APPLY, { cwd: 'a' }));
});
