import { expect } from 'vitest';
import { ACCOUNT } from '../lab/aws/index.ts';
import { test } from '../lab/index.ts';
import { configMaps, linesOfTfauth, ONE_PASS, tokenFor } from './stories/common.ts';

/** The environment holds keys that the cluster does not know, and that may assume a role that it does. */
async function applyAsRole(lab, command) {
  const eks = await lab.eks();
  const base = eks.aws.addUser('ci');
  const role = eks.aws.addRole('prod-deploy', { trusts: [base] });
  await eks.allow(role);
  expect(await eks.statusFor(await tokenFor(eks, base))).toBe(401);
  const env = { ...eks.env, ...base.env, TF_VAR_account_id: ACCOUNT };
  const project = await lab.project({ fixture: 'assume-role', env });
  return { eks, role, result: await project.outlast(project.run(`${command} apply -auto-approve`), eks) };
}

test('every request arrives as a computed role, from the root and from a child module', async ({ lab }) => {
  const { eks, role, result } = await applyAsRole(lab, `tfauth ${ONE_PASS}`);

  expect(result.exitCode).toBe(0);
  expect(linesOfTfauth(result)).toEqual([]);
  expect(await configMaps(eks)).toEqual(['after', 'before', 'platform']);
  expect(eks.identities()).toEqual([role.arn]);
  expect(eks.refusals()).toEqual([]);
});

test("plain Terraform fails in both when the role's token dies", async ({ lab }) => {
  const { eks, result } = await applyAsRole(lab, 'terraform');

  expect(result.exitCode).toBe(1);
  expect(await configMaps(eks)).toEqual(['before']);
  expect(eks.refusals().map(({ status }) => status)).toEqual([401, 401]);
});
