import { expect } from 'vitest';
import { startHttpBackend } from '../lab/http-backend.ts';
import { type Eks, type Lab, succeed, test } from '../lab/index.ts';
import { savedBy } from './closing-lines.ts';
import { CONFIG_MAPS, configMaps, linesOf } from './config-maps.ts';
import { outlast, slowProject } from './slow-apply.ts';

const APPLY = '--no-live apply -auto-approve';
const RETRYING = 'tfauth: the cluster refused the token; running apply again with a fresh one (retry 1 of 2)';
const BEFORE = 'kubernetes_config_map_v1.before';

const creations = (eks: Eks, name: string) =>
  eks.requests().filter((each) => each.verb === 'create' && each.name === name && each.status === 201);

test('a long apply succeeds through one retry, and a -replace happens once', async ({ lab }) => {
  const { eks, project } = await slowProject(lab);
  const control = await outlast(project, project.terraform('apply -auto-approve'), eks);
  expect(control.exitCode).toBe(1);
  expect(control.output).toContain('Unauthorized');

  eks.forgetRequests();
  project.gate('destroy').open();
  const flags = `-json -replace=${BEFORE} -state-out=new.tfstate`;
  const result = await outlast(project, project.tfauth(`--report report.json ${APPLY} ${flags}`), eks);
  expect(result.exitCode).toBe(0);
  expect(linesOf(result)).toEqual([RETRYING]);
  expect(savedBy(result)).toBe('retried once');
  expect(creations(eks, 'before')).toHaveLength(1);
  expect(await configMaps(eks)).toEqual(['after', 'before']);
  expect(project.read('new.tfstate')).toContain('default/after');
  expect(JSON.parse(project.read('report.json')).units).toMatchObject([{ attempts: 2, failures: [] }]);
  const events = result.stdout.trimEnd().split('\n');
  expect(events.filter((line) => JSON.parse(line).type === 'version')).toHaveLength(2);
});

test('a destroy is retried on OpenTofu, whose state is encrypted with a variable', async ({ lab }) => {
  const encryption = `
    variable "passphrase" {}
    terraform {
      encryption {
        key_provider "pbkdf2" "key" {
          passphrase = var.passphrase
          iterations = 200000
        }
        method "aes_gcm" "aes" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.aes }
      }
    }`;
  const { eks, project } = await slowProject(lab, {}, 'tofu');
  project.write('encryption.tf', encryption);
  const flags = '-auto-approve -var passphrase=correct-horse-battery-staple';
  project.gate().open();
  await succeed(project.terraform(`apply ${flags}`));
  const result = await outlast(project, project.tfauth(`--no-live destroy ${flags}`), eks, 'destroy');
  expect(linesOf(result)).toEqual([RETRYING.replace('apply', 'destroy')]);
  expect([result.exitCode, await configMaps(eks)]).toEqual([0, []]);
});

test('an interactive apply asks again, and a no is final', async ({ lab }) => {
  const { eks, project } = await slowProject(lab);
  const run = project.tfauth('--no-live apply', { terminal: true });
  await run.until('Enter a value');
  run.write('yes\n');
  const ended = outlast(project, run, eks);
  await run.until(/retry 1 of 2[\s\S]*Enter a value/);
  run.write('no\n');
  expect((await ended).exitCode).toBe(1);
  expect(await configMaps(eks)).toEqual(['before']);
});

test('a token in a variable is handed out again for the retry', async ({ lab }) => {
  const { eks, project } = await slowProject(lab);
  const provider = project.read('provider.tf').replace('data.external.login.result.token', 'var.token');
  project.write('provider.tf', `${provider.replace(/^data .*\n.*\n\}/m, '')}\nvariable "token" {}\n`);
  const control = await project.tfauth(APPLY, { env: { TF_VAR_token: await eks.deadToken() } });
  expect(control.stderr).toMatch(/not retrying: .* would get the same refused token again/);

  project.write('.tfauth.yaml', 'clusters: [{ cloud: eks, name: prod, tokenEnv: TF_VAR_token }]');
  const result = await outlast(project, project.tfauth(APPLY), eks);
  expect(result.exitCode).toBe(0);
  expect(linesOf(result)).toEqual([RETRYING]);
});

test('a retry replaces what this run left tainted, and nothing that was tainted before', async ({ lab }) => {
  const service = `resource "kubernetes_service_v1" "web" {
    metadata { name = "web" }
    spec {
      type = "LoadBalancer"
      port { port = 80 }
    }
  }`;
  const eks = await lab.eks();
  // Version 3 of the provider cannot refresh an object whose creation failed.
  const files = { 'main.tf': service };
  const project = await lab.project({ fixture: 'stored-token', files, env: eks.env, toolset: 'older' });
  const path = '/api/v1/namespaces/default/services/web';
  const run = project.tfauth(APPLY);
  const { metadata } = await eks.untilExists(path);
  await eks.expireTokens({ afterMs: 0 });
  await run.until(async () => ![undefined, metadata.uid].includes((await eks.admin.get(path))?.metadata.uid));
  await eks.provideLoadBalancer('services', 'web');
  expect((await run).exitCode).toBe(0);

  await succeed(project.terraform('taint kubernetes_service_v1.web'));
  const slow = 'resource "terraform_data" "slow" {\n provisioner "local-exec" { command = "gate" }\n}';
  const late = `resource "kubernetes_config_map_v1" "late" {
    metadata { name = "late-\${substr(terraform_data.slow.id, 0, 4)}" }
  }`;
  project.write('more.tf', `${slow}\n${late}`);
  const result = await outlast(
    project,
    project.tfauth(`${APPLY} -target=kubernetes_config_map_v1.late`),
    eks,
  );
  expect(result.stderr).toContain('not retrying: it would replace kubernetes_service_v1.web');
});

