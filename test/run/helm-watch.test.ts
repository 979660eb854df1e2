import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { commandStakes, planStakes } from '../../src/run/helm-stakes.ts';
import { HelmWatch, type WatchOptions } from '../../src/run/helm-watch.ts';
import { PlannedDeletions } from '../../src/run/planned-deletions.ts';
import { invocationOf, progressOf } from './support.ts';

const WEB = 'helm_release.web';
const LIFE = 60_000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function watchOf(line: string, options: Partial<WatchOptions> = {}) {
  const interrupt = vi.fn();
  const stakes = commandStakes([WEB], invocationOf(line));
  const given = { label: 'helm', death: { at: Date.now() + LIFE }, interrupt, wasServed: () => false };
  const watch = new HelmWatch({ ...stakes, ...given, ...options });
  const see = (step: string) => watch.progress(progressOf(step));
  return { watch, interrupt, see, veto: watch.veto() };
}

test.for([
  ['plan', true],
  ['refresh', true],
  ['destroy -refresh=false', true],
  ['apply -target=helm_release.web', true],
  ['apply -refresh=false', false],
  ['plan -destroy -refresh=false', false],
  ['apply -target=helm_release.we', false],
] as const)('a dead token vetoes %s: %s', ([line, expected]) => {
  expect(watchOf(line, { death: { at: 0 } }).veto !== undefined).toBe(expected);
});

test('a token that dies once the releases are done with goes unremarked', () => {
  const { watch, interrupt, see } = watchOf('destroy');
  see(`started refresh ${WEB}`);
  see(`started delete ${WEB}`);
  vi.advanceTimersByTime(2 * LIFE);
  see(`completed delete ${WEB}`);
  expect(interrupt).not.toHaveBeenCalled();
  expect(watch.finish()).toBeUndefined();
});

test.for(['refresh', 'destroy -refresh=false'])('%s is interrupted just before the token dies', (line) => {
  const { watch, interrupt } = watchOf(line);
  vi.advanceTimersByTime(LIFE - 1);
  expect(interrupt).toHaveBeenCalledOnce();
  expect(watch.finish()).toMatchObject({
    message: expect.stringContaining('interrupted'),
    diagnostic: { address: WEB },
  });
});

test("a data source's token lives from when it is read", () => {
  const { interrupt, see } = watchOf('destroy', { death: { lifetime: LIFE, sources: ['data.a.b'] } });
  vi.advanceTimersByTime(2 * LIFE);
  see('completed read data.a.b[0]');
  vi.advanceTimersByTime(LIFE / 2);
  expect(interrupt).not.toHaveBeenCalled();
  vi.advanceTimersByTime(LIFE / 2);
  expect(interrupt).toHaveBeenCalledOnce();
});

test('an ephemeral token lives anew from when the apply opens it', () => {
  const death = { lifetime: LIFE, sources: ['ephemeral.a.b'], isEphemeral: true };
  const { watch, interrupt, see } = watchOf('destroy', { death });
  see('started read ephemeral.a.b');
  watch.read(Buffer.from(`  # ${WEB} will be destroyed\nPlan: 0 to add, 0 to change, 1 to destroy.\n`));
  vi.advanceTimersByTime(2 * LIFE);
  see('started read ephemeral.a.b');
  vi.advanceTimersByTime(LIFE / 2);
  expect(interrupt).not.toHaveBeenCalled();
  vi.advanceTimersByTime(LIFE / 2);
  expect(interrupt).toHaveBeenCalledOnce();
});

test('refreshes that -concise hid are over once the plan is printed', () => {
  const { watch, interrupt } = watchOf('apply -concise');
  watch.read(Buffer.from('\x1b[1mPlan:\x1b[0m 1 to add, 0 to change, 0 to destroy.\n'));
  vi.advanceTimersByTime(2 * LIFE);
  expect(interrupt).not.toHaveBeenCalled();
});

test('a deletion that is planned on a dead token is interrupted at once', () => {
  const { watch, interrupt } = watchOf('apply -refresh=false', { death: { at: 0 } });
  expect(interrupt).not.toHaveBeenCalled();
  watch.read(Buffer.from(`  # ${WEB} will be destroyed\n`));
  expect(interrupt).toHaveBeenCalledOnce();
});

test.for([false, true])('a late refresh is doubted, unless the plugin served (%s)', (wasServed) => {
  const { watch, see } = watchOf('apply -target=a.b', { death: { at: 0 }, wasServed: () => wasServed });
  see(`started refresh ${WEB}`);
  expect(watch.finish()?.message.includes('helm list')).toBe(wasServed ? undefined : true);
});

test('a saved plan risks only the releases that it deletes or replaces', () => {
  const changes = Object.entries({ a: ['update'], b: ['delete', 'create'] }).map(([address, actions]) => ({
    address,
    mode: 'managed',
    type: 'helm_release',
    change: { actions },
  }));
  expect(planStakes(['a', 'b'], { resource_changes: changes })).toMatchObject({ deletions: ['b'] });
  expect(planStakes(['a', 'b'], undefined).releases).toEqual(['a', 'b']);
});

test('reads planned deletions in each form, a byte at a time', () => {
  const json = (addr: string, action: string) =>
    JSON.stringify({ type: 'planned_change', change: { resource: { addr }, action } });
  const text = [
    '\x1b[1m  # helm_release.a["é"]\x1b[0m will be \x1b[1m\x1b[31mdestroyed\x1b[0m',
    '  # module.m.helm_release.b must be replaced',
    '  # helm_release.c is tainted, so must be replaced',
    '  # helm_release.d will be replaced, as requested',
    '  # helm_release.kept will be updated in-place',
    json('helm_release.e', 'delete'),
    json('helm_release.kept', 'create'),
    '',
  ].join('\n');
  const reader = new PlannedDeletions();
  expect([...Buffer.from(text)].flatMap((byte) => reader.read(Buffer.of(byte)))).toEqual([
    'helm_release.a["é"]',
    'module.m.helm_release.b',
    'helm_release.c',
    'helm_release.d',
    'helm_release.e',
  ]);
});
