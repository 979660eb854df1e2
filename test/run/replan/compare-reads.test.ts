import { expect, test } from 'vitest';
import { changedUnlistedValues } from '../../../src/run/replan/compare-reads.ts';
import { configurationOf } from '../support.ts';

const MAIN = `
data "terraform_remote_state" "base" {}
data "external" "login" {}
data "external" "job" {}
resource "cluster" "own" {}
locals {
  base  = data.terraform_remote_state.base.outputs.host
  whole = data.external.login.result
}
provider "helm" {
  kubernetes = { host = local.base, token = data.terraform_remote_state.base.outputs.token }
}
provider "kubernetes" { host = local.whole.host }
provider "kubectl" { host = cluster.own.addresses[0].url }
resource "terraform_data" "job" {
  connection { host = data.external.job.result.host }
  provisioner "remote-exec" { inline = [data.external.job.result.command] }
}
data "external" "jobs" {}
module "job" {
  for_each = data.external.jobs.result
  command  = each.value
}
`;
const JOB = 'resource "terraform_data" "job" {\n provisioner "local-exec" { command = var.command }\n}';

function stateOf(values = {}) {
  const all = {
    host: 'a',
    token: 'a',
    other: 'a',
    login: 'a',
    eks: 'a',
    url: 'a',
    ssh: 'a',
    command: 'a',
    ...values,
  };
  const { host, token, other } = all;
  return Object.entries({
    'data.terraform_remote_state.base': { outputs: { value: { host, token, other }, type: ['object'] } },
    'data.external.login': {
      result: { host: all.login, bearer: `k8s-aws-v1.${all.eks}`, client_key: token },
    },
    'data.external.job': { result: { host: all.ssh, command: all.command } },
    'data.external.jobs': { result: { rotate_secret: all.each } },
    'cluster.own': { addresses: [{ url: all.url, other }] },
  }).map(([address, attributes]) => ({ address, attributes }));
}

async function changed(values, { planned = [], actions = ['create'] } = {}) {
  return changedUnlistedValues({
    configuration: await configurationOf({ '': MAIN, job: JOB }),
    approved: { resource_changes: planned },
    remaining: ['terraform_data.job', 'module.job["a"].terraform_data.job'].map((address) => ({
      address,
      change: { actions },
    })),
    before: stateOf(),
    now: stateOf(values),
  });
}

test.for([
  ['host', 'provider helm: another value for data.terraform_remote_state.base.outputs.host'],
  ['login', 'provider kubernetes: another value for data.external.login.result'],
  ['url', 'provider kubectl: another value for cluster.own.addresses.url'],
  ['ssh', 'a provisioner of terraform_data.job: another value for data.external.job.result.host'],
  ['command', 'a provisioner of terraform_data.job: another value for data.external.job.result.command'],
  ['each', 'a provisioner of module.job.terraform_data.job: another value for data.external.jobs.result'],
])('another %s is a difference', async ([name, line]) => {
  expect(await changed({ [name]: 'b' })).toEqual([line]);
});

test('new tokens and unused values are none', async () => {
  expect(await changed({ token: 'b', eks: 'b', other: 'b' })).toEqual([]);
});

test('a provisioner that will not run does not count', async () => {
  expect(await changed({ command: 'b' }, { actions: ['delete'] })).toEqual([]);
});

test('nor does a value that the approved plan left open', async () => {
  const planned = [
    { address: 'cluster.own', mode: 'managed', change: { actions: ['delete', 'create'] } },
    { address: 'data.external.job', mode: 'data', change: { actions: ['read'] } },
  ];
  expect(await changed({ url: 'b', command: 'b' }, { planned })).toEqual([]);
});
