import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readKubeconfig } from '../../../src/kubernetes/kubeconfig.ts';
import { keepCopies } from '../../../src/live/kubeconfig/copies.ts';
import { markerOf } from '../../../src/live/kubeconfig/fixed-paths.ts';
import { demote } from '../../../src/live/protection/index.ts';
import { scratchFolder } from '../../scratch.ts';
import { protectIn } from './setup.ts';

const KUBECONFIG = `
current-context: cloud
contexts:
  - { name: cloud, context: { cluster: a, user: cloud } }
  - { name: robot, context: { cluster: a, user: robot } }
  - { name: plugin, context: { cluster: a, user: plugin } }
  - { name: both, context: { cluster: a, user: both } }
clusters:
  - { name: a, cluster: { server: 'https://a.example', certificate-authority: ca.pem, insecure-skip-tls-verify: no } }
users:
  - { name: cloud, user: { token: ya29.hunter2, as: admin } }
  - { name: robot, user: { token: static } }
  - { name: plugin, user: { exec: { command: ./login } } }
  - { name: both, user: { token: ya29.other, client-certificate: me.pem } }`;

const provider = (name, lines) => `provider "${name}" {\n${lines.replaceAll('; ', '\n')}\n}\n`;
const kubernetes = (lines) => provider('kubernetes', lines);
const helm = (lines) => provider('helm', `kubernetes = { ${lines} }`);
const kustomization = (lines) =>
  `terraform {\nrequired_providers {\nkustomization = { source = "kbst/kustomization" }\n}\n}\n${provider('kustomization', lines)}`;
const AUTH = 'data "aws_eks_cluster_auth" "a" { name = "prod" }\n';
const TOKEN = 'data.aws_eks_cluster_auth.a.token';
const writer = (filename, content = `yamlencode({ token = ${TOKEN} })`) =>
  `${AUTH}resource "a_cluster" "c" {}\nresource "local_file" "k" {\nfilename = ${filename}\ncontent = ${content}\n}\n`;
const runs = (command) => `resource "a_b" "c" {\nprovisioner "local-exec" { command = "${command}" }\n}\n`;
const OWN = 'config_path = "~/.kube/config"';
const AMBIENT = { KUBE_CONFIG_PATH: '.kube/config' };
const SAME_PRINCIPAL = /^live: .*same principal/;
const TRACED = /^live: .*kubeconfig$/;

const protect = (main, env = {}) =>
  protectIn(scratchFolder(), { 'main.tf': main, '.kube/config': KUBECONFIG }, { env });

