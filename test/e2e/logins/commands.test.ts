import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { startLogins } from '../../lab/aws/logins.ts';
import { succeed, test } from '../../lab/index.ts';
import { isClosingLine } from '../closing-lines.ts';
import { expectNoTrace, githubJob, reader } from './job.ts';

const provisioner = (command) => `resource "terraform_data" "step" {
  provisioner "local-exec" {
    command = ${JSON.stringify(command)}
  }
}`;
const messages = ({ stderr }) => stderr.match(/tfauth: .*/g) ?? [];

test('a role that cannot be had stops the command before Terraform starts, and local commands need none', async ({
  lab,
}) => {
  const aws = await lab.aws();
  const { env, role, pipeline } = await githubJob(lab, aws);
  const project = await lab.project({
    env: { ...env, TFAUTH_AWS_ROLE: role.arn },
    files: { 'main.tf': '' },
    init: false,
  });
  const noKeys = { AWS_ACCESS_KEY_ID: undefined };
  const failures = [
    ['--report run.json plan', { ACTIONS_ID_TOKEN_REQUEST_URL: undefined }, 'id-token: write'],
    ['init', aws.startSession(aws.addRole('admin')).env, 'belong to arn:aws:iam::111122223333:role/admin'],
    ['--aws-audience other run-all plan', noKeys, 'Incorrect token audience'],
    [`--aws-role ${aws.addRole('closed').arn} doctor`, noKeys, 'trust policy'],
    ['--aws-role deploy plan', {}, "must be a role's ARN"],
    ['--aws-session-name "a b" plan', {}, 'must be 2 to 64 letters'],
    ['--aws-audience other plan', { TFAUTH_AWS_ROLE: undefined }, 'need a role'],
  ];
  for (const [words, more, message] of failures) {
    const result = await project.tfauth(words, { env: more });
    expect(result).toMatchObject({ exitCode: 1, stdout: '', stderr: expect.stringContaining(message) });
    expectNoTrace(result.output, project, pipeline, aws);
  }
  expect(JSON.parse(project.read('run.json'))).toMatchObject({ exitCode: 1 });

  for (const words of ['version', 'fmt', '--help', 'doctor --offline'])
    await succeed(project.tfauth(words, { env: { ACTIONS_ID_TOKEN_REQUEST_URL: undefined } }));
});

test('a provisioner gets the role, its own keys stay, and the file goes when the run is interrupted', async ({
  lab,
}) => {
  const aws = await lab.aws();
  const { env, role, keys, pipeline } = await githubJob(lab, aws);
  const own = aws.startSession(aws.addRole('own'));
  const s3 = aws.addBucket();
  const token = 'token eks --cluster-name prod --raw';
  const project = await lab.project({
    env,
    files: {
      'main.tf': provisioner('sh steps'),
      'inner/main.tf': s3.backend(),
      steps: `set -e
        tfauth ${token} > inherited
        export ${Object.entries(own.env)
          .map(([name, value]) => `${name}=${value}`)
          .join(' ')}
        tfauth --aws-role ${role.arn} ${token} > own
        tfauth -chdir=inner init > /dev/null
        tfauth -chdir=inner plan > /dev/null 2> inner.log
        gate`,
    },
  });

  pipeline.faults.push({ status: 429, headers: { 'retry-after': '2' }, body: {} });
  const run = project.tfauth('apply -auto-approve', { env: { TFAUTH_AWS_ROLE: role.arn } });
  await run.until(project.gate().isReached);
  run.child.kill('SIGINT');
  const result = await run;

  const signerOf = (file) => aws.verifyToken(project.read(file).trim(), 'prod').identity.arn;
  expect([signerOf('inherited'), signerOf('own')]).toEqual([keys.arn, own.arn]);
  expect(
    new Set(aws.calls.filter(({ service }) => service === 's3').map(({ principal }) => principal)),
  ).toEqual(new Set([own.principal]));
  expect(project.read('inner.log')).toMatch(/^tfauth: the AWS keys here cannot be renewed.*\n$/);
  expect(messages(result)[0]).toMatch(/waiting to log in.*HTTP 429/);
  expectNoTrace(result.output, project, pipeline, aws);
});

