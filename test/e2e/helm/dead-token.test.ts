import { expect } from 'vitest';
import { type Lab, type Project, SHORT_LIFETIME, succeed, test } from '../../lab/index.ts';
import { configMaps } from '../config-maps.ts';
import { outlast } from '../slow-apply.ts';

const RELEASE = 'helm_release.web[0]';
const STATE = 'terraform.tfstate';
const COMMANDS = ['plan', 'refresh', 'apply -auto-approve', 'destroy -auto-approve', 'apply destroy.tfplan'];

const hasRelease = (project: Project) => project.read(STATE).includes('"type": "helm_release"');

/** An installed release, and a project with no cloud login, so that no token can be renewed. */
async function installedRelease(lab: Lab) {
  const eks = await lab.eks();
  const project = await lab.project({
    fixture: { '.': 'helm-release', chart: 'charts/web' },
    env: { ...eks.env, AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined },
  });
  await succeed(project.terraform('apply -auto-approve', { env: { TF_VAR_token: eks.staticToken } }));
  project.env.TF_VAR_token = await eks.deadToken();
  return { eks, project };
}

test('on an expired token, plain Terraform loses a release and exits 0; tfauth keeps it and fails', async ({
  lab,
}) => {
  const { eks, project } = await installedRelease(lab);
  const state = project.read(STATE);
  await succeed(project.terraform('plan -destroy -refresh=false -out=destroy.tfplan'));
  expect((await succeed(project.terraform('plan'))).output).toContain('1 to add');
  for (const command of ['refresh', 'destroy -auto-approve', 'apply destroy.tfplan']) {
    await succeed(project.terraform(command));
    expect(hasRelease(project), command).toBe(false);
    project.write(STATE, state);
  }

  for (const command of COMMANDS.flatMap((words) => [words, `--no-live ${words}`])) {
    const result = await project.tfauth(`--report report.json ${command}`);
    expect(result.exitCode, command).toBe(1);
    expect(result.stderr, command).toContain('run the command again');
    expect(hasRelease(project), command).toBe(true);
    const [{ failures }] = JSON.parse(project.read('report.json')).units;
    const causes = new Set(failures.map(({ cause }: { cause: string }) => cause));
    expect([...causes], command).toEqual(['kubernetes-unauthorized']);
    project.write(STATE, state);
  }
  expect(await configMaps(eks)).toEqual(['web']);

  // No harm: this one leaves the release alone.
  expect((await project.tfauth('--no-live apply -auto-approve -refresh=false')).exitCode).toBe(0);
  expect(hasRelease(project)).toBe(true);
});

test('a forced refresh does not drop a release that its data source depends on', async ({ lab }) => {
  const { project } = await installedRelease(lab);
  project.write(
    'inner.tf',
    `data "external" "login" {
      program    = ["echo", "{\\"token\\": \\"x\\"}"]
      depends_on = [helm_release.web]
    }
    provider "kubernetes" {
      host  = var.host
      token = data.external.login.result.token
    }`,
  );
  await succeed(project.terraform('init'));
  const result = await project.tfauth('--no-live --refresh-auth always apply -auto-approve -refresh=false');
  expect(result.stderr).toContain(`not refreshing the auth data sources: helm cannot read ${RELEASE}`);
  expect([result.exitCode, hasRelease(project)]).toEqual([0, true]);

  await succeed(project.terraform('refresh -target=data.external.login'));
  expect(hasRelease(project)).toBe(false);
});

test('a destroy is not retried past a release that helm only pretended to delete', async ({ lab }) => {
  const eks = await lab.eks();
  const releases = `
    provider "helm" {
      kubernetes = {
        host                   = var.host
        cluster_ca_certificate = var.cluster_ca
        token                  = data.external.login.result.token
      }
    }
    resource "helm_release" "first" {
      name       = "first"
      chart      = "./chart"
      depends_on = [terraform_data.slow_step]
    }`;
  const project = await lab.project({
    fixture: { '.': 'slow-apply', chart: 'charts/web' },
    files: { 'releases.tf': releases },
    env: eks.env,
  });
  const install = async () => {
    project.gate().open();
    await succeed(project.terraform('apply -auto-approve'));
  };
  const destroy = () => outlast(project, project.tfauth('--no-live destroy -auto-approve'), eks, 'destroy');

  // A release that went while the token was alive is no obstacle.
  await install();
  expect((await destroy()).exitCode).toBe(0);
  expect(await configMaps(eks)).toEqual([]);

  project.write('last.tf', 'resource "helm_release" "last" {\n name = "last"\n chart = "./chart"\n}');
  project.write(
    'order_override.tf',
    'resource "terraform_data" "slow_step" { input = helm_release.last.id }',
  );
  await install();
  const { exitCode, stderr } = await destroy();
  expect(exitCode).toBe(1);
  expect(stderr).toContain('helm could not read helm_release.last (default/last)');
  expect(stderr).not.toContain('read helm_release.first');
  expect(await project.state()).toContain('helm_release.last');

  await succeed(project.terraform('destroy -auto-approve'));
  expect(await configMaps(eks)).toEqual([]);
});

test('helm 3 is stopped where a real installation puts it, too', async ({ lab }) => {
  const cliConfig = `${lab.folder()}/terraform.rc`;
  const { project } = await installedRelease(lab);
  const plugins = `${await lab.install('kubernetes-3')}/plugins`;
  project.write(cliConfig, `provider_installation {\n filesystem_mirror { path = "${plugins}" }\n}`);
  Object.assign(project.env, { TF_CLI_CONFIG_FILE: cliConfig, TF_DATA_DIR: '.installed' });
  project.write('.terraform.lock.hcl', '');
  await succeed(project.terraform('init'));

  const { exitCode, stderr } = await project.tfauth('plan');
  expect(exitCode).toBe(1);
  expect(stderr).toContain('tfauth stopped the provider');
});

test('without live credentials, a release stays when the token dies at the prompt', async ({ lab }) => {
  const { eks, project } = await installedRelease(lab);
  const env = { TF_VAR_token: await eks.token() };
  const run = project.tfauth('--no-live apply -var enabled=false', { env, interactive: true });
  await run.until('Enter a value');
  await eks.expireTokens({ afterMs: 0 });
  run.write('yes\n');

  const { exitCode, stderr } = await run;
  expect([exitCode, hasRelease(project), await configMaps(eks)]).toEqual([1, true, ['web']]);
  expect(stderr).toContain(`helm could not read ${RELEASE}`);
});

test("without live credentials, a saved destroy plan with a data source's expired token is not started", async ({
  lab,
}) => {
  const { eks, project } = await installedRelease(lab);
  const login = 'data "external" "login" { program = ["cat", "login.json"] }';
  const main = project.read('main.tf').replace('= var.token', '= data.external.login.result.token');
  project.write('main.tf', `${main}\n${login}\n`);
  project.write('login.json', JSON.stringify({ token: await eks.token() }));
  await succeed(project.terraform('init'));
  await succeed(project.terraform('apply -auto-approve'));
  await succeed(project.terraform('plan -destroy -out=destroy.tfplan'));
  await eks.expireTokens();

  for (const command of ['apply destroy.tfplan', 'refresh']) {
    const result = await project.tfauth(`--no-live --token-lifetime ${SHORT_LIFETIME} ${command}`);
    expect(result.exitCode, command).toBe(1);
    expect(result.stderr, command).toContain('Nothing was run');
    expect(hasRelease(project), command).toBe(true);
  }
  await succeed(project.terraform('apply destroy.tfplan'));
  expect([hasRelease(project), await configMaps(eks)]).toEqual([false, ['web']]);
});
