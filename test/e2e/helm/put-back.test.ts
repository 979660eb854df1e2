import { existsSync, statSync } from 'node:fs';
import { expect } from 'vitest';
import { startHcp } from '../../lab/hcp.ts';
import { startHttpBackend } from '../../lab/http-backend.ts';
import { repeats, succeed, test } from '../../lab/index.ts';
import { installActionWrapper } from '../wrapper/action-wrapper.ts';
import { provider, RELEASE, STATE, sharedCluster, WITH_TOKEN } from './stack.ts';

const stackOf = sharedCluster();
const HELD = 'data "external" "held" { program = ["sh", "-c", "gate plan; echo {}"] }';
const HELD_REFRESH = {
  'held.tf': HELD,
  'held_override.tf': 'resource "helm_release" "web" { description = length(data.external.held.result) }',
};

async function installed(lab, options) {
  const stack = await stackOf(lab, options);
  stack.project.gate('plan').open();
  await stack.install();
  return stack;
}

/** The tunnel drops after tfauth has asked, and before helm does. */
async function dropDuring({ at, tunnel }, start, meanwhile = () => {}) {
  const { ended } = await at('plan', start, () => Promise.all([tunnel.close(), meanwhile()]));
  const result = await ended;
  await tunnel.open();
  return result;
}

test('a plan that would create a release because it cannot be read fails, and leaves no file', async ({
  lab,
}) => {
  const { project, tunnel } = await installed(lab);
  await tunnel.close();
  const state = project.read(STATE);
  expect((await succeed(project.terraform('plan -out=control'))).output).toContain('1 to add');

  for (const flags of ['', '-json -detailed-exitcode', '-destroy', '-refresh-only']) {
    const { exitCode, stderr } = await project.tfauth(`plan -out=tfplan ${flags}`);
    expect([exitCode, existsSync(project.path('tfplan'))], flags).toEqual([1, false]);
    expect(stderr, flags).toMatch(/this plan is wrong: .*helm_release\.web\[0\].*connection refused/s);
  }
  // This plan prints nothing of the release that it should have destroyed.
  const silent = await project.tfauth('plan -out=tfplan -var enabled=false');
  expect([silent.exitCode, existsSync(project.path('tfplan'))]).toEqual([1, false]);
  expect((await project.tfauth('plan', { terminal: true })).exitCode).toBe(1);
  expect(project.read(STATE)).toBe(state);
});