test('keys that end soon are announced once with their remedy, and others not at all', async ({ lab }) => {
  const eks = await lab.eks();
  const { env, role } = await githubJob(lab, eks.aws);
  await eks.allow(role);
  const project = await lab.project({
    env: { ...eks.env, ...env, TF_VAR_token: await eks.deadToken() },
    files: { 'main.tf': `${eks.aws.addBucket().backend()}\nvariable "token" {}\n${reader('var.token')}` },
  });
  const endingIn = async (minutes) => {
    const AWS_CREDENTIAL_EXPIRATION = new Date(Date.now() + minutes * 60_000).toISOString();
    const result = await succeed(project.tfauth('plan', { env: { AWS_CREDENTIAL_EXPIRATION } }));
    return messages(result).filter((line) => !line.includes('minting as') && !isClosingLine(line));
  };
  expect(await endingIn(12)).toEqual([expect.stringMatching(/ends at \d\d:\d\d:\d\d UTC.*--aws-role/)]);
  expect(await endingIn(60)).toEqual([]);
});

test('a profile made by aws login is refreshed in turn by tfauth and by the real provider', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const logins = await startLogins(eks.aws);
  lab.defer(logins.close);
  const { signIn } = logins;
  const { arn } = signIn.role;
  await eks.allow({ arn });
  const project = await lab.project({
    env: { ...eks.env, ...logins.env, AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined },
    files: {
      'main.tf': `data "aws_eks_cluster_auth" "this" {\n name = "prod"\n}\n${reader('data.aws_eks_cluster_auth.this.token')}`,
    },
  });
  const cache = `${project.home}/${signIn.path}`;
  project.write(`${project.home}/.aws/config`, `[default]\n${signIn.profile}`);
  project.write(cache, signIn.cache(-1000));

  const { stdout } = await succeed(project.tfauth('token eks --cluster-name prod --raw'));
  expect(await eks.statusFor(stdout.trim())).toBe(200);
  // The provider must refresh next, with the refresh token that tfauth saved.
  const { refreshToken } = signIn.state;
  project.write(cache, project.read(cache).replace(/"expiresAt":"\d{4}/, '"expiresAt":"2000'));
  expect(await succeed(project.tfauth('--strict plan'))).toMatchObject({ stderr: '' });
  expect(signIn.state.refreshToken).not.toBe(refreshToken);
  expect([eks.identities(), eks.refusals()]).toEqual([[arn], []]);
});

test("the private file goes when a signal ends one of tfauth's own commands", async ({ lab }) => {
  const aws = await lab.aws();
  const { env, role, pipeline } = await githubJob(lab, aws);
  const project = await lab.project({ env: { ...env, TFAUTH_AWS_ROLE: role.arn } });
  // The first call checks the role, and the second is the command's own.
  const logins = () => aws.calls.filter(({ action }) => action === 'AssumeRoleWithWebIdentity');
  aws.fail('hang', { when: () => logins().length > 1 });

  const run = project.tfauth('token eks --cluster-name prod');
  await run.until(() => logins().length > 1);
  expect(readdirSync(project.tmp)).not.toEqual([]);
  run.child.kill('SIGTERM');
  expect(await run).toMatchObject({ signal: 'SIGTERM' });
  expectNoTrace(run.output(), project, pipeline, aws);
});

test("it also goes when the signal comes while a cloud's program runs", async ({ lab }) => {
  const { env, pipeline } = await githubJob(lab, await lab.aws());
  const files = { assertion: pipeline.assertion('sts.amazonaws.com') };
  const project = await lab.project({ files, env: { ...env, AWS_WEB_IDENTITY_TOKEN_FILE: 'assertion' } });
  project.write(`${project.bin}/az`, '#!/bin/sh\nexec gate\n', 0o755);

  const run = project.tfauth('token aks');
  await run.until(project.gate().isReached);
  expect(readdirSync(project.tmp)).not.toEqual([]);
  run.child.kill('SIGTERM');
  expect(await run).toMatchObject({ signal: 'SIGTERM' });
  expect(readdirSync(project.tmp)).toEqual([]);
});
