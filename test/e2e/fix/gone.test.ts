import { expect } from 'vitest';
import { startAks } from '../../lab/azure/aks.ts';
import { startGke } from '../../lab/google/gke.ts';
import { repeats, succeed, test } from '../../lab/index.ts';
import { isolate } from '../../lab/network.ts';
import { backupIn, FIX, repairsOf, textOf } from './common.ts';

const STATE = 'terraform.tfstate';
const DESTROY = 'destroy -auto-approve';
const IN_CLUSTER = [
  'helm_release.web',
  'kubernetes_config_map_v1.each["a b"]',
  'kubernetes_config_map_v1.each["c"]',
];

const printed = ({ output }) => [...output.matchAll(/^ {4}(terraform .*)$/gm)].map(([, command]) => command);

test('doctor --fix forgets the objects of a cluster that its cloud says is gone, and no others', async ({
  lab,
}) => {
  const eks = await lab.eks({ awaitsCreation: true });
  const other = await lab.cluster();
  const env = {
    ...eks.env,
    TF_VAR_other: JSON.stringify({ host: other.host, ca: other.ca, token: other.staticToken }),
  };
  const project = await lab.project({ fixture: { '.': 'fix/gone', chart: 'charts/web' }, env });
  await isolate(lab, project);
  await succeed(project.terraform('apply -auto-approve'));
  const [before, all] = [project.read(STATE), await project.state()];
  const expectNoRepair = async (options?) => {
    const stored = project.read(STATE);
    const { repairs, said } = await repairsOf(project, FIX, options);
    expect([repairs, project.read(STATE)]).toEqual([[], stored]);
    return said;
  };

  // Neither an endpoint that is down, nor a cloud that is asked in another account, proves anything.
  await eks.stop();
  await expectNoRepair();
  await expectNoRepair({ env: eks.aws.addUser('stranger', { account: '999988887777' }).env });

  await eks.delete();
  const unasked = await project.tfauth('doctor --fix');
  expect([unasked.exitCode, project.read(STATE)]).toEqual([1, before]);
  expect(textOf(unasked)).toContain(`EKS has no cluster prod in account 111122223333, ${eks.record.region}`);
  expect(textOf(unasked)).toContain('Not made: there is no terminal');

  const control = await project.terraform(DESTROY);
  expect([control.exitCode, project.read(STATE)]).toEqual([1, before]);
  const fixed = await succeed(project.tfauth(FIX));
  expect(await project.state()).toEqual(all.filter((address) => !IN_CLUSTER.includes(address)));
  expect(JSON.parse(backupIn(project, fixed)).resources).toEqual(JSON.parse(before).resources);
  expect(printed(fixed)).toEqual(['terraform destroy -refresh=false']);

  // A destroy that took the cluster first leaves no record of it.
  const afterFix = project.read(STATE);
  project.write(STATE, before);
  await succeed(project.terraform('state rm aws_eks_cluster.this data.aws_eks_cluster.this'));
  const unrecorded = project.read(STATE);
  project.write(STATE, unrecorded.replaceAll(':111122223333:role/nodes', ':999988887777:role/nodes'));
  expect(await expectNoRepair()).toContain('the state does not show that it was there');
  project.write(STATE, unrecorded.replace(/"(data\.)?aws_eks_cluster\.this"/g, '"terraform_data.nodes"'));
  expect(await expectNoRepair()).toContain('does not show that it was made in the cluster that is gone');
  project.write(STATE, unrecorded);
  await expectNoRepair({ env: { AWS_REGION: 'us-east-2' } });
  await expectNoRepair({ env: { TF_VAR_cluster_name: 'staging' } });
  const { repairs, said } = await repairsOf(project);
  expect(repairs).toEqual([{ kind: 'forget', unit: null, addresses: expect.any(Array), made: true }]);
  expect(repairs[0].addresses.sort()).toEqual(IN_CLUSTER);
  expect(said).toContain('no longer has the cluster, which this configuration manages');

  project.write(STATE, afterFix);
  await succeed(project.run(`${printed(fixed)[0]} -auto-approve`));
  expect(await project.state()).toEqual([]);
  expect(await other.admin.get('/api/v1/namespaces/default/configmaps/elsewhere')).toBeUndefined();
});

test('in a stack, doctor --fix asks, and proves by the unit that records the cluster', async ({ lab }) => {
  const eks = await lab.eks();
  const env = { ...eks.env, TF_VAR_token: await eks.token() };
  const project = await lab.project({ fixture: 'fix/stack', programs: ['terragrunt'], env });
  await succeed(project.terragrunt('run --all --non-interactive apply'));
  await eks.delete();
  const destroy = () => project.terragrunt(DESTROY, { cwd: 'addons' });
  expect((await destroy()).output).toContain('connection refused');
  const answer = async (word) => {
    const run = project.tfauth('doctor --fix', { terminal: true });
    await run.until('Only "yes" is accepted');
    run.write(`${word}\n`);
    return run;
  };

  const declined = await answer('y');
  expect(declined.exitCode).toBe(1);
  expect(textOf(declined)).toMatch(/\[addons] Forget the 1 object .* Not made: the answer was not "yes"/);
  const approved = await answer('yes');
  expect([approved.exitCode, textOf(approved)]).toEqual([1, expect.stringContaining('Done.')]);
  expect(textOf(approved)).toContain(
    'Left alone: kubernetes_config_map_v1.untraced: the state does not show',
  );
  expect(textOf(approved)).toMatch(
    /Only for those that were in it.* state rm \S*kubernetes_config_map_v1.untraced/,
  );
  await succeed(project.terragrunt('state rm kubernetes_config_map_v1.untraced', { cwd: 'addons' }));
  await succeed(destroy());
});

const CLOUDS = {
  async gke(lab) {
    const gke = await startGke(lab);
    const remove = () => gke.google.clusters.all.delete(gke.record);
    return { cluster: gke, env: gke.env, programs: ['google'], remove, place: 'project ' };
  },
  async aks(lab) {
    const aks = await startAks(lab, { localAccounts: true });
    const env = { ...aks.env, ...aks.azure.login.github(aks.application) };
    const remove = () => aks.azure.clusters.pop();
    return { cluster: aks, env, programs: ['azurerm'], remove, place: 'subscription ' };
  },
};

test.for(repeats('gke', 'aks'))(
  'doctor --fix forgets the objects of a deleted %s cluster',
  async (cloud, { lab }) => {
    const { cluster, env, programs, remove, place } = await CLOUDS[cloud](lab);
    const project = await lab.project({ fixture: cloud, programs, env });
    project.gate().open();
    await succeed(project.terraform('apply -auto-approve'));
    await cluster.stop();
    expect((await repairsOf(project)).repairs).toEqual([]);
    remove();
    expect((await project.terraform(`${DESTROY} -refresh=false`)).exitCode).toBe(1);

    const fixed = await succeed(project.tfauth(FIX));

    expect(textOf(fixed)).toContain(`${cloud.toUpperCase()} has no cluster prod in ${place}`);
    await succeed(project.run(`${printed(fixed)[0]} -auto-approve`));
    expect(await project.state()).toEqual([]);
  },
);
