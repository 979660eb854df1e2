import { expect, test } from 'vitest';
import { CLOUDS } from '../../../src/clouds/registry.ts';
import { readKubeconfig } from '../../../src/kubernetes/kubeconfig.ts';
import { privateKubeconfig } from '../../../src/live/kubeconfig/private.ts';
import { readersOf, staysOnItsCluster, takesConfigPath } from '../../../src/live/kubeconfig/variables.ts';
import { findKubernetesBlocks } from '../../../src/live/providers/blocks.ts';
import { configurationOf } from '../../run/support.ts';

const target = {
  cloud: CLOUDS.eks,
  identity: { arguments: {}, env: {}, cwd: '/' },
  cluster: { name: 'prod' },
};
const clusters = [{ name: 'prod', host: 'https://prod.example', ca: 'CA', target }];
const parse = (...texts) => readKubeconfig(texts, (text) => text);
const KUBECONFIG = parse(
  `
current-context: mine
contexts:
  - { name: mine, context: { cluster: prod, user: cloud, namespace: apps } }
  - { name: other, context: { cluster: staging, user: cloud } }
  - { name: robot, context: { cluster: prod, user: robot } }
  - { name: plugin, context: { cluster: prod, user: plugin } }
  - { name: tunnel, context: { cluster: tunnel, user: cloud } }
clusters:
  - { name: prod, cluster: { server: 'https://prod.example/' } }
  - { name: staging, cluster: { server: 'https://staging.example' } }
  - { name: tunnel, cluster: { server: 'https://prod.example', proxy-url: 'socks5://localhost:1080' } }
users:
  - { name: cloud, user: { token: k8s-aws-v1.old } }
  - { name: robot, user: { token: static } }
  - { name: plugin, user: { exec: { command: aws } } }`,
  'current-context: other',
);

async function blocksOf(...bodies: string[]) {
  const providers = bodies.map((body, at) => `provider "kubernetes" {\nalias = "p${at}"\n${body}\n}`);
  const text = [...providers, 'resource "a" "b" {}'].join('\n').replaceAll('; ', '\n');
  const configuration = await configurationOf({ '': text });
  return { configuration, blocks: findKubernetesBlocks(configuration) };
}

test("the private kubeconfig keeps the user's names for its clusters, and no secret", () => {
  const text = privateKubeconfig(clusters, KUBECONFIG.contexts);
  const { contexts } = parse(text);
  expect(contexts.map(({ name }) => name)).toEqual(['mine', 'robot', 'plugin', 'tunnel', 'prod']);
  expect(contexts[0]).toMatchObject({
    isCurrent: true,
    namespace: 'apps',
    user: { exec: { command: 'tfauth' } },
  });
  expect(text).not.toMatch(/k8s-aws-v1|static|staging/);
  expect(parse(privateKubeconfig(clusters)).contexts).toMatchObject([{ name: 'prod', isCurrent: true }]);
});

test.for([
  ['', {}, true],
  ['', { KUBE_CTX: 'other' }, false],
  ['config_context = "other"', {}, false],
  ['config_context = var.context', {}, false],
  ['config_path = "own"; config_context = "other"', {}, false],
] as const)(
  "the user's KUBE_CONFIG_PATH may be replaced under '%s' and %j: %s",
  async ([line, env, expected]) => {
    const readers = readersOf((await blocksOf(line)).blocks, 'KUBE_CONFIG_PATH');
    expect(staysOnItsCluster(readers, KUBECONFIG, clusters, env)).toBe(expected);
  },
);

test.for([
  [[''], true],
  [['', 'config_path = "own"'], false],
  [['host = var.h; token = var.t; cluster_ca_certificate = var.c'], false],
  [['', 'host = var.h; token = var.t; cluster_ca_certificate = var.c'], true],
  [['', 'host = a.b.host; token = var.t; cluster_ca_certificate = var.c'], false],
  [['', 'host = var.h; cluster_ca_certificate = var.c'], false],
] as const)('KUBE_CONFIG_PATH is set for the blocks %j: %s', async ([bodies, expected]) => {
  const { configuration, blocks } = await blocksOf(...bodies);
  expect(takesConfigPath(readersOf(blocks, 'KUBE_CONFIG_PATH'), configuration, {})).toBe(expected);
});
