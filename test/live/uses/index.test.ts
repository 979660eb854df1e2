import { describe, expect, test } from 'vitest';
import { mayHaveTokenUses, mayRunExecPlugins, mayRunPrograms } from '../../../src/live/uses/gate.ts';
import { findTokenUses, programUses } from '../../../src/live/uses/index.ts';
import { protectionOf } from '../../../src/live/uses/protection.ts';
import { fixedUsesLine } from '../../../src/live/uses/warning.ts';
import { configure, locked } from '../../terraform/configure.ts';

const AUTH = 'data "aws_eks_cluster_auth" "it" { name = "prod" }\n';
const TOKEN = 'data.aws_eks_cluster_auth.it.token';
const LOCALS = `locals {
  token   = ${TOKEN}
  cluster = { host = "https://prod", auth = { token = local.token } }
}\n`;
const ref = (text) => `\${${text}}`;
const provisioner = (body, type = 'local-exec', rest = '') =>
  `resource "terraform_data" "x" {\n${rest}\nprovisioner "${type}" {\n${body}\n}\n}\n`;
const running = (command) => provisioner(`command = "${command.replaceAll('TOKEN', ref('local.token'))}"`);

async function usesOf(files, env = {}) {
  const configuration = await configure(typeof files === 'string' ? AUTH + LOCALS + files : files);
  const uses = findTokenUses(configuration, env);
  // A run looks for uses only behind this check.
  if (uses.length > 0) expect(mayHaveTokenUses(configuration, env)).toBe(true);
  return uses.map((use) => {
    const { kind, user } = protectionOf(use);
    return `${use.address}: ${user} is ${kind}`;
  });
}

describe('a command', () => {
  test.each([
    ['kubectl --token TOKEN apply -f x.yaml', 'kubectl is live'],
    ['set -e\\nhelm list --kube-token=TOKEN && kubectl --token TOKEN get ns 2>&1', 'helm, kubectl is live'],
    ['curl -LO https://a\\nif ! timeout 9 kubectl --token TOKEN get ns; then exit 1; fi', 'kubectl is live'],
    ['export T=TOKEN PATH=$PATH:/a; kubectl --token \\"$${T}\\" get ns # it\'s curl', 'kubectl is live'],
    ['kubectl --kubeconfig <(echo TOKEN | base64 -d) get ns', 'kubectl is live'],
    ['echo TOKEN > ~/.kube/config && helm list', 'helm is live'],
    ['%{ if true }kubectl%{ endif } --token TOKEN get ns', 'kubectl is live'],
    ["kubectl --token TOKEN get ns; curl 'https://a?b&c' -H 'A: b; c' -H 'D: TOKEN'", 'curl is none'],
    ['until [ \\"$(curl -u a:TOKEN https://a)\\" = ok ]; do sleep 1; done', 'curl is none'],
    ['ssh bastion kubectl --token TOKEN get ns', 'ssh is none'],
    ['sudo kubectl --token TOKEN get ns', 'sudo is none'],
    ['export KUBECONFIG=TOKEN; kubectl version; /bin/kubectl get ns', 'kubectl is none'],
    ['export PATH=$PWD/bin:$PATH; kubectl --token TOKEN get ns', 'program is unknown'],
    ['kubectl create secret generic a --from-literal=t=TOKEN', 'program is unknown'],
    ['helm repo update; argocd cluster add --auth-token TOKEN', 'program is unknown'],
    ['curl -s https://example.com/x.yaml | kubectl --token TOKEN apply -f -', 'kubectl is live'],
    ["curl -H 'Authorization: Bearer TOKEN' https://prod && kubectl get ns", 'curl is none'],
    ['./bin/kubectl --token TOKEN get ns', 'kubectl is none'],
    ['helm registry login -p TOKEN', 'program is unknown'],
    ['./kubectl-setup.sh TOKEN', 'program is unknown'],
  ])('%s', async (command, expected) => {
    expect(await usesOf(running(command))).toEqual([`terraform_data.x: ${expected}`]);
  });

  test('is read through locals, continued lines and CRLF', async () => {
    const script = `locals {\n  script = <<-E\n    curl \\\n      -H "Authorization: Bearer $T"\n  E\n}\n`;
    const text = script + provisioner('command = local.script\nenvironment = { T = local.token }');
    expect(await usesOf(text.replaceAll('\n', '\r\n'))).toEqual(['terraform_data.x: curl is none']);
  });

  test.each([
    ['command = "curl -H $A https://a"\nenvironment = { A = local.token }', 'curl is none'],
    ['command = "curl https://a"\nenvironment = { A = local.token }', 'program is unknown'],
    [
      'command = "curl https://a | kubectl apply -f -"\nenvironment = { KUBECONFIG = local.token }',
      'kubectl is live',
    ],
    [
      'command = "kubectl get ns"\nenvironment = { KUBECONFIG = local.token, PATH = "/a" }',
      'program is unknown',
    ],
    [
      'command = join(" ", ["helm", "--kube-token", local.token])\ninterpreter = ["bash", "-c"]',
      'helm is live',
    ],
  ])('%j', async (body, expected) => {
    expect(await usesOf(provisioner(body))).toEqual([`terraform_data.x: ${expected}`]);
  });

  test('at destroy time gets its token through self', async () => {
    const body = `when = destroy\ncommand = "kubectl --token ${ref('self.output.auth.token')} delete ns x"`;
    expect(await usesOf(provisioner(body, 'local-exec', 'input = local.cluster'))).toEqual([
      'terraform_data.x: kubectl is live',
    ]);
  });

  test('gets its token through each.value', async () => {
    const body = `command = "kubectl --token ${ref('each.value.auth.token')}"`;
    expect(await usesOf(provisioner(body, 'local-exec', 'for_each = { a = local.cluster }'))).toEqual([
      'terraform_data.x: kubectl is live',
    ]);
  });

  test('that is given a written kubeconfig is a use, and so is the file', async () => {
    const file = `resource "local_sensitive_file" "it" {
      filename = "config"
      content  = yamlencode({ current-context = "a", users = [{ user = { token = local.token } }] })
    }\n`;
    expect(
      await usesOf(file + running(`kubectl --kubeconfig ${ref('local_sensitive_file.it.filename')}`)),
    ).toEqual(['local_sensitive_file.it: kubeconfig is live', 'terraform_data.x: kubectl is live']);
  });
});

