import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { TfauthError } from '../../../src/base/errors.ts';
import { openChannel } from '../../../src/base/ipc/server.ts';
import { startBrokerServer } from '../../../src/live/broker/server.ts';
import { createAuthority } from '../../lab/certificates.ts';
import { type Eks, type Lab, repeats, succeed, test } from '../../lab/index.ts';
import type { Toolset } from '../../lab/programs/sets.ts';
import { configMaps } from '../config-maps.ts';
import { TF_ENCRYPTION } from '../encryption.ts';
import { CAN_HIDE_SHELL, initWithoutShell, withoutShell } from '../no-shell.ts';
import { APPLY, block, CHART, CLUSTER, HEAD, TOKEN } from './blocks.ts';

async function releases({ admin }: Eks): Promise<string[]> {
  const { items } = await admin.get('/api/v1/secrets?labelSelector=owner%3Dhelm');
  return items.map(({ metadata }) => metadata.labels.name).sort();
}

/** Its token has expired, so a run works only if the plugin answers. */
async function projectOn(lab: Lab, eks: Eks, text: string, toolset: Toolset = 'current', init = true) {
  const env = { ...eks.env, TF_VAR_token: await eks.deadToken() };
  return lab.project({ toolset, init, env, fixture: CHART, files: { 'main.tf': HEAD + text } });
}

test.for(['current', ...repeats('tofu', 'older', '0.13')])(
  'the plugin answers whatever the size of what it is handed: %s',
  async (toolset, { lab }) => {
    const eks = await lab.eks();
    const long = (name: string) => `file("${name}")`;
    const bundled = `host = var.host\ncluster_ca_certificate = ${long('bundle.pem')}\ntoken = var.token`;
    const project = await projectOn(
      lab,
      eks,
      block(toolset, 'helm', 'bundle', bundled) +
        block(toolset, 'kubernetes', 'token', `${CLUSTER}\ntoken = ${long('token')}`),
      toolset,
    );
    const other = createAuthority('other').cert;
    project.write('bundle.pem', other.repeat(Math.ceil(2 ** 20 / other.length)) + eks.ca);
    const token = `ya29.${'a'.repeat(140_000)}`;
    project.write('token', token);
    eks.authenticators.push((given) =>
      given === token ? { user: 'long', groups: ['system:masters'] } : undefined,
    );

    await succeed(project.tfauth(`--retries 0 ${APPLY}`));
    expect(await releases(eks)).toEqual(['bundle']);
    expect(await configMaps(eks)).toEqual(expect.arrayContaining(['token']));

    // A login that is too long to hand over is not guessed at, so the provider's own token must serve.
    const login = `secret_key = ${long('token')}\nprofile = ${long('token')}`;
    project.write('aws.tf', `provider "aws" {\n${login}\n}\n`);
    await succeed(project.terraform('init'));
    project.env.TF_VAR_token = await eks.token();
    await succeed(project.tfauth('--retries 0 destroy -auto-approve'));
    expect(await releases(eks)).toEqual([]);
  },
);

/** Prints in every Node that a provider starts, and fails there if asked to. */
const NOISE = `
if (process.env.KUBERNETES_EXEC_INFO) {
  console.log('instrumented');
  if (process.env.THROWS) throw new Error('no collector');
}`;

test("the plugin answers under any NODE_OPTIONS, and a provisioner still gets the user's", async ({
  lab,
}) => {
  const eks = await lab.eks();
  const provisioner = `
    resource "terraform_data" "script" {
      provisioner "local-exec" { command = "echo $NODE_OPTIONS $OPENSSL_CONF > seen" }
    }`;
  const text =
    block('current', 'helm', 'web', TOKEN) + block('current', 'kubernetes', 'map', TOKEN) + provisioner;
  const project = await projectOn(lab, eks, text);
  project.write('noise.cjs', NOISE);
  // Node starts without this file, as tfauth does from outside, and not with it, as the plugin would from inside.
  project.write('openssl.cnf', 'not a setting');
  const env = { NODE_OPTIONS: `--require ${project.path('noise.cjs')}`, OPENSSL_CONF: 'openssl.cnf' };
  const tfauth = (line: string, more = {}) =>
    project.tfauth(`--retries 0 -chdir=project ${line}`, { cwd: '..', env: { ...env, ...more } });

  await succeed(tfauth(APPLY));
  expect(project.read('seen')).toBe(`${env.NODE_OPTIONS} openssl.cnf\n`);
  expect(await releases(eks)).toEqual(['web']);

  await succeed(tfauth('destroy -auto-approve', { THROWS: '1' }));
  expect(await releases(eks)).toEqual([]);
});

