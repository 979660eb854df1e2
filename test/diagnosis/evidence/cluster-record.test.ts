import { expect, test } from 'vitest';
import { recordAmong } from '../../../src/diagnosis/evidence/cluster-record.ts';

const gke = (name, endpoint) => ({
  type: 'google_container_cluster',
  attributes: { id: `projects/shop/locations/a/clusters/${name}`, name, endpoint, description: '192.0.2.7' },
});
const AKS = {
  type: 'azurerm_kubernetes_cluster',
  attributes: { id: 'x', kube_config: [{ host: 'https://a.test:443' }] },
};

test('a record is that of exactly this endpoint, and never one of several', () => {
  const objects = [gke('one', '192.0.2.12'), gke('two', '192.0.2.2'), AKS];
  const found = (host, among = objects) => recordAmong(among, host)?.id?.replace(/.*\//, '');
  expect(['https://192.0.2.12', '192.0.2.2:443', 'a.test'].map((host) => found(host))).toEqual([
    'one',
    'two',
    'x',
  ]);
  for (const host of ['192.0.2.1', '192.0.2.7', '192.0.2.2:8443', undefined])
    expect(found(host)).toBeUndefined();
  expect(found('192.0.2.2', [...objects, gke('three', '192.0.2.2')])).toBeUndefined();
  expect(found(undefined, [objects[0], objects[0]])).toBe('one');
});
