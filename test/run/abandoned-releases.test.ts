import { expect, test } from 'vitest';
import { droppedReleases } from '../../src/run/abandoned-releases.ts';

const release = (changes = {}) => ({
  address: 'helm_release.web',
  type: 'helm_release',
  provider: 'provider["registry.terraform.io/hashicorp/helm"]',
  attributes: { name: 'web', namespace: 'apps' },
  ...changes,
});

test.for([
  ['kept', [release()], 0],
  ['moved', [release({ address: 'helm_release.site' })], 0],
  ['gone', [], 1],
  ['renamed', [release({ attributes: { name: 'site', namespace: 'apps' } })], 1],
  ['kept only in another cluster', [release({ provider: `${release().provider}.other` })], 1],
])('a release that is %s', ([, state, dropped]) => {
  expect(droppedReleases([release()], state)).toHaveLength(dropped);
});
