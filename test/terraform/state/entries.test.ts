import { expect, test } from 'vitest';
import { copyEntries, withEntries } from '../../../src/terraform/state/entries.ts';
import { allObjects } from '../../../src/terraform/state/index.ts';

const NUMBERS = '[123456789012345678901234567890,0.12345678901234567890,1e400]';
const resource = (name, ...instances) => ({ mode: 'managed', type: 'a', name, provider: 'p', instances });
const state = (resources, fields = {}) =>
  JSON.stringify({ version: 4, serial: 7, lineage: 'one', outputs: 'NUMBERS', resources, ...fields }).replace(
    '"NUMBERS"',
    NUMBERS,
  );
const before = state([resource('b', { index_key: 'x', private: 'old' }, { index_key: 'y' })]);
const copy = (to = 'a.b["x"]') => copyEntries(before, [{ address: 'a.b["x"]', deposed: undefined, to }]);

test('an entry joins its resource, and all else keeps its text', () => {
  const next = withEntries(state([resource('b', { index_key: 'y' })]), copy());
  expect(next).toContain(NUMBERS);
  const expected = [resource('b', { index_key: 'y' }, { index_key: 'x', private: 'old' })];
  expect(JSON.parse(next)).toEqual(JSON.parse(state(expected, { serial: 8 })));
});

test.for(['a.c', 'a.c[0]', 'module.m["x.y[0]"].a.c["d.e"]'])('an entry can be put at %s', (to) => {
  expect(allObjects(withEntries(state([]), copy(to))).map(({ address }) => address)).toEqual([to]);
});

test('an entry whose address is taken is deposed, so that the next apply deletes it', () => {
  const next = withEntries(state([resource('b', { index_key: 'x', private: 'new' })]), copy());
  expect(JSON.parse(next).resources[0].instances).toEqual([
    { index_key: 'x', private: 'new' },
    { index_key: 'x', private: 'old', deposed: expect.stringMatching(/^[\da-f]{8}$/) },
  ]);
});

test('no entry goes into another state', () => {
  expect(withEntries(state([], { lineage: 'two' }), copy())).toBeUndefined();
  expect(withEntries('', copy())).toBeUndefined();
});