test.for([
  ['its own file', kubernetes(OWN), {}, SAME_PRINCIPAL],
  ["a service account's token", kubernetes(`${OWN}; config_context = "robot"`), {}, /^unneeded/],
  ['a context in the environment', kubernetes(OWN), { KUBE_CTX: 'plugin' }, /^unneeded/],
  ['a token beside a certificate', kubernetes(`${OWN}; config_context = "both"`), {}, /^unneeded/],
  ['a missing file', kubernetes('config_path = "missing"'), {}, /^unneeded/],
  ['a plugin of its own', kubernetes(`${OWN}; exec { command = "aws" }`), {}, /^unneeded/],
  ['a misspelt argument', kubernetes(`${OWN}; hots = 1`), {}, /^unneeded/],
  ['a user in the environment', kubernetes(OWN), { KUBE_USER: 'a' }, /^none: .*KUBE_USER/],
  ['a secret that helm would repeat', helm(`${OWN}, client_key = "hunter2"`), {}, /^none: .*secret/],
  ['a variable', kubernetes('config_path = var.path'), {}, SAME_PRINCIPAL],
  [
    "another kind of cluster's file",
    `resource "kind_cluster" "a" {}\n${kubernetes('config_path = kind_cluster.a.path')}`,
    {},
    /^unneeded/,
  ],
  ['a written file', writer('"k"') + helm('config_path = local_file.k.filename'), {}, TRACED],
  ['one that is named by its path', writer('"${path.module}/k"') + helm('config_path = "./k"'), {}, TRACED],
  ['one that a variable names', writer('"k"') + kubernetes(''), { KUBE_CONFIG_PATH: 'k' }, TRACED],
  [
    'one that helm 3 does not wait for',
    writer('var.path') + helm('config_path = var.path'),
    {},
    /^none: .*filename/,
  ],
  [
    'one whose name is unknown at plan',
    writer('a_cluster.c.id') + helm('config_path = local_file.k.filename'),
    {},
    TRACED,
  ],
  [
    'the same with no token in sight',
    writer('a_cluster.c.id', 'a_cluster.c.raw') + helm('config_path = local_file.k.filename'),
    {},
    /^unneeded/,
  ],
  ['the environment', kubernetes(''), AMBIENT, SAME_PRINCIPAL],
  ['the environment, with no block', 'resource "kubernetes_secret" "a" {}', AMBIENT, SAME_PRINCIPAL],
  [
    'the environment, and a plugin that the token hides',
    kubernetes('exec { command = "aws" }'),
    AMBIENT,
    /^none: .*would beat/,
  ],
  ["kubectl's default", provider('kubectl', ''), {}, /^unneeded/],
  [
    "kubectl's default, in use",
    `${provider('kubectl', '')}resource "kubectl_manifest" "a" {}`,
    {},
    SAME_PRINCIPAL,
  ],
  [
    'a variable that a program uses, with no block',
    `resource "kubernetes_secret" "a" {}\n${runs('cp $KUBE_CONFIG_PATH a')}`,
    AMBIENT,
    /^none: .*uses KUBE_CONFIG_PATH/,
  ],
  [
    'helm 2, whose variable names a file that the run rewrites',
    provider('helm', 'kubernetes {}') + runs('aws eks update-kubeconfig'),
    AMBIENT,
    /^none: .*rewrite/,
  ],
  [
    'a file that its writer has not written',
    writer('pathexpand("~/.kube/config")') + kubernetes(OWN),
    {},
    SAME_PRINCIPAL,
  ],
  [
    'a path that may fall back',
    writer('"k"\ncount = var.n') + kubernetes('config_path = try(local_file.k[0].filename, "own")'),
    {},
    SAME_PRINCIPAL,
  ],
  ['no loading', provider('kubectl', `${OWN}; load_config_file = false`), {}, /^unneeded/],
  ['kubeconfig_raw', AUTH + kustomization(`kubeconfig_raw = yamlencode({ token = ${TOKEN} })`), {}, TRACED],
  [
    'kubeconfig_raw, written out',
    kustomization('kubeconfig_raw = <<END\n  token: ya29.hunter2\nEND'),
    {},
    TRACED,
  ],
  [
    'kubeconfig_raw with another secret',
    kustomization('kubeconfig_raw = "${var.a}\\n token: hunter2"'),
    {},
    /^retry: .*secret/,
  ],
  [
    'kubeconfig_raw from a file',
    kustomization('kubeconfig_raw = file("~/.kube/config")'),
    {},
    SAME_PRINCIPAL,
  ],
  ['kubeconfig_path', kustomization('kubeconfig_path = "~/.kube/config"'), {}, SAME_PRINCIPAL],
  [
    'kubeconfig_path, written',
    writer('"k"') + kustomization('kubeconfig_path = local_file.k.filename'),
    {},
    TRACED,
  ],
  [
    'KUBECONFIG_PATH',
    `${kustomization('')}resource "kustomization_resource" "a" {}`,
    { KUBECONFIG_PATH: '.kube/config' },
    SAME_PRINCIPAL,
  ],
])('%s', async ([, main, env, decision]) => {
  const { decisions, text } = await protect(main, env);
  expect(decisions).toEqual([expect.stringMatching(decision)]);
  expect(text).not.toContain('hunter2');
});

test.for([
  [`yamlencode({ token = ${TOKEN} })`, 'traced'],
  [`yamlencode({ token = var.on ? ${TOKEN} : var.token })`, undefined],
  ['yamlencode({ name = data.aws_eks_cluster_auth.a.name, user = var.kubeconfig })', undefined],
])(
  "a written file's token is taken for a data source's only if it can be no other's: %s",
  async ([content, role]) => {
    const { protections } = await protect(
      writer('"k"', content) + kubernetes('config_path = local_file.k.filename'),
    );
    expect(protections[0].pluginArgs.identities[0]?.role).toBe(role);
  },
);

test('a block that can get no override is named only if it is known to have a token, and never stops --strict', async () => {
  const { protections } = await protect(kubernetes(OWN) + kubernetes('alias = "b"; config_path = var.path'));
  expect(demote(protections, () => 'why')).toMatchObject([
    { kind: 'none', isTolerated: true },
    { kind: 'unneeded' },
  ]);
});

