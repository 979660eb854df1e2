import { expect, test, vi } from 'vitest';
import { bisect, consoleLines, parseConsoleList } from '../../../src/terraform/query/console.ts';

test('values are read from among warnings, and unknown ones stay unknown', () => {
  const output = `Warning: [x]\n[\n  "${btoa('{"a":1}')}",\n  (known after apply),\n  "",\n  "${btoa('null')}",\n]\n`;
  expect(parseConsoleList(output, 4)).toEqual([{ value: { a: 1 } }, undefined, undefined, { value: null }]);
  expect(parseConsoleList('Error: no', 2)).toEqual([undefined, undefined]);
});

test('no line is longer than the console reads', () => {
  const long = (length) => `"${'x'.repeat(length)}"`;
  const lines = consoleLines([long(40_000), 'var.a', long(40_000), long(70_000), '<<A\nb\nA']);
  expect(lines.map((items) => items.length)).toEqual([2, 3]);
  expect(lines[1].slice(1)).toEqual(['""', '""']);
});

const consoleThat = (crashes) =>
  vi.fn(async (texts) =>
    texts.some(crashes) ? [] : texts.map((value) => (value === 'later' ? undefined : { value })),
  );

test('an expression that crashes the console does not cost the others their values', async () => {
  const evaluate = consoleThat((text) => text === 'bad');
  expect(await bisect(evaluate, ['a', 'bad', 'b'])).toEqual([{ value: 'a' }, undefined, { value: 'b' }]);
});

test.each([
  ['values that are not known yet', () => false, 1],
  ['a console that cannot start', () => true, 2],
])('nothing is halved for %s', async (_, crashes, runs) => {
  const evaluate = consoleThat(crashes);
  expect(await bisect(evaluate, ['later', 'later'])).toEqual([undefined, undefined]);
  expect(evaluate).toHaveBeenCalledTimes(runs);
});
