import { expect } from 'vitest';
import { test } from '../lab/index.ts';
import { configMaps, linesOfTfauth, ONE_PASS, tokenFor, withTokenVariable } from './stories/common.ts';

test('with no way to mint, a good token is used as it is, with one warning', async ({ lab }) => {
  const { eks, project } = await withTokenVariable(lab);
  const env = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };
  project.gate().open();

  const strict = await project.tfauth('--strict apply -auto-approve', { env });
  expect([strict.exitCode, strict.output]).toEqual([1, expect.stringContaining('because --strict')]);
  expect(await configMaps(eks)).toEqual([]);

  const result = await project.tfauth('apply -auto-approve', { env });
  expect(result.exitCode).toBe(0);
  expect(linesOfTfauth(result)).toEqual([
    expect.stringMatching(/cannot renew .* The current one is good for/),
  ]);
  expect(new Set(eks.reviews.map(({ token }) => token))).toEqual(new Set([project.env.TF_VAR_token]));
  expect(await configMaps(eks)).toEqual(['after', 'before']);
});

test('an apply rides out an STS that throttles, fails, hangs and goes down', async ({ lab }) => {
  const { eks, project } = await withTokenVariable(lab);
  const { aws } = eks;
  const role = aws.addRole('deploy', { trusts: [eks.user] });
  await eks.allow(role);
  project.write('.tfauth.yaml', `clusters: [{ cloud: eks, host: "${eks.host}", roleArn: "${role.arn}" }]`);
  const env = { TF_VAR_token: await tokenFor(eks, aws.startSession(role)) };

  const run = project.tfauth(`${ONE_PASS} apply -auto-approve`, { env });
  await run.until(project.gate().isReached);
  for (const fault of ['throttle', 'error', 'hang']) aws.fail(fault, { action: 'AssumeRole', times: 1 });
  aws.fail('down', { action: 'AssumeRole' });
  const errors = () => [...new Set(aws.calls.flatMap(({ error }) => error ?? []))];
  await run.until(() => errors().includes('down'));
  const { exitCode } = await project.outlast(run, eks);

  expect(errors()).toEqual(['Throttling', 'InternalFailure', 'hang', 'down']);
  expect(exitCode).toBe(0);
  expect(eks.identities()).toEqual([role.arn]);
  expect(eks.refusals()).toEqual([]);
});

test('an apply goes on after the machine has slept past the expiry; plain Terraform fails', async ({
  lab,
}) => {
  const { eks, project } = await withTokenVariable(lab);
  async function sleepThrough(command) {
    const env = { TF_VAR_token: await tokenFor(eks) };
    const run = project.run(`${command} apply -auto-approve -replace=terraform_data.slow_step`, { env });
    await run.until(project.gate().isReached);
    process.kill(-run.child.pid, 'SIGSTOP');
    await eks.expireTokens();
    process.kill(-run.child.pid, 'SIGCONT');
    project.gate().open();
    return (await run.finally(project.gate().close)).exitCode;
  }

  expect([await sleepThrough('terraform'), await configMaps(eks)]).toEqual([1, ['before']]);
  eks.forgetRequests();
  expect([await sleepThrough(`tfauth ${ONE_PASS}`), await configMaps(eks)]).toEqual([0, ['after', 'before']]);
  expect(eks.refusals()).toEqual([]);
});
