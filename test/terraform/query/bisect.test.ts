import { expect, test, vi } from 'vitest';
import { bisect } from '../../../src/terraform/query/bisect.ts';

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
