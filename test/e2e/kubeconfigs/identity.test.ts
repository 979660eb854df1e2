import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { AT_MOST_RENEWED, ONLY_RENEWED } from '../closing-lines.ts';
import { configMaps, linesOf } from '../config-maps.ts';
import { APPLY, block } from '../override/blocks.ts';
import { tokenFor } from '../stories/common.ts';
import { blocksAfterSlowStep, kubeconfigWith, ONE_PASS, projectWith, SLOW_STEP } from './setup.ts';

const rowsOf = ({ stdout }) =>
  Object.fromEntries(JSON.parse(stdout).providers.map((row) => [row.alias, row]));

const WRITTEN = `
variable "role" {}
provider "aws" {
  assume_role { role_arn = var.role }
}
data "aws_eks_cluster_auth" "this" { name = "prod" }
resource "local_sensitive_file" "kubeconfig" {
  filename = "\${path.module}/written"
  content  = ${kubeconfigWith('data.aws_eks_cluster_auth.this.token')}
}
${block('current', 'kubernetes', 'by-reference', 'config_path = local_sensitive_file.kubeconfig.filename')}
${block('current', 'helm', 'release', 'config_path = local_sensitive_file.kubeconfig.filename')}`;

test("a written kubeconfig is renewed as its data source's role: in a late saved plan, the next plan and a destroy", async ({
  lab,
}) => {
  const eks = await lab.eks();
  const base = eks.aws.addUser('ci');
  const role = eks.aws.addRole('deploy', { trusts: [base] });
  await eks.allow(role);
  const project = await projectWith(lab, WRITTEN, {
    env: { ...eks.env, ...base.env, TF_VAR_role: role.arn },
  });
  await succeed(project.tfauth('plan -out=saved'));
  await eks.expireTokens();

  const control = await project.terraform('apply -state-out=control.tfstate saved');
  expect(control.stderr).toContain('Unauthorized');
  expect(await configMaps(eks)).toEqual([]);
  eks.forgetRequests();

  expect(await project.tfauth(`${ONE_PASS} --strict apply saved`)).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(ONLY_RENEWED),
  });
  expect(await configMaps(eks)).toEqual(['by-reference', 'release']);
  // The providers refresh with the file of the last run, and apply with the one that this run writes.
  expect(await project.tfauth(`${ONE_PASS} ${APPLY}`)).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(AT_MOST_RENEWED),
  });
  expect(await project.tfauth(`${ONE_PASS} destroy -auto-approve`)).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(AT_MOST_RENEWED),
  });
  expect(await configMaps(eks)).toEqual([]);
  expect(eks.identities()).toEqual([role.arn]);
  expect(eks.refusals()).toEqual([]);
});

const OWN = `
variable "path" { default = "own" }
variable "other" { default = "static" }
${block('current', 'kubernetes', 'fixed', 'config_path = "own"')}
${block('current', 'helm', 'computed', 'config_path = var.path')}
${block('current', 'helm', 'release', 'config_path = "own"')}
${block('current', 'kubernetes', 'static', 'config_path = var.other')}`;

test("somebody else's token in the user's kubeconfig serves while it lives, and is renewed only for an entry", async ({
  lab,
}) => {
  const eks = await lab.eks();
  const alice = eks.aws.addUser('alice');
  await eks.allow(alice);
  const files = { own: eks.kubeconfig({ token: await tokenFor(eks, alice) }), static: eks.kubeconfig() };
  const project = await projectWith(lab, OWN, { files, env: eks.env });

  const valid = await project.tfauth(`--strict ${APPLY}`);
  expect(valid.exitCode).toBe(0);
  expect(linesOf(valid)).toEqual([
    expect.stringMatching(/cannot renew .* it is for .*alice, but the environment/),
  ]);
  expect(eks.identities()).toEqual([alice.arn, 'static']);

  project.write('own', eks.kubeconfig({ token: await tokenFor(eks, alice, { ageMs: 3_600_000 }) }));
  const state = await project.state();
  const expired = await project.tfauth('--retries 0 apply -refresh-only -auto-approve');
  expect(expired.exitCode).toBe(1);
  expect(expired.stderr).toMatch(/pin the identity/i);
  expect(await project.state()).toEqual(state);
  expect(eks.identities()).toEqual([alice.arn, 'static']);

  project.write('.tfauth.yaml', `clusters: [{ cloud: eks, host: "${eks.host}" }]`);
  const live = { protection: 'live', principal: eks.user.arn, accepted: true };
  expect(rowsOf(await project.tfauth('doctor --json'))).toMatchObject({
    fixed: live,
    computed: live,
    release: live,
    static: { protection: 'unneeded', principal: 'static' },
  });
  eks.forgetRequests();
  await succeed(project.tfauth('plan -destroy -out=saved'));
  await succeed(project.tfauth('--retries 0 apply saved'));
  expect(await configMaps(eks)).toEqual([]);
  expect(eks.identities()).toEqual([eks.user.arn, 'static']);
});

