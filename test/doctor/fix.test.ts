import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { isMadeIn, whyHostMayVary } from '../../src/diagnosis/evidence/checks/whereabouts.ts';
import { hasNamesake, recordAmong } from '../../src/diagnosis/evidence/cluster-record.ts';
import { chartName } from '../../src/doctor/fix/configured-releases.ts';
import {
  ownerInCluster,
  ownerInStates,
  ownerInUnits,
  ownerInWorkspaces,
} from '../../src/doctor/fix/other-owner.ts';
import { whyStillRunning } from '../../src/doctor/fix/releases.ts';
import { decodeRecord, markedFailed, writtenAt } from '../../src/kubernetes/helm-record.ts';
import { findKubernetesBlocks } from '../../src/live/providers/blocks.ts';
import { withoutInstances } from '../../src/terraform/state/entries.ts';
import { configurationOf } from '../run/support.ts';

const INSTALLED = '2026-01-01T12:00:00.5Z';
const RELEASE = `{"version":2,"info":{"status":"pending-upgrade","first_deployed":"${INSTALLED}"},"chart":{"metadata":{"name":"web"}},"config":{"id":12345678901234567890}}`;

function record(metadata = {}, kind = 'ConfigMap', release = RELEASE) {
  const stored = gzipSync(release).toString('base64');
  return decodeRecord({
    kind,
    metadata: { resourceVersion: '7', creationTimestamp: INSTALLED, labels: { owner: 'helm' }, ...metadata },
    data: { release: kind === 'Secret' ? btoa(stored) : stored },
  });
}

test.for(['Secret', 'ConfigMap'])('a record in a %s is marked failed, and keeps all else', (kind) => {
  const before = record({}, kind);

  const after = decodeRecord(markedFailed(before, Date.parse('2026-02-01T00:00:00Z')));

  expect(after.release).toEqual({
    ...before.release,
    info: expect.objectContaining({ status: 'failed', first_deployed: INSTALLED }),
  });
  expect(after.release.config.id).toMatch(/12345678901234567890$/);
  expect(after.object.metadata).toMatchObject({
    resourceVersion: '7',
    labels: { owner: 'helm', status: 'failed' },
  });
  expect(writtenAt(after)).toBe(Date.parse('2026-02-01T00:00:00Z'));
});

test('a record that is not Helm’s is not decoded', () => {
  expect(record({}, 'Secret', 'not JSON')).toBeUndefined();
});

test.for([
  [{ managedFields: [{ manager: 'terraform-provider-helm_v3.1.2_x5' }, { manager: 'Helm' }] }, undefined],
  [{ labels: { 'app.kubernetes.io/managed-by': 'Helm' } }, undefined],
  [{ managedFields: [{ manager: 'helm-controller' }] }, 'helm-controller has written its record'],
  [
    { labels: { 'app.kubernetes.io/managed-by': 'pulumi' } },
    'its record has the label app.kubernetes.io/managed-by=pulumi',
  ],
  [{ ownerReferences: [{ kind: 'Addon', name: 'dns' }] }, 'Addon dns owns its record'],
])('the owner that a record shows: %j', ([metadata, owner]) => {
  expect(ownerInCluster(record(metadata))).toBe(owner);
});

test('a release of the same name in another state is another release only if it was installed at another time', () => {
  const names = { name: 'web', namespace: 'default' };
  const ownerWith = (metadata, isOurs = false) => {
    const object = {
      address: 'helm_release.a',
      mode: 'managed',
      type: 'helm_release',
      attributes: { ...names, metadata },
    };
    return ownerInStates(names, record(), new Map([['unit b', [object]]]), isOurs);
  };
  const seconds = Math.floor(Date.parse(INSTALLED) / 1000);

  expect(ownerWith({ first_deployed: seconds + 60 })).toBeUndefined();
  for (const metadata of [{ first_deployed: seconds }, [{ first_deployed: seconds }], [{}], null])
    expect(ownerWith(metadata)).toBe('unit b has it, as helm_release.a');
  expect(ownerInStates(names, record(), new Map([['unit b', undefined]]))).toContain('cannot be read');

  // A release that this state has is given up only for proof.
  expect(ownerWith({ first_deployed: seconds }, true)).toBe('unit b has it, as helm_release.a');
  expect(ownerWith(null, true)).toBeUndefined();
  expect(ownerInStates(names, record(), new Map([['unit b', undefined]]), true)).toBeUndefined();
});

