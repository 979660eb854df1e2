import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, expect } from 'vitest';
import { lazily } from '../../src/base/cached.ts';
import { succeed, test } from '../lab/index.ts';
import { createLab } from '../lab/lab.ts';
import { ROOT } from '../lab/paths.ts';
import { packRelease, unpackRelease } from '../lab/release.ts';
import { serve } from '../lab/serve.ts';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const ROLE = 'arn:aws:iam::111122223333:role/deploy';

const shared = createLab();
afterAll(shared.close);
const archive = lazily(() => packRelease(shared.folder()));

const MAIN = `
variable "host" {}
variable "cluster_ca" {}
variable "token" {}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca
  token                  = var.token
}

resource "kubernetes_config_map_v1" "settings" {
  metadata { name = "settings" }
}

resource "terraform_data" "script" {
  provisioner "local-exec" {
    command = "kubectl --server \${var.host} --insecure-skip-tls-verify --token \${var.token} create configmap script"
  }
}
`;

test('with no Node on the PATH, a link to the unpacked tfauth renews tokens for providers, kubectl and Terragrunt', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const project = await lab.project({
    files: { 'main.tf': MAIN, 'terragrunt.hcl': '' },
    programs: ['terragrunt', 'tools'],
    env: { ...eks.env, TF_VAR_token: await eks.deadToken() },
  });
  project.write('../my programs/.keep', '');
  const folder = await unpackRelease(await archive(), project.path('../my programs'));
  for (const name of ['node', 'tfauth']) rmSync(join(project.bin, name));
  symlinkSync(join(folder, 'tfauth'), join(project.bin, 'tfauth'));
  expect((await project.run('sh -c "command -v node"')).stdout).toBe('');
  const control = await project.terragrunt('apply -auto-approve');
  expect([control.exitCode, eks.identities()]).toEqual([1, []]);

  await succeed(project.tfauth('--retries 0 apply -auto-approve'));

  expect(eks.identities()).toEqual([eks.user.arn]);
  for (const name of ['settings', 'script'])
    expect(await eks.admin.get(`/api/v1/namespaces/default/configmaps/${name}`)).toBeDefined();

  // Under another name, it wraps that program and does not take itself for it.
  symlinkSync(join(folder, 'tfauth'), join(project.bin, 'terraform'));
  const { stdout } = await succeed(project.terraform('--version'));
  expect(stdout).toMatch(new RegExp(`^Terraform v1.*\\ntfauth ${version}\\n$`, 's'));
  expect(readFileSync(join(folder, 'LICENSE-NODE'), 'utf8')).toContain('Node.js is licensed');
  expect(readFileSync(join(folder, 'THIRD-PARTY-NOTICES.txt'), 'utf8')).toMatch(/^execa \d/m);
});

test('the action downloads a release, refuses one that fails its check, and passes on the role', async ({
  lab,
}) => {
  const path = await archive();
  const files = new Map(
    [path, `${path}.sha256`].map((file) => [
      `/acme/tfauth/releases/download/v${version}/${basename(file)}`,
      readFileSync(file),
    ]),
  );
  const server = await serve(({ url }) =>
    files.has(url.pathname) ? { body: files.get(url.pathname) } : { status: 404, body: '' },
  );
  lab.defer(server.close);
  async function install(inputs) {
    const temp = lab.folder();
    const env = {
      PATH: process.env.PATH,
      RUNNER_OS: 'Linux',
      RUNNER_ARCH: process.arch.toUpperCase(),
      RUNNER_TEMP: temp,
      GITHUB_PATH: join(temp, 'path'),
      GITHUB_ENV: join(temp, 'env'),
      GITHUB_SERVER_URL: server.url,
      ACTION_REPOSITORY: 'acme/tfauth',
      INPUT_VERSION: `v${version}`,
      ...inputs,
    };
    const script = join(ROOT, '.github/actions/setup-tfauth/install.sh');
    const { exitCode, stdout } = await execa({ env, extendEnv: false, reject: false })`bash ${script}`;
    const read = (file) => (existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined);
    return { exitCode, stdout, folder: read(env.GITHUB_PATH), variables: read(env.GITHUB_ENV) };
  }

  const installed = await install({ INPUT_AWS_ROLE: ROLE });
  expect(installed).toMatchObject({ exitCode: 0, variables: `TFAUTH_AWS_ROLE=${ROLE}` });
  expect((await execa`${join(installed.folder, 'tfauth')} --help`).stdout).toContain('doctor');

  files.set([...files.keys()][0], Buffer.from('cut short'));
  for (const [inputs, message] of [
    [{}, 'does not match its SHA-256'],
    [{ INPUT_VERSION: '9.9.9' }, 'cannot download'],
    [{ INPUT_VERSION: '../1.0.0' }, "version must be a release's number"],
    [{ INPUT_AWS_ROLE: `${ROLE}\nPATH=/tmp` }, "aws-role must be a role's ARN"],
  ])
    expect(await install(inputs)).toEqual({ exitCode: 1, stdout: expect.stringContaining(message) });
});
