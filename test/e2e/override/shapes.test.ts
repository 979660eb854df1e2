import { symlinkSync } from 'node:fs';
import { expect } from 'vitest';
import { ACCOUNT } from '../../lab/aws/index.ts';
import { repeats, SHORT_LIFETIME, succeed, test } from '../../lab/index.ts';
import { APPLY_WITH_TFAUTH, ONLY_RENEWED, SAVED } from '../closing-lines.ts';
import { APPLY, block, CHART, CLUSTER } from './blocks.ts';
import { addOwnLogin, agedToken, callers, each, KEPT, LIVE, withoutPlugin } from './callers.ts';

test('every way of reading an auth data source outlasts the token, as its own identity', async ({ lab }) => {
  const eks = await lab.eks();
  const hub = eks.aws.addRole('hub', { trusts: [eks.user] });
  await eks.allow(eks.aws.addRole('deployer', { trusts: [hub] }));
  const project = await lab.project({
    fixture: 'shapes/data-sources',
    env: { ...eks.env, TF_VAR_account: ACCOUNT },
    files: { kubeconfig: eks.kubeconfig() },
  });
  addOwnLogin(project, eks);
  const untouched = each('try-off exec-mode kubeconfig-mode', 'static');
  const renewed = {
    ...each('direct try-on one-on legacy ephemeral-token module-output token-mode', LIVE),
    'role-chain': 'deployer (live)',
  };

  const control = await project.outlast(project.terraform(APPLY), eks);
  expect(control.output.match(/Error: Unauthorized/g)).toHaveLength(Object.keys(renewed).length);
  expect(callers(eks)).toEqual(untouched);

  const run = project.tfauth(`--strict --retries 0 --token-lifetime ${SHORT_LIFETIME} ${APPLY}`);
  expect(await project.outlast(run, eks)).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(ONLY_RENEWED),
  });
  expect(callers(eks)).toEqual({ ...untouched, ...renewed });
});

test('a plan succeeds while depends_on defers the token, with a role that is null', async ({ lab }) => {
  const eks = await lab.eks();
  const project = await lab.project({ fixture: 'shapes/deferred', env: eks.env });

  expect((await project.terraform('plan')).exitCode).toBe(1);
  expect(callers(eks)).toEqual(each('direct optional', 'anonymous'));

  expect(await project.tfauth('plan')).toMatchObject({
    exitCode: 0,
    stderr: `${SAVED}gave a token to a provider that had none\n`,
  });
  expect(callers(eks)).toEqual(each('direct optional', LIVE));
});

test('a token is live wherever its value comes from, and however the files were saved', async ({ lab }) => {
  const eks = await lab.eks();
  const [token, foreign] = [await agedToken(eks), 'dop_v1_0123456789abcdef'];
  eks.authenticators.push((given) =>
    given === foreign ? { user: 'droplet', groups: ['system:masters'] } : undefined,
  );
  const saved = (name) => block('current', 'kubernetes', name, `${CLUSTER}\ntoken = var.tokens.eks`);
  const project = await lab.project({
    name: 'my stack (é)',
    init: false,
    fixture: { '.': 'shapes/values', '../remote': 'shapes/values/modules/inner', ...CHART },
    env: { ...eks.env, TF_VAR_tokens: JSON.stringify({ eks: token, digitalocean: foreign }) },
    files: {
      kubeconfig: eks.kubeconfig({ token }),
      'cluster.tfstate': JSON.stringify({ version: 4, outputs: { token: { value: token, type: 'string' } } }),
      'wïndows file.tf': `\uFEFF# Größe 集群 🚀${saved('windows').replaceAll(' = ', '\t=\t').replaceAll('\n', '\r\n')}`,
      '../shared.tf': saved('linked'),
    },
  });
  symlinkSync('../shared.tf', project.path('linked.tf'));
  const commit =
    'git init -q && git add . && git -c user.name=lab -c user.email=lab@example.com commit -qm module';
  await succeed(project.run(['sh', '-c', commit], { cwd: '../remote' }));
  const inputs = `name = "downloaded"\nhost = var.host\ncluster_ca = var.cluster_ca\ntoken = var.tokens.eks`;
  project.write(
    'git.tf',
    `module "git" {\nsource = "git::file://${project.path('../remote')}"\n${inputs}\n}\n`,
  );
  await succeed(project.terraform('init'));
  const expected = {
    ...each(
      'variable remote-state decoded overridden nested downloaded siblings odd-syntax windows linked',
      LIVE,
    ),
    'other-cloud': 'droplet',
  };

  const planned = await succeed(project.tfauth('--strict plan -out=tfplan'));
  const applied = await succeed(project.tfauth('--strict apply tfplan'));
  expect(callers(eks, token, foreign)).toEqual(expected);
  expect((planned.output + applied.output).match(/Warning|tfauth:.*/g)).toEqual([APPLY_WITH_TFAUTH]);

  await succeed(project.terraform('plan -detailed-exitcode'));
  expect(callers(eks, token, foreign)).toEqual(withoutPlugin(expected));
});

const CONNECTION = {
  host: '${var.host}',
  cluster_ca_certificate: '${var.cluster_ca}',
  token: '${var.token}',
};

/** The same JSON is a block to helm 2 and an attribute to helm 3. */
const HELM_IN_JSON = JSON.stringify({
  variable: { host: {}, cluster_ca: {}, token: {} },
  provider: { helm: { kubernetes: CONNECTION } },
  resource: { helm_release: { json: { name: 'json', chart: './chart' } } },
});

const FOR_EACH = `
provider "kubernetes" {
  alias    = "regions"
  for_each = { east = var.token }
  ${CLUSTER}
  token = each.value
}
resource "kubernetes_config_map_v1" "regions" {
  for_each = toset(["east"])
  provider = kubernetes.regions[each.key]
  metadata { name = each.key }
}`;

test.for(['current', 'tofu', ...repeats('older', '0.13')])(
  'JSON and .tofu files are live, and plans stay ordinary: %s',
  async (toolset, { lab }) => {
    const eks = await lab.eks();
    const token = await agedToken(eks);
    const project = await lab.project({
      toolset,
      fixture: CHART,
      env: { ...eks.env, TF_VAR_token: token },
      files: { 'main.tf.json': HELM_IN_JSON, 'regions.tofu': FOR_EACH },
    });
    const names = toolset === 'tofu' ? 'json east' : 'json';

    await succeed(project.tfauth('--strict plan -out=tfplan'));
    eks.forgetRequests();
    await succeed(project.terraform('apply tfplan'));
    expect(callers(eks, token)).toEqual(each(names, KEPT));

    await succeed(project.tfauth('--strict plan -detailed-exitcode'));
    expect(callers(eks, token)).toEqual(each(names, LIVE));
  },
);
