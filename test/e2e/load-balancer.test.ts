import { expect } from 'vitest';
import { test } from '../lab/index.ts';
import { ONE_PASS, withTokenVariable } from './stories/common.ts';

/** Applies while an ingress and a Helm release wait, and lets the token die before their load balancers come. */
async function applyThroughWait(lab, command) {
  const { eks, project } = await withTokenVariable(lab, { '.': 'load-balancer', chart: 'charts/web' });
  const run = project.run(`${command} apply -auto-approve`);
  const isPolled = (kind) =>
    eks
      .requests()
      .some(({ verb, resource, status }) => verb === 'get' && resource === kind && status === 200);
  await run.until(() => isPolled('ingresses') && isPolled('services'));
  await eks.expireTokens();
  await Promise.all(['ingresses', 'services'].map((kind) => eks.provideLoadBalancer(kind, 'web')));
  return { eks, project, result: await run };
}

async function releaseStatus(eks) {
  const secret = await eks.admin.get('/api/v1/namespaces/default/secrets/sh.helm.release.v1.web.v1');
  return secret.metadata.labels.status;
}

test('an ingress and a Helm release complete when the token dies in their wait', async ({ lab }) => {
  const { eks, project, result } = await applyThroughWait(lab, `tfauth ${ONE_PASS}`);

  expect(result.exitCode).toBe(0);
  expect(await releaseStatus(eks)).toBe('deployed');
  expect((await project.tfauth(`${ONE_PASS} plan -detailed-exitcode`)).exitCode).toBe(0);
  expect(eks.refusals()).toEqual([]);
});

test('plain Terraform leaves the ingress tainted and the release pending', async ({ lab }) => {
  const { eks, project, result } = await applyThroughWait(lab, 'terraform');

  expect(result.exitCode).toBe(1);
  expect(await releaseStatus(eks)).toBe('pending-install');
  const { resources } = JSON.parse(project.read('terraform.tfstate'));
  expect(resources).toMatchObject([{ type: 'kubernetes_ingress_v1', instances: [{ status: 'tainted' }] }]);
});