test('an identity that the cluster does not know fails once', async ({ lab }) => {
  const eks = await lab.eks();
  const stranger = eks.aws.addUser('stranger');
  const project = await lab.project({ fixture: 'stored-token', env: { ...eks.env, ...stranger.env } });
  const control = await project.terraform('apply -auto-approve');
  expect([control.exitCode, control.output]).toEqual([1, expect.stringContaining('Unauthorized')]);
  for (const options of ['', '--no-live']) {
    const result = await project.tfauth(`${options} apply -auto-approve`);
    expect(result.exitCode).toBe(1);
    expect(result.stderr).toMatch(/not retrying: the cluster refuses a fresh token/);
    expect(result.output.match(/Creating\.\.\./g)).toHaveLength(1);
  }
});

/** An apply that has granted access to its own identity, and waits for that to take effect. */
async function awaitingAccess(lab: Lab) {
  const eks = await lab.eks();
  const newcomer = eks.aws.addUser('newcomer');
  const main = `
    provider "kubernetes" {
      alias                  = "creator"
      host                   = var.host
      cluster_ca_certificate = var.cluster_ca
      token                  = "${eks.staticToken}"
    }
    resource "kubernetes_config_map_v1" "aws_auth" {
      provider = kubernetes.creator
      metadata { name = "aws-auth" }
    }
    resource "kubernetes_config_map_v1" "app" {
      metadata { name = "app" }
      depends_on = [kubernetes_config_map_v1.aws_auth]
    }
    variable "version_tag" { default = "older" }
    resource "terraform_data" "version" { input = var.version_tag }`;
  const env = { ...eks.env, ...newcomer.env };
  const project = await lab.project({ fixture: 'stored-token', files: { 'main.tf': main }, env });
  const run = project.tfauth('apply -auto-approve');
  await run.until('waiting up to a minute');
  const admit = async () => {
    await eks.grant(newcomer.arn);
    await eks.allow(newcomer, 'none');
    return run;
  };
  return { eks, project, admit };
}

test('access that this run granted is waited for', async ({ lab }) => {
  const { eks, admit } = await awaitingAccess(lab);
  expect((await admit()).exitCode).toBe(0);
  expect(await eks.admin.get(`${CONFIG_MAPS}/app`)).toBeDefined();
});

test('a retry does not undo an apply that came between the attempts', async ({ lab }) => {
  const { project, admit } = await awaitingAccess(lab);
  await succeed(
    project.terraform('apply -auto-approve -var version_tag=newer -target=terraform_data.version'),
  );
  const { exitCode, stderr } = await admit();
  expect(exitCode).toBe(1);
  expect(stderr).toContain('not retrying: another run has changed the state meanwhile');
  expect(project.read('terraform.tfstate')).toContain('"newer"');

  // What a retry would have done.
  await succeed(project.terraform('apply -auto-approve'));
  expect(project.read('terraform.tfstate')).not.toContain('"newer"');
});

test('a 401 is not retried after an edit, a signal, another error, or a fault of the backend', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const [unsaved, locked] = [await startHttpBackend(), await startHttpBackend()];
  for (const { close } of [unsaved, locked]) lab.defer(close);
  const other = (command: string) => ({
    'other.tf': `resource "terraform_data" "other" {\n provisioner "local-exec" { command = "${command}" }\n}`,
  });
  async function hold(name: string, files: Record<string, string> = {}) {
    const env = { ...eks.env, TF_VAR_prefix: `${name}-` };
    const project = await lab.project({ fixture: 'slow-apply', env, files });
    const run = project.tfauth(APPLY);
    await run.until(project.gate().isReached);
    return { project, run };
  }
  async function expectOneAttempt(
    { project, run }: Awaited<ReturnType<typeof hold>>,
    reason: string | RegExp,
  ) {
    project.gate().open();
    const { exitCode, output } = await run;
    expect(exitCode).toBe(1);
    expect(output).toMatch(reason);
    expect(eks.refusals()).not.toEqual([]);
    eks.forgetRequests();
    expect(output.match(/^Plan: /gm)).toHaveLength(1);
  }
  const signalled = await hold('signalled', other('gate other'));
  const edited = await hold('edited');
  const mixed = await hold('mixed', other('false'));
  const notSaved = await hold('unsaved', {
    'backend.tf': unsaved.configuration,
    'last.tf': 'resource "terraform_data" "last" { depends_on = [terraform_data.other] }',
    ...other('gate other'),
  });
  const notUnlocked = await hold('locked', { 'backend.tf': locked.configuration });
  await eks.expireTokens({ afterMs: 0 });

  signalled.project.gate().open();
  await signalled.run.until(() => eks.refusals().length > 0);
  signalled.run.child.kill('SIGTERM');
  await expectOneAttempt(signalled, 'Interrupt received');

  edited.project.write('terraform.tfvars', 'greeting = "unapproved"');
  edited.project.write('extra.tf', 'resource "terraform_data" "extra" {}');
  await expectOneAttempt(edited, 'not retrying: since the run began, extra.tf, terraform.tfvars changed');
  await expectOneAttempt(mixed, 'provisioner error');

  // Terraform saves state only if something has changed, so something must change after the 401.
  notSaved.project.gate().open();
  await notSaved.run.until(() => eks.refusals().length > 0);
  unsaved.failing.add('POST');
  notSaved.project.gate('other').open();
  await expectOneAttempt(notSaved, /Failed to (save|persist) state/);

  locked.failing.add('UNLOCK');
  await expectOneAttempt(notUnlocked, 'Error releasing the state lock');
  expect((await configMaps(eks)).filter((name) => name.endsWith('after'))).toEqual([]);
});
