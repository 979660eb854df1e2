import { expect, test } from 'vitest';
import { droppedReleases, isRemoved } from '../../src/run/abandoned-releases.ts';
import { configurationOf } from './support.ts';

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
  ['given to another provider block', [release({ provider: 'other' })], 0],
  ['kept only in another cluster', [release({ address: 'helm_release.b', provider: 'other' })], 1],
])('a release that is %s', ([, state, dropped]) => {
  expect(droppedReleases([release()], state)).toHaveLength(dropped);
});

test.for([
  ['helm_release.web[0]', true],
  ['helm_release.website', false],
  ['module.old["a"].helm_release.any', true],
  ['module.child.helm_release.inner', true],
  ['helm_release.inner', false],
])('whether a removed block covers %s', async ([address, expected]) => {
  const removed = (from: string) => `removed {\n from = ${from}\n}\n`;
  const configuration = await configurationOf({
    '': removed('helm_release.web') + removed('module.old'),
    child: removed('helm_release.inner'),
  });
  expect(isRemoved(address, configuration)).toBe(expected);
});
