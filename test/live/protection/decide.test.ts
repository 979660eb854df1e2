import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { environmentFor } from '../../../src/live/protection/index.ts';
import { mayHaveKubernetesBlocks } from '../../../src/live/providers/blocks.ts';
import { configure, locked } from '../../terraform/configure.ts';
import { protect } from './setup.ts';

const TOKEN = 'host = var.host\ncluster_ca_certificate = var.ca\ntoken = var.token';
const AUTH = 'data "aws_eks_cluster_auth" "a" { name = var.name }\n';
const TRACED = 'token = data.aws_eks_cluster_auth.a.token';
const provider = (name, lines) => `provider "${name}" {\n${lines}\n}\n`;
const kubernetes = (lines) => provider('kubernetes', lines);
const helm2 = (lines) => provider('helm', `kubernetes {\n${lines}\n}`);
const requiring = (name, source) =>
  `terraform {\nrequired_providers {\n${name} = { source = "${source}" }\n}\n}\n`;
const kubeconfig = (user) => `
current-context: a
contexts: [{ name: a, context: { cluster: a, user: a } }]
clusters: [{ name: a, cluster: { server: https://a.example } }]
users: [{ name: a, user: { ${user} } }, { name: unused, user: { client-key: k } }]`;
const kubeconfigs = { token: kubeconfig('token: t'), exec: kubeconfig('exec: {}'), broken: '{' };

test.for([
  ['no token', kubernetes('host = var.host'), {}, /^unneeded: it sets no token/],
  ['a fixed token', kubernetes('token = "abc"'), {}, /^unneeded: .* fixed/],
  ['a cloud token written out', kubernetes('token = "ya29.a"'), {}, /^live/],
  ['one that must stay', kubernetes('token = "ya29.a"'), { KUBE_USER: 'a' }, /^none: KUBE_USER/],
  [
    'a cloud token in KUBE_TOKEN',
    kubernetes('host = var.host'),
    { KUBE_TOKEN: 'ya29.a' },
    /^retry: .*KUBE_TOKEN/,
  ],
  ['a user in the environment', kubernetes(TOKEN), { KUBE_USER: 'a' }, /^retry: KUBE_USER/],
  ['a certificate file', kubernetes(`${TOKEN}\nclient_certificate = file("a")`), {}, /^retry: .*certificate/],
  ['an unreadable kubeconfig', kubernetes(`${TOKEN}\nconfig_path = "broken"`), {}, /^retry: .*outrank/],
  ['a kubeconfig with a token', kubernetes(`${TOKEN}\nconfig_paths = ["token"]`), {}, /^live/],
  [
    'one that a variable would replace',
    kubernetes(`${TOKEN}\nconfig_path = "exec"`),
    { KUBE_CONFIG_PATH: 'token' },
    /^retry: its environment/,
  ],
  [
    'one whose context is in a variable',
    kubernetes(`${TOKEN}\nconfig_path = "token"`),
    { KUBE_CTX: 'a' },
    /^retry: its environment/,
  ],
  ['a misspelt nested argument', helm2(`${TOKEN}\nhots = 1`), {}, /^retry: .*hots$/],
  ['a misspelt exec argument', kubernetes(`${TOKEN}\nexec { comand = 1 }`), {}, /^retry: .*comand$/],
  ['two nested blocks', provider('helm', `kubernetes {}\nkubernetes {\n${TOKEN}\n}`), {}, /^retry: .*twice/],
  ['a fork', requiring('helm', 'acme/helm') + helm2(TOKEN), {}, /^retry: .*acme\/helm/],
  [
    'flux on a new cluster',
    `${requiring('flux', 'fluxcd/flux')}resource "a_b" "c" {}\n${provider('flux', 'kubernetes = { token = a_b.c.token }')}`,
    {},
    /^retry: .*not known yet/,
  ],
])('%s', async ([, text, env, decision]) => {
  expect((await protect(text, { env, kubeconfigs })).decisions).toEqual([expect.stringMatching(decision)]);
});

test('a provider is known by its source, not by its name', async () => {
  const renamed = requiring('k8s', 'hashicorp/kubernetes') + provider('k8s', TOKEN);
  expect(mayHaveKubernetesBlocks({ modules: [{ files: [{ text: renamed }] }] })).toBe(true);
  expect((await protect(renamed)).text).toContain('provider "k8s" {');
  expect((await protect(requiring('helm', 'acme/ships') + provider('helm', TOKEN))).protections).toEqual([]);
});