test('releases in a module, under for_each, go back where they were moved, and nothing else changes', async ({
  lab,
}) => {
  const site = `${HELD}
    variable "name" {}
    resource "helm_release" "app" {
      for_each    = { "a.$\${b}" = "a", "c \\"d\\"" = "c" }
      name        = "\${var.name}-\${each.value}"
      chart       = "./chart"
      description = length(data.external.held.result)
    }`;
  const call = (name) =>
    `module "${name}" {\n source = "./site"\n for_each = toset(["eu"])\n name = var.name\n}\n`;
  const number = 'resource "terraform_data" "number" { input = 123456789012345678901234567890 }\n';
  const stack = await installed(lab, {
    files: { 'site/main.tf': site, 'site.tf': call('old') + number },
    env: { TF_VAR_enabled: 'false' },
  });
  const { project } = stack;
  project.write('site.tf', `${call('new')}${number}moved {\n from = module.old\n to = module.new\n}`);
  await succeed(project.terraform('init'));
  await succeed(project.tfauth('apply -auto-approve -state-out=control.tfstate'));

  const { exitCode, stderr } = await dropDuring(stack, () =>
    project.tfauth('refresh -state=terraform.tfstate -state-out=out.tfstate'),
  );
  expect(exitCode).toBe(1);
  expect(stderr).toContain('Put back in the state: module.new["eu"].helm_release.app[');
  const resources = (file) => /"resources": \[.*/s.exec(project.read(file))[0];
  expect(resources('out.tfstate')).toContain('123456789012345678901234567890');
  // The next refresh brings the entries' dependencies up to date.
  expect(resources('out.tfstate').replaceAll('module.old.', 'module.new.')).toBe(
    resources('control.tfstate'),
  );
});

test("putting back respects the lock and another run's write, or leaves a file that restores", async ({
  lab,
}) => {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  const stack = await installed(lab, { files: { ...HELD_REFRESH, 'backend.tf': backend.configuration } });
  const { project } = stack;
  const addresses = await project.state();
  const theirWrite = (name) => {
    const state = JSON.parse(backend.state);
    const theirs = { ...state.resources.find(({ name }) => name === 'cluster'), name };
    backend.state = JSON.stringify({
      ...state,
      serial: state.serial + 1,
      resources: [...state.resources, theirs],
    });
  };

  // Another run writes between tfauth's reading the state and its taking the lock.
  const raced = await dropDuring(
    stack,
    () => project.tfauth('refresh'),
    () => backend.beforeNextLock(() => theirWrite('first')),
  );
  expect([raced.exitCode, await project.state()]).toEqual([1, [...addresses, 'terraform_data.first'].sort()]);

  const locked = await dropDuring(
    stack,
    () => project.tfauth('refresh'),
    () => backend.beforeNextLock(backend.lockAsAnother),
  );
  expect(locked.exitCode).toBe(1);
  expect(await project.state()).not.toContain(RELEASE);
  const [, command, file] = /^tfauth: +(tfauth restore (\S+))$/m.exec(locked.stderr);
  expect(statSync(project.path(file)).mode & 0o777).toBe(0o600);
  expect((await project.run(command)).stderr).toContain('Error acquiring the state lock');

  theirWrite('second');
  backend.unlock();
  await succeed(project.run(command));
  expect(await project.state()).toEqual(
    [...addresses, 'terraform_data.first', 'terraform_data.second'].sort(),
  );
  expect(existsSync(project.path(file))).toBe(false);
});

test("each instance of OpenTofu's provider for_each is asked on its own", async ({ lab }) => {
  const hosts = '{ up = var.up, down = var.host }';
  const connection = 'host = each.value, cluster_ca_certificate = var.cluster_ca, token = var.token';
  const files = {
    'provider.tf': `variable "up" {}\n${provider(connection, `alias = "at"\n for_each = ${hosts}`)}`,
    'main.tf': `${['host', 'cluster_ca', 'token', 'name'].map((name) => `variable "${name}" {}`).join('\n')}
      resource "helm_release" "app" {
        for_each = toset(["up", "down"])
        provider = helm.at[each.key]
        name     = "\${var.name}-\${each.key}"
        chart    = "./chart"
      }`,
  };
  const { project, eks, tunnel, install } = await stackOf(lab, { toolset: 'tofu', files, init: false });
  project.env.TF_VAR_up = eks.host;
  await succeed(project.terraform('init'));
  await install();
  await tunnel.close();
  const { exitCode, stderr } = await project.tfauth('destroy -auto-approve');
  expect([exitCode, (await project.state()).length]).toEqual([1, 2]);
  expect(stderr).toContain('helm_release.app["down"]');
  expect(stderr).not.toContain('helm_release.app["up"]');
});

test.for(['terragrunt', ...repeats('terragrunt-0.67')] as const)(
  'a unit of %s has its release put back',
  async (set, { lab }) => {
    const files = { ...HELD_REFRESH, 'terragrunt.hcl': '', 'backend.tf': '' };
    const backend = await startHttpBackend();
    lab.defer(backend.close);
    const stack = await stackOf(lab, {
      programs: [set],
      files: { ...files, 'backend.tf': backend.configuration },
    });
    const { project } = stack;
    project.gate('plan').open();
    await succeed(project.terragrunt('apply -auto-approve'));

    const { exitCode, output } = await dropDuring(stack, () => project.tfauth('refresh'));
    expect(exitCode).toBe(1);
    expect(output).toContain(`Put back in the state: ${RELEASE}`);
    expect(backend.state).toContain('"helm_release"');
  },
);

test('a run that waits for the lock puts back what the other run had just installed', async ({ lab }) => {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  const stack = await installed(lab, { files: { ...HELD_REFRESH, 'backend.tf': backend.configuration } });
  const installedState = JSON.parse(backend.state);
  const resources = installedState.resources.filter(({ type }) => type !== 'helm_release');
  backend.state = JSON.stringify({ ...installedState, resources, serial: installedState.serial - 1 });
  backend.beforeNextLock(() => {
    backend.state = JSON.stringify(installedState);
  });

  const { exitCode } = await dropDuring(stack, () => stack.project.tfauth('refresh -lock-timeout=1m'));
  expect([exitCode, await stack.project.state()]).toEqual([1, expect.arrayContaining([RELEASE])]);
});

test('on HCP Terraform tfauth starts no run of its own, and guards a run that takes place here', async ({
  lab,
}) => {
  const hcp = await startHcp();
  lab.defer(hcp.close);
  const files = {
    'cloud.tf': `${hcp.configuration}data "external" "login" { program = ["echo", jsonencode({ token = var.token })] }`,
    'provider.tf': provider(WITH_TOKEN.replace('var.token', 'data.external.login.result.token')),
  };
  const { project, tunnel, install, at } = await stackOf(lab, { files, init: false });
  const cliConfig = project.env.TF_CLI_CONFIG_FILE;
  project.write(cliConfig, project.read(cliConfig) + hcp.host);
  await succeed(project.terraform('init'));
  await install();

  const { ended } = await at('access', () => project.tfauth('destroy -auto-approve'), tunnel.close);
  expect([(await ended).exitCode, await project.state()]).toEqual([1, expect.arrayContaining([RELEASE])]);

  hcp.executionMode = 'remote';
  for (const command of ['plan', 'apply -auto-approve']) {
    hcp.remoteRuns = 0;
    expect((await project.tfauth(command)).output).toContain('The lab starts no run');
    expect(hcp.remoteRuns, command).toBe(1);
  }
});

test("under a setup action's wrapper, a run that exits 0 and loses a release ends as exitcode 1", async ({
  lab,
}) => {
  const stack = await installed(lab, { files: HELD_REFRESH });
  const { project } = stack;
  const { endStep } = installActionWrapper(lab, project);
  const state = project.read(STATE);
  await dropDuring(stack, () => project.terraform('refresh'));
  expect([endStep().outputs.exitcode, stack.entries()]).toEqual(['0', []]);
  project.write(STATE, state);

  const { exitCode } = await dropDuring(stack, () => project.tfauth('refresh'));
  const { outputs, text } = endStep();
  expect([exitCode, outputs.exitcode, stack.entries().length]).toEqual([1, '1', 1]);
  expect(outputs.stderr).toContain(`Put back in the state: ${RELEASE}`);
  expect(text).not.toContain('lineage');
});

test('a backend that fails loses no release either', async ({ lab }) => {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  const stack = await installed(lab, { files: { ...HELD_REFRESH, 'backend.tf': backend.configuration } });
  const { project, tunnel, at, entries } = stack;

  backend.failingReads = 2;
  const unread = await dropDuring(stack, () => project.tfauth('refresh'));
  expect([unread.exitCode, await project.state()]).toEqual([1, expect.arrayContaining([RELEASE])]);

  const dropBoth = () => Promise.all([backend.failing.add('POST'), tunnel.close()]);
  const { ended } = await at('access', () => project.tfauth('destroy -auto-approve'), dropBoth);
  expect([(await ended).exitCode, entries('errored.tfstate').length]).toEqual([1, 1]);
});