test.for([
  [{ host: 'https://a', release: 'default/web' }, true, 'configures it too'],
  [{ host: 'https://tunnel', release: 'default/web', installedAt: INSTALLED }, false, 'configures it too'],
  [{ host: 'https://a' }, false, 'may configure it, and its releases cannot be listed'],
  [{ host: 'https://a' }, true, undefined],
  [{ host: 'https://a', release: 'default/other' }, false, undefined],
  [{ host: 'https://b', release: 'default/web' }, false, undefined],
  [{ host: undefined }, false, undefined],
])('another unit with the claim %j, when this state has the release: %s', ([claim, isOurs, owner]) => {
  const own = { host: 'https://a', release: 'default/web', installedAt: INSTALLED };
  const units = new Map([['b', { objects: [], claims: [claim] }]]);
  expect(ownerInUnits(own, units, isOurs)).toBe(owner && `unit b ${owner}`);
});

test.for([
  ['host = aws_eks_cluster.a["blue"].endpoint', false],
  ['host = var.host', false],
  ['host = aws_eks_cluster.a[var.active].endpoint', true],
  ['host = coalesce(var.host, aws_eks_cluster.a["blue"].endpoint)', true],
  ['host = local.kube.host', false],
  ['host = local.outer.inner.host', false],
  ['host = local.kube.chosen', true],
  ['host = local.kube[var.key]', true],
  ['host = local.computed.host', true],
  ['host = module.eks.cluster.host', false],
  ['host = module.eks.cluster.given', true],
  ['config_path = "~/.kube/config"', true],
])('whether a block with %s may have had another cluster: %s', async ([argument, expected]) => {
  const locals = `locals {
    kube     = { host = aws_eks_cluster.a["blue"].endpoint, chosen = aws_eks_cluster.a[var.active].endpoint }
    outer    = { inner = local.kube, token = var.token }
    computed = { host = aws_eks_cluster.a["blue"].endpoint, (var.key) = var.host }
  }`;
  const text = `${locals}\nresource "aws_eks_cluster" "a" {}\nprovider "kubernetes" {\n${argument}\n}`;
  const call = 'module "eks" {\nsource = "./eks"\nkube = local.kube\n}';
  const eks = `variable "kube" {}
    resource "aws_eks_cluster" "this" {}
    output "cluster" {
      value = { host = try(aws_eks_cluster.this[0].endpoint, null), given = var.kube.chosen }
    }`;
  const configuration = await configurationOf({ '': `${text}\n${call}`, eks });
  const [block] = findKubernetesBlocks(configuration);
  expect(whyHostMayVary(block, configuration) !== undefined).toBe(expected);
});

const cluster = (address, name, region = 'eu-west-1') => ({
  address,
  type: 'aws_eks_cluster',
  attributes: { name, arn: `arn:aws:eks:${region}:1:cluster/${name}`, endpoint: `https://${name}.${region}` },
});
const login = (name, region = 'eu-west-1') => ({
  address: 'data.aws_eks_cluster_auth.a',
  type: 'aws_eks_cluster_auth',
  attributes: { name, region },
});
const [OWN, OTHER] = ['aws_eks_cluster.a', 'data.aws_eks_cluster.b'];
const BOTH = [cluster(`${OWN}["blue"]`, 'blue'), cluster(`${OWN}["green"]`, 'green')];
const GREEN = ['https://green.eu-west-1'];