test("helm in JSON takes its version's syntax, and is left alone when that is not known", async () => {
  const files = { 'a.tf.json': '{"provider": {"helm": {"kubernetes": {"token": "${var.token}"}}}}' };
  const on = (version) => protect(files, { lockFile: locked('hashicorp/helm', version) });
  expect((await on('2.17.0')).text).toContain('kubernetes {');
  expect((await on('3.1.2')).text).toContain('kubernetes = merge(');
  expect((await protect(files)).decisions).toEqual([expect.stringMatching(/^retry: .*which syntax/)]);
});

test('a kubeconfig that the run may yet write is looked at when the provider starts', async () => {
  expect((await protect(kubernetes(`${TOKEN}\nconfig_path = "later"`))).text).toContain(
    'file(pathexpand("later"))',
  );
});

test.for([
  ['a token that cannot be null', AUTH + helm2(TRACED), true],
  ['a token that can', helm2(TOKEN), false],
  ['a provider with no block', `${AUTH + helm2(TRACED)}resource "kubernetes_secret" "a" {}`, false],
  ['a script', `${AUTH + helm2(TRACED)}resource "a_b" "c" {\nprovisioner "local-exec" {}\n}`, false],
])('helm 2 is spared KUBE_TOKEN only if nothing needs it: %s', async ([, text, isRemoved]) => {
  const { protections } = await protect(text, { env: { KUBE_TOKEN: 'static' } });
  expect(protections[0].kind).toBe(isRemoved ? 'live' : 'retry');
  expect('KUBE_TOKEN' in environmentFor(protections)).toBe(isRemoved);
});

test('an override that suits one call of a module is not forced on another', async () => {
  const app = kubernetes('host = var.login.host\nclient_certificate = var.login.client_certificate');
  const calling = async (second) => {
    const aks = 'data.azurerm_kubernetes_cluster.a.kube_config[0]';
    const root = `data "azurerm_kubernetes_cluster" "a" {}
      module "app1" { login = ${aks} }
      module "app2" { login = ${second ?? aks} }`;
    return (await protect({ 'main.tf': root, 'app1/main.tf': app, 'app2/main.tf': app })).text;
  };
  expect(await calling()).toContain('cloud = ');
  expect(await calling('var.elsewhere')).toBe('');
});

const CONNECTION = 'host = "https://cluster.example.com", cluster_ca_certificate = var.ca';
test.for([
  [`var.on ? { ${CONNECTION}, token = var.token } : null`, 'live'],
  [`tomap({ ${CONNECTION}, token = var.token })`, 'live'],
  [`merge({ ${CONNECTION} }, var.login)`, 'live'],
  [`merge([{ ${CONNECTION} }, var.login]...)`, 'live'],
  [`var.on ? { ${CONNECTION}, (var.key) = var.token } : null`, 'live'],
  [`var.on ? { ${CONNECTION}, exec = { command = "aws" } } : null`, 'unneeded'],
])("helm 3's computed connection %s is %s", async ([connection, kind]) => {
  expect((await protect(provider('helm', `kubernetes = ${connection}`))).protections).toMatchObject([
    { kind },
  ]);
});

