import { expect, test } from 'vitest';
import { parseConfiguration } from '../../../src/terraform/config/index.ts';
import { isForgotten, movedAddress } from '../../../src/terraform/config/refactoring.ts';
import { configurationOf } from '../../run/support.ts';

const moved = (from, to) => `moved {\n from = ${from}\n to = ${to}\n}\n`;
const configuration = await configurationOf({
  '': [
    moved('a.second', 'module.site["eu"].a.old'),
    moved('a.first', 'a.second'),
    moved('a.single', 'a.single["x"]'),
    moved('a.list[ 0 ]', 'a.other'),
    moved('module.before', 'module.after'),
  ].join(''),
  site: moved('a.old', 'a.new'),
});

test.for([
  ['a.first[1]', 'module.site["eu"].a.new[1]'],
  ['a.firstly', 'a.firstly'],
  ['a.single', 'a.single["x"]'],
  ['a.single["y"]', 'a.single["y"]'],
  ['a.list[0]', 'a.other'],
  ['a.list[1]', 'a.list[1]'],
  ['module.before["a.b"].a.c', 'module.after["a.b"].a.c'],
  ['module.site[2].a.old', 'module.site[2].a.new'],
  ['module.elsewhere.a.old', 'module.elsewhere.a.old'],
  ['a.old', 'a.old'],
])('%s moves to %s', ([from, to]) => {
  expect(movedAddress(from, configuration)).toBe(to);
});

test.for([
  ['lifecycle { destroy = false }', 'terraform', true],
  ['lifecycle { destroy = true }', 'tofu', false],
  ['', 'terraform', false],
  ['', 'tofu', true],
] as const)('a removed block with "%s" on %s forgets: %s', async ([lifecycle, flavour, expected]) => {
  const removing = await configurationOf({ '': `removed {\n from = module.site\n ${lifecycle}\n}` });
  expect(await isForgotten('module.site[0].a.b["c"]', removing, async () => flavour)).toBe(expected);
  expect(await isForgotten('module.sites.a.b', removing, async () => flavour)).toBe(false);
});

test('both are read from JSON too', async () => {
  const text = JSON.stringify({
    moved: [{ from: 'a.b["x"]', to: 'a.c' }],
    removed: { from: 'a.d', lifecycle: { destroy: false } },
  });
  const modules = [{ key: '', folder: '/project', files: [{ name: 'main.tf.json', text }] }];
  const json = await parseConfiguration({ modules, lockFile: '' }, 'terraform');
  expect(movedAddress('a.b["x"]', json)).toBe('a.c');
  expect(await isForgotten('a.d', json, async () => 'terraform')).toBe(true);
});