test('the plugin answers alone only when no tfauth is listening', async ({ lab }) => {
  const project = await lab.project({ env: { TFAUTH_ORIGINAL_TOKEN: 'static' } });
  const failing = await startBrokerServer({
    answer: () => Promise.reject(new TfauthError('a fault on purpose')),
  });
  const mute = await openChannel(() => Promise.reject(new Error()));
  const envs = [failing.environment(project.env), { TFAUTH_BROKER: mute.path, TFAUTH_BROKER_KEY: mute.key }];
  const ask = () => Promise.all(envs.map((env) => project.tfauth('credential', { env })));

  const refusals = await ask().finally(() => [failing.close(), mute.close()]);
  expect(refusals).toMatchObject([
    { exitCode: 1, stdout: '', stderr: 'tfauth: a fault on purpose\n' },
    { exitCode: 1, stdout: '', stderr: expect.stringContaining('did not answer') },
  ]);
  for (const { stdout } of await ask()) expect(JSON.parse(stdout).status.token).toBe('static');
});

test.runIf(CAN_HIDE_SHELL)('a guarded run works with no /bin/sh, from paths with spaces', async ({ lab }) => {
  const eks = await lab.eks();
  const text = block('current', 'helm', 'web', TOKEN) + block('current', 'kubernetes', 'map', TOKEN);
  const project = await projectOn(lab, eks, text, 'current', false);
  await initWithoutShell(project);
  project.write('noise.cjs', NOISE);
  const before = project.list();

  const env = { NODE_OPTIONS: `--require ${project.path('noise.cjs')}` };
  await succeed(withoutShell(project, '--retries 0 plan -out=tfplan', env));
  await succeed(withoutShell(project, '--retries 0 apply tfplan', env));
  expect(await releases(eks)).toEqual(['web']);

  // With this, the override looks for a shell to put before the plugin.
  const encrypted = { TF_ENCRYPTION: 'plan {}' };
  await succeed(withoutShell(project, '--live --retries 0 destroy -auto-approve', encrypted));
  expect(await releases(eks)).toEqual([]);
  expect(project.list().filter((name) => !/tfplan|tfstate/.test(name))).toEqual(before);
});

test('a plan that keeps the override loses no release where there is no tfauth', async ({ lab }) => {
  const eks = await lab.eks();
  const project = await projectOn(lab, eks, block('tofu', 'helm', 'web', TOKEN), 'tofu');
  const withoutTfauth = { env: { PATH: project.env.PATH?.replace(`${project.bin}:`, '') } };
  project.env.TF_ENCRYPTION = TF_ENCRYPTION;
  await succeed(project.tfauth('--live plan -out=up'));
  await succeed(project.tfauth('--live apply up'));
  await succeed(project.tfauth('--live plan -destroy -out=down'));
  const state = project.read('terraform.tfstate');

  // The second has tfauth on the PATH, but no login to replace the expired token with.
  for (const settings of [withoutTfauth, { env: { AWS_ACCESS_KEY_ID: undefined } }]) {
    expect((await project.terraform('apply down', settings)).exitCode).toBe(1);
    expect([await project.state(), await releases(eks)]).toEqual([['helm_release.web'], ['web']]);
    project.write('terraform.tfstate', state);
  }

  await succeed(project.terraform('apply down'));
  expect([await project.state(), await releases(eks)]).toEqual([[], []]);
});

test("the first release's overrides, plans and plugin arguments still work", async ({ lab }) => {
  const eks = await lab.eks();
  const dead = await eks.deadToken();
  const project = await lab.project({
    toolset: 'tofu',
    fixture: { '.': 'first-release', ...CHART },
    env: { ...eks.env, TF_VAR_token: dead, TF_ENCRYPTION },
  });
  const OVERRIDE = 'zzz_tfauth_override.tf';
  /** As that release's `--live plan` did. */
  async function planWithOverride(flags: string) {
    project.write(OVERRIDE, project.read('override.txt'));
    await succeed(project.terraform(`plan ${flags}`));
  }

  await planWithOverride('-out=up');
  project.write('noise.cjs', NOISE);
  const env = { NODE_OPTIONS: `--require ${project.path('noise.cjs')}` };
  await succeed(project.tfauth('--live --retries 0 apply up', { env }));
  expect(await releases(eks)).toEqual(['web']);
  expect(await configMaps(eks)).toContain('settings');
  expect(project.list()).not.toContain(OVERRIDE);

  const renewal = { TFAUTH_ORIGINAL_TOKEN: await eks.token(eks.user, 880_000) };
  const { stdout } = await succeed(
    project.tfauth(JSON.parse(project.read('arguments.json')), { env: renewal }),
  );
  const { kind, status } = JSON.parse(stdout);
  expect([kind, status.token]).toEqual(['ExecCredential', expect.stringMatching(/^k8s-aws-v1\./)]);

  // The control of the test above: with that release's text, helm only pretends.
  await planWithOverride('-destroy -out=down -target=helm_release.web');
  rmSync(join(project.bin, 'tfauth'));
  expect((await project.terraform('apply down')).exitCode).toBe(0);
  expect(await project.state()).not.toContain('helm_release.web');
  expect(await releases(eks)).toEqual(['web']);
});
