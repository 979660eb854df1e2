import { expect } from 'vitest';
import { test } from '../lab/index.ts';
import { configMaps, linesOfTfauth, ONE_PASS } from './stories/common.ts';

/** One provider takes its token from a data source, the other from an ephemeral resource. */
async function createCluster(lab, command) {
  const eks = await lab.eks({ awaitsCreation: true });
  const project = await lab.project({ fixture: 'new-cluster', env: eks.env });
  const run = project.run(`${command} apply -auto-approve`);
  await run.until(project.gate().isReached);
  expect([eks.record.awaitsCreation, eks.requests()]).toEqual([false, []]);
  return { eks, result: await project.outlast(run, eks) };
}

test('a cluster made in the same run is first called after its tokens have died', async ({ lab }) => {
  const { eks, result } = await createCluster(lab, `tfauth ${ONE_PASS}`);

  expect(result.exitCode).toBe(0);
  expect(linesOfTfauth(result)).toEqual([]);
  expect(await configMaps(eks)).toEqual(['data', 'ephemeral']);
  expect(eks.identities()).toEqual([eks.user.arn]);
  expect(eks.refusals()).toEqual([]);
});

test('plain Terraform is refused with either token', async ({ lab }) => {
  const { eks, result } = await createCluster(lab, 'terraform');

  expect(result.exitCode).toBe(1);
  expect(await configMaps(eks)).toEqual([]);
  expect(eks.refusals().map(({ status }) => status)).toEqual([401, 401]);
});
