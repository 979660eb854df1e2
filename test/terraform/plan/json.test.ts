import { expect, test } from 'vitest';
import { effectiveChanges, parsePlan, variablesFile } from '../../../src/terraform/plan/json.ts';

test("a plan's variables come back exactly, long numbers included", () => {
  const values =
    '{"id":12345678901234567891,"text":"12345678901234567891 \\" $1","list":[-0.12345678901234567891]}';
  const plan = parsePlan(`{"variables":{"a":{"value":${values}},"none":{},"token":{"value":"old"}}}`);
  expect(plan && variablesFile(plan, ['token'])).toBe(`{"a":${values},"none":null}`);
});

test('numbers that differ in their last digit stay different', () => {
  const planWith = (number: string) => parsePlan(`{"variables":{"a":{"value":${number}}}}`);
  expect(planWith('12345678901234567891')).not.toEqual(planWith('12345678901234567892'));
});

test('text that is not a plan gives none', () => {
  for (const text of ['', 'Error', '{"resource_changes": [{}]}']) expect(parsePlan(text)).toBeUndefined();
});

test('imports and moves count as changes, and reads do not', () => {
  const idle = { mode: 'managed', type: 'a', change: { actions: ['no-op'] } };
  const changes = [
    { ...idle, address: 'idle' },
    { ...idle, address: 'read', mode: 'data', change: { actions: ['read'] } },
    { ...idle, address: 'moved', previous_address: 'old' },
    { ...idle, address: 'imported', change: { actions: ['no-op'], importing: {} } },
  ];
  expect(effectiveChanges({ resource_changes: changes }).map(({ address }) => address)).toEqual([
    'moved',
    'imported',
  ]);
});
