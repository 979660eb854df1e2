import { expect } from 'vitest';
import { succeed, test, until } from '../../lab/index.ts';
import { isolate } from '../../lab/network.ts';
import { serve } from '../../lab/serve.ts';

test('an isolated project reaches only the ports that it was given', async ({ lab }) => {
  const [given, other] = [await serve(() => ({ body: 'given' })), await serve(() => ({ body: 'other' }))];
  for (const server of [given, other]) lab.defer(server.close);
  const project = await lab.project();
  const script = 'fetch(process.argv[1]).then((it) => it.text(), (it) => it.cause.code).then(console.log)';
  const get = async (url) => (await project.run(['node', '-e', script, url])).stdout.trim();
  expect(await get(other.url)).toBe('other');

  await isolate(lab, project, given.url);

  expect([await get(given.url), await get(other.url)]).toEqual(['given', 'ECONNREFUSED']);
});

test("the aws provider's access entry and policy give and take rights", async ({ lab }) => {
  const eks = await lab.eks();
  const guest = eks.aws.addUser('guest');
  const files = {
    'main.tf': `resource "aws_eks_access_entry" "guest" {
      cluster_name  = "${eks.name}"
      principal_arn = "${guest.arn}"
    }
    resource "aws_eks_access_policy_association" "guest" {
      cluster_name  = aws_eks_access_entry.guest.cluster_name
      principal_arn = aws_eks_access_entry.guest.principal_arn
      policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
      access_scope { type = "cluster" }
    }`,
  };
  const project = await lab.project({ files, env: eks.env });
  const token = await eks.token(guest);
  const status = async () => (await eks.admin.send('GET', '/api/v1/secrets', { token })).status;
  expect(await status()).toBe(401);

  await succeed(project.terraform('apply -auto-approve'));
  await until(async () => (await status()) === 200);
  await succeed(project.terraform('destroy -auto-approve'));
  await until(async () => [401, 403].includes(await status()));
  expect(eks.record.accessEntries).toEqual([eks.user.arn]);
});