describe('secrets', () => {
  test.for([
    kubernetes('token = var.token != "" ? var.token : "hunter2"'),
    kubernetes(`${TOKEN}\npassword = "hunter2"`),
    kubernetes(`${TOKEN}\nexec { args = ["--client-secret", "hunter2"] }`),
    kubernetes(`${TOKEN}\nproxy_url = "http://a:hunter2@\${var.proxy}"`),
    helm2(`${TOKEN}\nclient_key = "hunter2"`),
    provider('helm', 'kubernetes = { token = var.token, password = "hunter2" }'),
    `locals { k = { token = var.token, exec = { env = { API_TOKEN = "hunter2" } } } }\n${provider('helm', 'kubernetes = local.k')}`,
    provider('helm', 'kubernetes = var.on ? { token = "hunter2" } : var.login'),
    provider('helm', 'kubernetes = yamldecode("token: hunter2-hunter2-hunter2")'),
    provider('helm', 'kubernetes = { prod = yamldecode("token: hunter2-hunter2-hunter2") }[var.stage]'),
    provider('helm', 'kubernetes = merge(var.login, { token = "ya29.a", password = "hunter2" })'),
    provider('aws', 'secret_key = "hunter2"') + kubernetes(TOKEN),
    provider('aws', 'https_proxy = "a:hunter2@proxy:3128"') + kubernetes(TOKEN),
    provider('aws', 'http_proxy = "http://a:hunter2@${var.proxy}"') + kubernetes(TOKEN),
  ])('one that is written out is never copied: %j', async (text) => {
    const result = await protect(text);
    expect(result.protections).toHaveLength(1);
    expect(result.text + result.decisions).not.toContain('hunter2');
  });

  test.for([
    kubernetes('token = "ya29.hunter2"'),
    kubernetes('token = sensitive("ya29.hunter2")'),
    kubernetes('token = var.token != "" ? var.token : "ya29.hunter2"'),
    helm2('token = "ya29.hunter2"\nhost = var.host'),
    provider('helm', 'kubernetes = { token = "ya29.hunter2", host = var.host }'),
    provider('helm', 'kubernetes = var.on ? { token = "ya29.hunter2" } : var.login'),
  ])("a cloud's token that is written out is live, and known only to the broker: %j", async (text) => {
    const { protections, text: override } = await protect(text);
    expect(protections).toMatchObject([{ kind: 'live' }]);
    const [[placeholder, token]] = protections[0].pluginArgs.withheld;
    expect(token).toBe('ya29.hunter2');
    expect(override).toContain(placeholder);
    expect(override).not.toContain('hunter2');
  });

  test("a computed one, or a proxy that may hold one, stays out of the plugin's arguments", async () => {
    const aws =
      'secret_key = var.key\nhttps_proxy = "http://a:${var.password}@proxy"\nhttp_proxy = "http://open"';
    const [{ pluginArgs }] = (await protect(AUTH + provider('aws', aws) + kubernetes(TRACED))).protections;
    expect(pluginArgs.spec).toContain('http://open');
    expect(pluginArgs.spec).not.toMatch(/var\.(key|password)/);
    expect(pluginArgs.secrets).toMatch(/var\.key.*var\.password/);
  });
});

test('names from the configuration stay text', async () => {
  const alias = 'a"\n}\n$${file("x")}';
  const json = { provider: { kubernetes: { alias, token: '${var.token}' } } };
  const { root } = await configure((await protect({ 'a.tf.json': JSON.stringify(json) })).text);
  expect(root.providers).toMatchObject([{ name: 'kubernetes', alias: 'a"\n}\n${file("x")}' }]);

  const unknown = { provider: { kubernetes: { token: '${var.token}', exec: { 'a = 1\nb': 2 } } } };
  expect((await protect({ 'a.tf.json': JSON.stringify(unknown) })).text).toBe('');
});

test('an untraced token does not make its block wait for a resource or for the cluster', async () => {
  const sources = 'resource "aws_iam_role" "a" {}\ndata "kubernetes_secret" "a" {}\n';
  for (const role of ['aws_iam_role.a.arn', 'data.kubernetes_secret.a.data.role']) {
    const { text } = await protect(
      sources + provider('aws', `assume_role { role_arn = ${role} }`) + kubernetes(TOKEN),
    );
    expect(text).toContain('exec');
    expect(text).not.toContain(role);
  }
});

describe('providers that are checked against their documented schema only', async () => {
  const fixture = readFileSync(
    new URL('../../../fixtures/shapes/schema-only/main.tf', import.meta.url),
    'utf8',
  );
  const { text, decisions } = await protect(fixture);
  const { root } = await configure(text);
  const EXEC = ['api_version', 'command', 'args', 'env'];

  test('flux gets an exec attribute', () => {
    const { body } = root.provider('flux');
    const [original, changes] = body.attribute('kubernetes').parts;
    expect(body.names).toEqual(['kubernetes']);
    expect(original.entries.map(([key]) => key)).toEqual(['host', 'cluster_ca_certificate', 'token']);
    expect(Object.fromEntries(changes.entries)).toMatchObject({
      token: { value: '' },
      exec: { kind: 'object' },
    });
    expect(changes.entries[1][1].entries.map(([key]) => key)).toEqual(EXEC);
  });

  test('argocd gets an exec block', () => {
    const { body } = root.provider('argocd');
    const [{ body: nested }] = body.blocks('kubernetes');
    expect(body.names).toEqual(['kubernetes']);
    expect(nested.names).toEqual(['host', 'cluster_ca_certificate', 'token', 'exec']);
    expect(nested.attribute('token').value).toBe('');
    expect(nested.blocks('exec')).toMatchObject([{ body: { names: EXEC } }]);
  });

  test('github is left alone', () => {
    expect(root.providers.map(({ name }) => name)).toEqual(['flux', 'argocd']);
    expect(decisions).toHaveLength(3);
  });
});
