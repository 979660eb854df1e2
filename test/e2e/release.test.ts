import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { succeed, test } from '../lab/index.ts';
import { ROOT } from '../lab/paths.ts';
import { serveRelease, sharedRelease, unpackRelease, VERSION } from '../lab/release.ts';

const ROLE = 'arn:aws:iam::111122223333:role/deploy';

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
  skip,
}) => {
  const archive = await sharedRelease(skip);
  const eks = await lab.eks();
  const project = await lab.project({
    files: { 'main.tf': MAIN, 'terragrunt.hcl': '' },
    programs: ['terragrunt', 'tools'],
    env: { ...eks.env, TF_VAR_token: await eks.deadToken() },
  });
  project.write('../my programs/.keep', '');
  const folder = await unpackRelease(archive, project.path('../my programs'));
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
  expect(stdout).toMatch(new RegExp(`^Terraform v1.*\\ntfauth ${VERSION}\\n$`, 's'));
  expect(readFileSync(join(folder, 'LICENSE-NODE'), 'utf8')).toContain('Node.js is licensed');
  const notices = readFileSync(join(folder, 'THIRD-PARTY-NOTICES.txt'), 'utf8');
  expect(notices).toMatch(/^execa \d/m);
  expect(notices.split('-'.repeat(80)).filter((notice) => !/copyright/i.test(notice))).toEqual([]);
  const entries = (await execa({ lines: true })`tar -tvzf ${archive}`).stdout;
  expect(entries.filter((entry) => !/^([d-]rwxr-xr-x|-rw-r--r--) 0\/0 /.test(entry))).toEqual([]);
});

test('the action downloads a release, refuses one that fails its check, and passes on the role', async ({
  lab,
  skip,
}) => {
  const { files, ...server } = await serveRelease(lab, await sharedRelease(skip));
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
      ACTION_REPOSITORY: 'OWNER/tfauth',
      INPUT_VERSION: `v${VERSION}`,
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

  // On Alpine the program's interpreter is missing, as it is here.
  const [archive, checksum] = files.keys();
  const [scratch, name] = [lab.folder(), basename(archive, '.tar.gz')];
  mkdirSync(join(scratch, name));
  writeFileSync(join(scratch, name, 'tfauth'), '#!/missing/ld-linux.so\n', { mode: 0o755 });
  const { stdout: foreign } = await execa({
    cwd: scratch,
    encoding: 'buffer',
    stripFinalNewline: false,
  })`tar -cz ${name}`;
  files.set(archive, foreign).set(checksum, `${createHash('sha256').update(foreign).digest('hex')}\n`);
  expect(await install({})).toEqual({ exitCode: 1, stdout: expect.stringContaining('needs glibc') });

  files.set(archive, 'cut short');
  for (const [inputs, message] of [
    [{}, 'does not match its SHA-256'],
    [{ INPUT_VERSION: '9.9.9' }, 'cannot download'],
    [{ INPUT_VERSION: '../1.0.0' }, "version must be a release's number"],
    [{ INPUT_AWS_ROLE: `${ROLE}\nPATH=/tmp` }, "aws-role must be a role's ARN"],
  ])
    expect(await install(inputs)).toEqual({ exitCode: 1, stdout: expect.stringContaining(message) });
});
