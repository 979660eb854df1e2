import { expect, test } from 'vitest';
import {
  describeRemainder,
  isDestroyPlan,
  remainingChanges,
  unapprovedChanges,
} from '../../../src/run/replan/compare-changes.ts';
import { changedFiles } from '../../../src/run/replan/index.ts';
import type { Change, PlanJson, ResourceChange } from '../../../src/terraform/plan/json.ts';
import { progressLogOf, sourcesOf } from '../support.ts';

function change(actions: string, values: Partial<Change> = {}, more: Partial<ResourceChange> = {}) {
  const resource = { address: 'a.b', mode: 'managed', type: 'a', ...more };
  return { ...resource, change: { actions: actions.split(','), ...values } };
}
const planOf = (...changes: ResourceChange[]): PlanJson => ({ resource_changes: changes });
const objections = (approved: PlanJson, next: PlanJson, ...steps: string[]) =>
  unapprovedChanges(approved, remainingChanges(approved, progressLogOf(...steps)), next).join('\n');

const OLD = { before: { id: '1' } };
const create = (after: unknown, unknown?: unknown) => change('create', { after, after_unknown: unknown });
const update = (before: object, after: object) => change('update', { before, after });

test.for<[string, ResourceChange, ResourceChange, string?]>([
  ['the same change', create({ x: [1] }), create({ x: [1] })],
  ['a value that has become known', create({}, { x: true }), create({ x: 'now' })],
  [
    'an attribute that moved on by itself',
    update({ v: 1, x: 1 }, { v: 1, x: 2 }),
    update({ v: 7, x: 1 }, { v: 7, x: 2 }),
  ],
  [
    'the second half of a replacement',
    change('delete,create', OLD),
    change('create'),
    'completed delete a.b',
  ],
  [
    'the old object of a replacement',
    change('create,delete', OLD),
    change('delete', OLD, { deposed: 'k' }),
    'completed create a.b',
  ],
  ['a read', create({}), change('read', {}, { mode: 'data', address: 'data.a.b' })],
])('approves %s', ([, approved, next, step]) => {
  expect(objections(planOf(approved), planOf(next), step ?? '')).toBe('');
});

test.for<[string, ResourceChange, ResourceChange, string?]>([
  ['create, which the plan does not have', create({}), change('create', {}, { address: 'a.c' })],
  ['or has done', create({}), create({}), 'completed create a.b'],
  ['replace, where the plan has create', create({}), change('delete,create')],
  [
    'replace, where the plan has create',
    change('delete,create'),
    change('delete,create'),
    'completed delete a.b',
  ],
  ['other values for x.y', create({ x: { y: 1 } }), create({ x: { y: 2 } })],
  ['other values for x[0]', create({ x: [1] }), create({ x: ['1'] })],
  ['other values for x', create({ x: [1] }), create({ x: [1, 2] })],
  ['other values for added', create({}), create({ added: 1 })],
  ['other values for removed', create({ removed: 1 }), create({})],
  ['other values for x', create({ x: 1 }), create({}, { x: true })],
  ['other values for x', create({}), create({}, { x: true })],
  ['other values for v', update({ v: 1, x: 1 }, { v: 1, x: 2 }), update({ v: 1, x: 1 }, { v: 2, x: 2 })],
  ['delete of another object', change('delete', OLD), change('delete', { before: { id: '2' } })],
  [
    'replace of another object',
    change('delete,create', OLD),
    change('delete,create', { before: { id: '2' } }),
  ],
  ['delete, which the plan', change('create,delete', OLD), change('delete', OLD), 'completed create a.b'],
  ['delete, which the plan', change('delete', OLD, { deposed: 'k' }), change('delete', OLD)],
  [
    'an import that',
    change('no-op', { importing: { id: '1' } }),
    change('no-op', { importing: { id: '2' } }),
  ],
  ['a move that', change('update'), change('update', {}, { previous_address: 'a.old' })],
])('objects: %s', ([objection, approved, next, step]) => {
  expect(objections(planOf(approved), planOf(next), step ?? '')).toContain(objection);
});

test('objects to other outputs and to actions, and shows no value', () => {
  const output = (after: string) => ({ output_changes: { o: { actions: ['create'], after } } });
  expect(objections(output('a'), output('a'))).toBe('');
  expect(objections(output('a'), output('secret'))).toBe('output.o: another value than the plan has');
  expect(objections({}, { action_invocations: [{ address: 'action.a.b' }] })).toContain('action.a.b');
  expect(objections(planOf(create({ x: 'a' })), planOf(create({ x: 'secret' })))).not.toContain('secret');
});

test('tells a destroy plan from one that only removes what left the configuration', () => {
  expect(isDestroyPlan(planOf(change('delete')))).toBe(true);
  const orphan = change('delete', {}, { action_reason: 'delete_because_no_resource_config' });
  for (const plan of [planOf(), planOf(orphan), planOf(change('delete'), change('create'))])
    expect(isDestroyPlan(plan)).toBe(false);
});

test('lists what is left, without moves, and briefly', () => {
  const moved = change('no-op', {}, { previous_address: 'a.old' });
  expect(describeRemainder([moved, change('delete,create')])).toBe(
    '1 approved change is left:\n  replace a.b',
  );
  expect(describeRemainder(Array(25).fill(change('create')))).toMatch(/^25 .*and 5 more$/s);
});

test("compares a folder with a plan's configuration, but for modules that are no longer called", () => {
  const planned = sourcesOf({ '': 'root', child: 'a' });
  expect(changedFiles(planned, sourcesOf({ '': 'root', child: 'a', old: 'x' }), 'terraform')).toEqual([]);
  expect(changedFiles(planned, sourcesOf({ '': 'root', child: 'b' }), 'terraform')).toEqual([
    'main.tf of module child',
  ]);
});