test.each([
  [
    `data "http" "x" {\n request_headers = { Authorization = "Bearer ${ref(TOKEN)}" }\n}`,
    'data.http.x: HTTP request is none',
  ],
  [
    'data "external" "x" {\n program = ["kubectl", "--token", local.token]\n}',
    'data.external.x: kubectl is live',
  ],
  [
    provisioner(`inline = ["kubectl --token ${ref(TOKEN)}"]`, 'remote-exec'),
    'terraform_data.x: remote-exec is none',
  ],
  ['check "a" {\n data "http" "x" { url = local.token }\n}', 'data.http.x: HTTP request is none'],
  ['provider "helm" { registries = [{ password = local.token }] }', 'provider.helm: argument is none'],
  ['data "http" "x" { url = lookup(local.cluster, "auth") }', 'data.http.x: HTTP request is none'],
  [
    'data "http" "x" { url = [for c in [local.cluster] : c.auth.token] }',
    'data.http.x: HTTP request is none',
  ],
  ['data "http" "x" { url = [for c in [local.cluster] : c.host] }', 'data.http.x: HTTP request is unknown'],
  [
    'data "http" "x" {\n for_each = { for c in [local.cluster] : 1 => c }\n url = each.value.host\n}',
    'data.http.x: HTTP request is unknown',
  ],
  ['resource "kubernetes_secret" "x" {\n data = local.cluster\n}', 'kubernetes_secret.x: argument is none'],
  [
    'provider "restapi" {\n headers = { a = local.cluster["auth"].token }\n}',
    'provider.restapi: argument is none',
  ],
])('%s', async (text, expected) => {
  expect(await usesOf(text)).toEqual([expected]);
});

test.each([
  ['another part of the same object', running(`curl -H 'Authorization: x' ${ref('local.cluster.host')}`)],
  ['another attribute of the source', running(`echo ${ref('data.aws_eks_cluster_auth.it.name')}`)],
  ['another part, by index', 'data "http" "x" { url = local.cluster["host"] }'],
  ['another part, by lookup', 'data "http" "x" { url = lookup(local.cluster, "host") }'],
  ['a hash of the token', running(`echo ${ref('sha256(local.token)')}`)],
  ['a test of the token', provisioner('command = local.token == "" ? "a" : "b"')],
  [
    'a dependency',
    provisioner('command = "a"', 'local-exec', 'depends_on = [data.aws_eks_cluster_auth.it, x.y]'),
  ],
  ['a trigger', provisioner('command = "kubectl get ns"', 'local-exec', 'triggers_replace = local.token')],
  ['an output of the root', 'output "x" { value = local.token }'],
  ['a Kubernetes provider', 'provider "kubernetes" { token = local.token }'],
  ["a cloud provider's login", 'provider "google" { access_token = local.token }'],
  ['a cycle', 'locals {\n a = { x = local.b, t = local.token }\n b = { y = local.a }\n}'],
])('%s is no use', async (_, text) => {
  expect(await usesOf(text)).toEqual([]);
});