test.for([
  ['it and its token', true, { state: [cluster(OWN, 'blue'), login('blue')] }],
  ['it, which has left the state', true, { absent: [OWN] }],
  ['two records of it', true, { state: [cluster(OWN, 'blue'), cluster(OTHER, 'blue')] }],
  ['its token, with a host from a variable', true, { state: [login('blue')], own: [] }],
  ['instances that each have a block', true, { state: [...BOTH, login('green')], hosts: GREEN }],
  ['nothing', false, {}],
  ['instances that one block chooses between', false, { state: BOTH }],
  ['a second cluster', false, { state: [cluster(OWN, 'blue'), cluster(OTHER, 'green')], hosts: GREEN }],
  ['its namesake', false, { state: [cluster(OWN, 'blue'), cluster(OTHER, 'blue', 'us-east-2')] }],
  ['a cluster that has left the state', false, { state: [cluster(OWN, 'blue')], absent: [OTHER] }],
  ['nothing, with a host from a variable', false, { own: [] }],
  ['a token for another region', false, { state: [login('blue', 'us-east-2')], own: [] }],
  [
    'a token for a name that two clusters have',
    false,
    { state: [login('blue')], own: [], hasNamesake: true },
  ],
  ["another's token, with a host from a variable", false, { state: [login('green')], own: [] }],
])('whether an object that depends on %s was made in the cluster: %s', ([, expected, given]) => {
  const { state = [], absent = [], own = [OWN], hosts = [], hasNamesake } = given;
  const dependencies = [...new Set(state.map(({ address }) => address.replace(/\[.*/, ''))), ...absent];
  const cloudInfo = { cloud: 'eks', name: 'blue', region: 'eu-west-1', recordAddresses: own, hasNamesake };
  expect(isMadeIn({ dependencies }, cloudInfo, state, hosts)).toBe(expected);
});

test('a namesake is another cluster of the same name, and not a second record of this one', () => {
  const record = recordAmong([cluster(OWN, 'blue')], undefined);
  expect(hasNamesake(record, [cluster(OTHER, 'blue'), cluster(OTHER, 'green'), login('blue')])).toBe(false);
  expect(hasNamesake(record, [cluster(OTHER, 'blue', 'us-east-2')])).toBe(true);
});

test.for([
  ['is the unused default', false, { name: 'default' }],
  ['has a release of its own at that address', false, { objects: [{ address: 'helm_release.web' }] }],
  ['has another cluster', false, { objects: [cluster(OWN, 'green')] }],
  ['is empty', true, {}],
  ['is the default, and in use', true, { name: 'default', objects: [{ address: 'helm_release.db' }] }],
  ['has this cluster too', true, { objects: BOTH }],
  ['has a cluster that the tunnel may lead to', true, { objects: BOTH, host: 'https://localhost:8443' }],
])('whether a workspace that %s may have left a release behind: %s', ([, expected, given]) => {
  const { name = 'staging', objects = [], host = 'https://blue.eu-west-1' } = given;
  const release = { address: 'helm_release.web', host };
  const owner = ownerInWorkspaces(release, [cluster(OWN, 'blue')], new Map([[name, objects]]));
  expect(owner !== undefined).toBe(expected);
});

test("a chart's name is found however the chart is given", () => {
  const folder = mkdtempSync(join(tmpdir(), 'chart-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, 'charts/site'), { recursive: true });
  writeFileSync(join(folder, 'charts/site/Chart.yaml'), '\uFEFFname: web\r\n');
  const forms = [
    ['./charts/site', null],
    ['site', './charts'],
    ['web', 'https://charts.example'],
    ['bitnami/web', null],
    ['oci://registry.example:5000/charts/web:1.2.3', null],
    ['https://charts.example/web-1.2.3-rc.1.tgz?signature=a/b', null],
  ];

  expect(forms.map(([chart, repository]) => chartName(chart, repository, folder))).toEqual(
    forms.map(() => 'web'),
  );
});

test('forgetting an instance takes its deposed objects, and leaves the rest of the state as it is', () => {
  const resource = (instances) => ({ mode: 'managed', type: 'a', name: 'b', instances });
  const state = (serial, instances) => ({
    lineage: 'l',
    serial,
    outputs: { x: 1 },
    resources: [resource(instances)],
  });
  const before = JSON.stringify(
    state(4, [{ index_key: 0 }, { index_key: 0, deposed: 'd' }, { index_key: 1 }]),
  );

  expect(JSON.parse(withoutInstances(before, ['a.b[0]']))).toEqual(state(5, [{ index_key: 1 }]));
  expect(JSON.parse(withoutInstances(before, ['a.b[0]', 'a.b[1]'])).resources).toEqual([]);
});

test.for([
  [300, undefined, false],
  [300, { timeout: 600 }, true],
  [600, { timeout: 300 }, true],
  [0, undefined, true],
  [undefined, undefined, true],
])(
  'with a timeout of %s, and %j in the state, whether Helm may be at work after 400 s: %s',
  ([timeout, stored, expected]) => {
    expect(whyStillRunning({ timeout }, stored, { age: 400_000 }) !== undefined).toBe(expected);
  },
);