for (const toolset of ['current', ...repeats('older')] as const) {
  test(`helm follows a kubeconfig that the run rewrites, however late tfauth sees it (${toolset})`, async ({
    lab,
  }) => {
    const before = await lab.eks();
    const after = await lab.eks({ name: 'staging', aws: before.aws });
    await after.allow(before.user);
    const main =
      SLOW_STEP.replace('"gate"', '"gate; sh update-kubeconfig"') +
      blocksAfterSlowStep(toolset, [['helm', 'web', 'config_path = "own"']]);
    const files = {
      own: before.kubeconfig({ token: await before.token() }),
      next: after.kubeconfig({ token: await after.token(before.user) }),
      'update-kubeconfig': 'cp next own',
    };
    const project = await projectWith(lab, main, { toolset, files, env: before.env });

    const run = project.tfauth(`${ONE_PASS} ${APPLY}`);
    await run.until(project.gate().isReached);
    // tfauth gets no processor until helm has read the file and started the plugin.
    run.child.kill('SIGSTOP');
    project.gate().open();
    await run
      .until(() => project.read('own') === files.next)
      .finally(() => sleep(3000).then(() => run.child.kill('SIGCONT')));

    expect((await run).exitCode).toBe(0);
    expect([await configMaps(before), await configMaps(after)]).toEqual([[], ['web']]);
  });
}

test("a file that a resource could write is the configuration's only once the state holds its token", async ({
  lab,
}) => {
  const eks = await lab.eks();
  const [base, alice] = ['ci', 'alice'].map((name) => eks.aws.addUser(name));
  const role = eks.aws.addRole('deploy', { trusts: [base] });
  await eks.allow(role);
  const writer = WRITTEN.slice(0, WRITTEN.indexOf('provider "kubernetes"')).replace(
    'filename',
    'count = var.writes\nfilename',
  );
  const main = `variable "writes" {}\n${writer}${block('current', 'kubernetes', 'by-path', 'config_path = "written"')}`;
  const files = { written: eks.kubeconfig({ token: await tokenFor(eks, alice, { ageMs: 3_600_000 }) }) };
  const project = await projectWith(lab, main, {
    files,
    env: { ...eks.env, ...base.env, TF_VAR_role: role.arn },
  });

  expect((await project.tfauth(`--retries 0 ${APPLY} -var writes=0`)).exitCode).toBe(1);
  expect(await configMaps(eks)).toEqual([]);

  await succeed(project.terraform(`${APPLY} -var writes=1 -target=local_sensitive_file.kubeconfig`));
  await eks.expireTokens();
  await succeed(
    project.tfauth(`${ONE_PASS} plan -var writes=1 -target=kubernetes_config_map_v1.by-path -out=saved`),
  );
  await succeed(project.tfauth(`${ONE_PASS} apply saved`));
  expect(await configMaps(eks)).toEqual(['by-path']);
  expect(eks.identities()).toEqual([role.arn]);
});

test("a provisioner still gets the user's own file in KUBE_CONFIG_PATH", async ({ lab }) => {
  const eks = await lab.eks();
  const step = SLOW_STEP.replace('"gate"', '"cp $KUBE_CONFIG_PATH kept; echo >> $KUBE_CONFIG_PATH"');
  const own = eks.kubeconfig({ token: await eks.deadToken() });
  const main =
    step +
    blocksAfterSlowStep('current', [
      ['kubernetes', 'map', ''],
      ['helm', 'web', ''],
    ]);
  const project = await projectWith(lab, main, {
    files: { own },
    env: { ...eks.env, KUBE_CONFIG_PATH: 'own' },
  });

  await succeed(project.tfauth(`--retries 0 ${APPLY}`));

  expect(await configMaps(eks)).toEqual(['map', 'web']);
  expect([project.read('kept'), project.read('own')]).toEqual([own, `${own}\n`]);
});