test('a token is followed out of one module and into another, and names its origin and place', async () => {
  const configuration = await configure({
    'main.tf': 'module "eks" { source = "./e" }\nmodule "app" {\n source = "./a"\n it = module.eks\n}',
    'eks/main.tf': `${AUTH}output "token" { value = ${TOKEN} }\noutput "host" { value = "h" }`,
    'app/app.tf': `data "http" "a" { url = var.it.host }\ndata "http" "b" { url = var.it.token }`,
  });
  expect(findTokenUses(configuration, {})).toMatchObject([
    {
      address: 'module.app.data.http.b',
      block: { file: 'app.tf', line: 2 },
      origins: [{ address: 'module.eks.data.aws_eks_cluster_auth.it', cloud: { name: 'eks' } }],
    },
  ]);
});

test('the provisioners of one resource come in their written order, each with its own line', async () => {
  // The token reaches the last of them first.
  const commands = [
    `curl ${ref('local.cluster.auth.token')}`,
    `wget ${ref('local.token')}`,
    `ssh ${ref(TOKEN)}`,
  ];
  const blocks = commands.map((command) => `provisioner "local-exec" {\ncommand = "${command}"\n}\n`);
  const native = await configure(`${AUTH}${LOCALS}resource "terraform_data" "x" {\n${blocks.join('')}}`);
  expect(fixedUsesLine(findTokenUses(native, {}))).toMatch(
    /\(curl, main.tf:7\).*\(wget, main.tf:10\).*\(ssh, main.tf:13\)/,
  );
  const x = { provisioner: commands.map((command) => ({ 'local-exec': { command } })) };
  const json = JSON.stringify({ resource: { terraform_data: { x } } });
  expect((await usesOf({ 'main.tf': AUTH + LOCALS, 'x.tf.json': json })).join()).toMatch(/curl.*wget.*ssh/);
});

test("a variable counts only when the environment gives it a cloud's token", async () => {
  const files = { 'main.tf': 'data "http" "x" { request_headers = { a = var.token } }' };
  expect(await usesOf(files, { TF_VAR_token: 'ya29.a' })).toEqual(['data.http.x: HTTP request is none']);
  expect(await usesOf(files, { TF_VAR_token: 'ghp_a' })).toEqual([]);
});

test('an external data source that fetches a token is an origin', async () => {
  const fetcher = `data "external" "t" {
    program = ["az", "account", "get-access-token", "--resource", "6dae42f8-4368-4678-94ff-3960e28e3630"]
  }\n`;
  const files = { 'main.tf': fetcher + running(`helm list --kube-token ${ref('data.external.t.result.a')}`) };
  expect(await usesOf(files)).toEqual(['terraform_data.x: helm is live']);
});

test('JSON gives the same', async () => {
  const provisioners = [{ 'local-exec': { command: `kubectl --token ${ref(TOKEN)}` } }];
  const json = JSON.stringify({ resource: { null_resource: { x: { provisioner: provisioners } } } });
  expect(await usesOf({ 'main.tf': AUTH, 'x.tf.json': json })).toEqual(['null_resource.x: kubectl is live']);
});

test('a configuration with no token or no program is told by its text', async () => {
  const project = await configure('data "google_client_config" "a" {}\nlocals { type = "external" }');
  expect([mayHaveTokenUses(project, {}), mayRunPrograms(project)]).toEqual([false, false]);
  for (const text of [running('a'), 'data "external" "a" {}', 'data external a {}'])
    expect(mayRunPrograms(await configure(text))).toBe(true);
  expect(mayRunPrograms(await configure({ 'a.tf.json': '{"data":{"external":{"a":{}}}}' }))).toBe(true);
});

test('every program is listed, with the tokens that reach it', async () => {
  const text = `${AUTH}${LOCALS}${running('./a TOKEN')}data "external" "y" { program = ["b"] }`;
  const uses = programUses(await configure(text), {});
  expect(uses.map(({ address, origins }) => [address, origins.length])).toEqual([
    ['terraform_data.x', 1],
    ['data.external.y', 0],
  ]);
});

test('one line names the first few uses that nothing can renew', async () => {
  const requests = [...'abcd'].map((name) => `data "http" "${name}" { url = local.token }\n`);
  const lineFor = async (text) => fixedUsesLine(findTokenUses(await configure(AUTH + LOCALS + text), {}));
  expect(await lineFor(running('kubectl --token TOKEN'))).toBeUndefined();
  expect(await lineFor(requests.join(''))).toMatch(
    /^nothing can renew the cloud token in data.http.a \(HTTP request, main.tf:6\), .*c \(.*\) and 1 more, which/,
  );
});

test('a Kubernetes provider with no block may run an exec plugin', async () => {
  const mayRun = async (text, lockFile = '') => mayRunExecPlugins({ ...(await configure(text)), lockFile });
  expect(await mayRun('resource "aws_vpc" "a" {}', locked('hashicorp/aws', '6.0.0'))).toBe(false);
  expect(await mayRun('resource "helm_release" "a" {}')).toBe(true);
  expect(await mayRun('', locked('hashicorp/kubernetes', '3.0.0'))).toBe(true);
});
