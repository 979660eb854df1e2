import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { chartName } from '../../src/doctor/fix/configured-releases.ts';
import { ownerInCluster, ownerInStates } from '../../src/doctor/fix/other-owner.ts';
import { decodeRecord, markedFailed, writtenAt } from '../../src/kubernetes/helm-record.ts';
import { withoutInstances } from '../../src/terraform/state/entries.ts';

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
  const ownerWith = (metadata) => {
    const object = {
      address: 'helm_release.a',
      mode: 'managed',
      type: 'helm_release',
      attributes: { ...names, metadata },
    };
    return ownerInStates(names, record(), new Map([['unit b', [object]]]));
  };
  const seconds = Math.floor(Date.parse(INSTALLED) / 1000);

  expect(ownerWith({ first_deployed: seconds + 60 })).toBeUndefined();
  for (const metadata of [{ first_deployed: seconds }, [{ first_deployed: seconds }], [{}], null])
    expect(ownerWith(metadata)).toBe('unit b has it, as helm_release.a');
  expect(ownerInStates(names, record(), new Map([['unit b', undefined]]))).toContain('cannot be read');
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