test('a copy differs only in its cloud tokens, and follows its original', async ({ onTestFinished }) => {
  const folder = scratchFolder();
  const { protections, text } = await protectIn(
    folder,
    { 'main.tf': kubernetes(''), 'own/config': KUBECONFIG },
    { env: { KUBE_CONFIG_PATH: 'own/config' } },
  );
  const { env, stop } = keepCopies(protections[0].copies);
  onTestFinished(stop);
  const copy = env.KUBE_CONFIG_PATH;
  const read = () => readKubeconfig([copy]);
  expect(text).toBe('');
  expect(read().contexts.map(({ user }) => user)).toEqual([
    { as: 'admin', exec: expect.objectContaining({ command: 'tfauth', provideClusterInfo: true }) },
    { token: 'static' },
    { exec: { command: join(folder, 'own/login') } },
    { token: 'ya29.other', 'client-certificate': join(folder, 'own/me.pem') },
  ]);
  expect(read().context().cluster).toMatchObject({
    'certificate-authority': join(folder, 'own/ca.pem'),
    'insecure-skip-tls-verify': false,
  });
  expect(atob(read().context().user.exec.args[1])).not.toContain('hunter2');

  const original = join(folder, 'own/config');
  const marker = markerOf(copy, readFileSync(original));
  expect(existsSync(marker)).toBe(true);
  writeFileSync(original, KUBECONFIG.replace('a.example', 'b.example').replace('ya29.hunter2', 'fixed'));
  await vi.waitFor(
    () => expect(read().context()).toMatchObject({ server: 'https://b.example', user: { token: 'fixed' } }),
    30_000,
  );
  expect(existsSync(marker)).toBe(false);
  rmSync(original);
  await vi.waitFor(() => expect(existsSync(copy)).toBe(false), 30_000);
});

test.for([
  ['helm 2', provider('helm', 'kubernetes {}')],
  ['kubernetes beside helm 3', helm('') + kubernetes('')],
])('%s, which may mix two users of one name, gets a whole copy in a list', async ([, main]) => {
  const files = { 'main.tf': main, own: KUBECONFIG };
  const { protections } = await protectIn(scratchFolder(), files, { env: { KUBE_CONFIG_PATHS: 'own' } });
  const { env, stop } = keepCopies(protections[0].copies);
  stop();
  expect(readFileSync(env.KUBE_CONFIG_PATHS, 'utf8')).toContain('"clusters"');
});

test('in a list, a copy holds only the replaced users, and the clusters come from the original', async () => {
  const folder = scratchFolder();
  const files = { 'main.tf': helm(''), own: KUBECONFIG };
  const { protections } = await protectIn(folder, files, { env: { KUBE_CONFIG_PATH: 'own' } });
  const { env, stop } = keepCopies(protections[0].copies);
  stop();
  const [copy, original] = env.KUBE_CONFIG_PATHS.split(':');
  const { users, clusters } = readKubeconfig([copy]);
  expect([Object.keys(env), original]).toEqual([['KUBE_CONFIG_PATHS'], join(folder, 'own')]);
  expect([[...users.keys()], clusters.size]).toEqual([['cloud'], 0]);
});

test.for([
  ['config_path = "own"', {}, 'ya29.hunter2', /^none: .*tokenFile/],
  ['', { KUBE_CONFIG_PATH: 'own' }, 'ya29.hunter2', /^none: .*tokenFile/],
  ['config_path = "own"', {}, 'static', /^unneeded/],
])("a tokenFile is named if its token is a cloud's: %s %j %s", async ([lines, env, token, decision]) => {
  const own = KUBECONFIG.replace('token: ya29.hunter2', 'tokenFile: token');
  const { decisions } = await protectIn(
    scratchFolder(),
    { 'main.tf': kubernetes(lines), own, token },
    { env },
  );
  expect(decisions).toEqual([expect.stringMatching(decision)]);
});

test("a kubeconfig that has a cloud's token and does not parse is named", async () => {
  const files = { 'main.tf': kubernetes('config_path = "own"'), own: `\`\`\`yaml\n${KUBECONFIG}\`\`\`\n` };
  const { decisions } = await protectIn(scratchFolder(), files);
  expect(decisions).toEqual([expect.stringMatching(/^none: .*own does not parse/)]);
});
