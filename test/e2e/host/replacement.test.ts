import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { linesOfTfauth } from '../stories/common.ts';
import { APPLY, CLUSTER, colourIn, deployed, HELM, KUBERNETES, NO_HOST, said } from './setup.ts';

const GOES_AHEAD = [expect.stringContaining(`tfauth: this plan replaces ${CLUSTER}`)];

/** The data sources are then read at plan, and so give the old cluster's host. */
const READ_AT_PLAN = `data "aws_eks_cluster" "this" { name = var.cluster_name }
data "aws_eks_cluster_auth" "this" { name = var.cluster_name }\n`;
const withoutDeferral = (main) => main.replace(/^data "aws_eks_cluster" .*(?=^locals)/ms, READ_AT_PLAN);
const afterCluster = (resource) => resource.replace(/}\n$/, '  depends_on = [module.eks]\n}\n');

async function withSuccessor(lab, apps) {
  const old = await lab.eks({ awaitsCreation: true });
  const next = await lab.eks({ aws: old.aws, awaitsCreation: true });
  const { project } = await deployed(lab, { 'apps.tf': apps }, { eks: old, urls: [next.host] });
  project.env.TF_VAR_role = 'another';
  return { old, next, project };
}

test('a replacement that would fail stops first, and its steps work', async ({ lab }) => {
  const { old, next, project } = await withSuccessor(lab, afterCluster(KUBERNETES));
  project.env.TF_VAR_colour = 'green';
  const [main, state] = [project.read('main.tf'), project.read('terraform.tfstate')];
  function expectStop(result) {
    expect(result.exitCode).toBe(1);
    for (const text of [CLUSTER, 'replace', 'role_arn changed', `terraform apply -target=${CLUSTER}`])
      expect(said(result)).toContain(text);
    expect(said(result)).not.toContain('planning with');
    expect(old.record.status).toBe('ACTIVE');
  }

  expect((await project.terraform('plan')).output).toMatch(NO_HOST);
  expectStop(await project.tfauth(APPLY));
  expect(JSON.parse(project.read('terraform.tfstate')).resources).toEqual(JSON.parse(state).resources);

  project.write('main.tf', withoutDeferral(main));
  const planned = await succeed(project.tfauth('plan -out=tfplan'));
  expect(said(planned)).toContain('would send kubernetes_config_map_v1.settings there. Do not apply it.');
  expectStop(await project.tfauth('apply tfplan'));
  // With no prompt, tfauth has the time that a provider takes to start, which the relay would take away.
  const unasked = repeats([APPLY, { env: { LAB_RELAY_PORT: undefined } }]);
  for (const command of [['apply', { interactive: true }], ...unasked]) {
    const stopped = await project.tfauth(...command);
    expectStop(stopped);
    expect(said(stopped)).toContain('Nothing was changed.');
  }

  // A reader that takes nothing must not keep tfauth from seeing the end of a long plan.
  project.write(
    'long.tf',
    'resource "terraform_data" "long" { input = [for i in range(1000) : format("%0200d", i)] }',
  );
  const unread = project.run(['sh', '-c', 'tfauth apply | (gate; cat >/dev/null)'], { interactive: true });
  await unread.until(`terraform apply -target=${CLUSTER}`);
  project.gate().open();
  await unread;
  project.write('long.tf', '');

  project.write('main.tf', main);
  const replaced = await succeed(project.tfauth(`${APPLY} -target=${CLUSTER}`));
  expect([linesOfTfauth(replaced), old.record.isDeleted]).toEqual([GOES_AHEAD, true]);
  expect(linesOfTfauth(await succeed(project.tfauth(APPLY)))).toEqual([]);
  expect(await colourIn(next)).toBe('green');
});

test("plain Terraform deletes the cluster and then fails, when it has read the old one's host", async ({
  lab,
}) => {
  const { eks, project } = await deployed(lab, { 'apps.tf': afterCluster(KUBERNETES) });
  eks.aws.addCluster(eks.name, { awaitsCreation: true, endpoint: 'https://next.example', ca: eks.ca });
  project.write('main.tf', withoutDeferral(project.read('main.tf')));

  const { exitCode, output } = await project.terraform(`${APPLY} -var role=another -var colour=green`);

  expect([exitCode, eks.record.isDeleted]).toEqual([1, true]);
  expect(output).toMatch(new RegExp(`Error: .*${eks.host}`));
});

test('with helm alone, a replacement works as it is, and the release is installed in the new cluster', async ({
  lab,
}) => {
  const { old, next, project } = await withSuccessor(lab, HELM);

  const result = await succeed(project.tfauth(APPLY));

  expect([linesOfTfauth(result)[0], old.record.isDeleted]).toEqual([GOES_AHEAD[0], true]);
  expect(linesOfTfauth(result)).toHaveLength(1);
  expect(await next.admin.get('/api/v1/namespaces/default/configmaps/web')).toBeDefined();
});
