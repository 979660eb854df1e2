import { expect } from 'vitest';
import { succeed } from '../../lab/index.ts';
import { isolate } from '../../lab/network.ts';
import { linesOfTfauth } from '../stories/common.ts';

export const APPLY = 'apply -auto-approve';
export const CLUSTER = 'module.eks.aws_eks_cluster.this';
export const NO_HOST =
  /dial tcp (127\.0\.0\.1|\[::1\]):80|no configuration has been provided|no client config/;
export const STORED =
  /^tfauth: the host from \S+ is not known until apply; planning with the one in the state/;

export const CONNECTION = `
  host                   = local.host
  cluster_ca_certificate = local.ca
  token                  = data.aws_eks_cluster_auth.this.token
`;
export const CONFIG_MAP = `resource "kubernetes_config_map_v1" "settings" {
  metadata { name = "settings" }
  data = { colour = var.colour }
}\n`;
export const RELEASE = `resource "helm_release" "web" {
  name  = "web"
  chart = "./chart"
}\n`;
export const KUBERNETES = `provider "kubernetes" {${CONNECTION}}\n${CONFIG_MAP}`;
export const HELM = `provider "helm" {\n  kubernetes = {${CONNECTION}}\n}\n${RELEASE}`;

/** A cluster that the aws provider has created, with `files` applied to it, in a network namespace of its own. */
export async function deployed(
  lab,
  files,
  { toolset = 'current', eks: given = undefined, urls = [], env = {} } = {},
) {
  const eks = given ?? (await lab.eks({ awaitsCreation: true }));
  const fixture = { '.': 'deferred-host', chart: 'charts/web' };
  const project = await lab.project({ fixture, files, toolset, env: { ...eks.env, ...env } });
  await isolate(lab, project, ...urls);
  await succeed(project.terraform(APPLY));
  return { eks, project };
}

/** The managed resources that a plan's text changes, each with what becomes of it. */
export function changesIn({ output }) {
  return [...output.matchAll(/^ {2}# ((?!data\.|\S+\.data\.)\S+) (?:will|must) be (\w+)/gm)]
    .map(([, address, action]) => `${address} ${action}`)
    .sort();
}

/** Expects a run that succeeded with a stored host, said so once, and showed nothing of the attempt without one. */
export function expectStoredHost(result, exitCode = 0) {
  expect([result.exitCode, linesOfTfauth(result)]).toEqual([exitCode, [expect.stringMatching(STORED)]]);
  expect(result.output).toMatch(/^tfauth: saved this run: .*planned with the host in the state/m);
  expect(result.output).not.toMatch(/Error|Warning|Interrupt|Stopping|encountered a problem/);
}

export async function colourIn(cluster, name = 'settings') {
  return (await cluster.admin.get(`/api/v1/namespaces/default/configmaps/${name}`))?.data?.colour;
}

/** What tfauth said, as one line. */
export const said = (result) =>
  linesOfTfauth(result).join(' ').replaceAll('tfauth:', '').replace(/\s+/g, ' ');
