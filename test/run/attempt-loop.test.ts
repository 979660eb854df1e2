import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { createReporter } from '../../src/base/reporter.ts';
import { DEFAULT_SETTINGS } from '../../src/base/settings/index.ts';
import { RescueLog } from '../../src/live/broker/rescues.ts';
import { runAttempt } from '../../src/run/attempt/index.ts';
import { notSpawned } from '../../src/run/attempt/spawn.ts';
import { AttemptLoop } from '../../src/run/attempt-loop.ts';
import { guardError } from '../../src/run/guard-error.ts';
import { prepareRun } from '../../src/run/prepare/index.ts';
import { replan } from '../../src/run/replan/index.ts';
import { invocationOf, lineOf, progressOf } from './support.ts';

vi.mock('node:timers/promises', async (original) => ({ ...(await original()), setTimeout: vi.fn() }));
vi.mock('../../src/run/prepare/index.ts', () => ({ prepareRun: vi.fn() }));
vi.mock('../../src/run/attempt/index.ts', () => ({ runAttempt: vi.fn() }));
vi.mock('../../src/run/replan/index.ts', () => ({
  replan: vi.fn(),
  whyConfigurationDiffers: async () => undefined,
}));

const error = (summary, address, file?) => ({ severity: 'error', summary, detail: '', address, file });
const UNAUTHORIZED = error('Unauthorized', 'kubernetes_secret_v1.a');
const SUCCESS = { exitCode: 0 };
const REFUSED = { errors: [UNAUTHORIZED] };
const REJECTED = { errors: [error('Unsupported argument', null, 'zzz_tfauth_override.tf')] };
const OUTPUTS = {
  show: { format_version: '1.2', resource_changes: [] },
  'state pull': { version: 4, lineage: 'a', serial: 1, resources: [] },
};

/** Runs the loop on attempts that end as `results` say. The last result repeats. */
async function loop(line, results, { settings = {}, stopsInPause = false, rest = { path: 'rest' } } = {}) {
  const stop = new AbortController();
  const [lines, overriding, pauses] = [[], [], []];
  let said = '';
  vi.mocked(replan).mockResolvedValue(rest);
  vi.mocked(sleep).mockImplementation(async (time) => {
    pauses.push(time);
    if (stopsInPause) stop.abort();
  });
  vi.mocked(prepareRun).mockImplementation(async (_, invocation, withoutOverride) => ({
    invocation,
    withoutOverride,
    loaded: { plan: invocation.operands[0] && { path: invocation.operands[0] } },
    overrides: { isOverriding: !withoutOverride },
    close: async () => {},
  }));
  vi.mocked(runAttempt).mockImplementation(async (_, { invocation, overrides }, progressLog) => {
    if (lines.length > 10) throw new Error('the loop does not end');
    const result = results[lines.length] ?? results.at(-1);
    lines.push(lineOf(invocation));
    overriding.push(overrides.isOverriding);
    if (result.printed) progressLog.record(progressOf(result.printed));
    if (result.stops) stop.abort();
    return { ...notSpawned(), startedAt: 0, hasRun: true, guardErrors: [], ...result };
  });
  const capture = async ({ command }) => ({ exitCode: 0, stdout: JSON.stringify(OUTPUTS[command]) });
  const run = {
    tool: { name: 'terraform', capture, relay: { forgetInterruption() {} } },
    folder: '/no-such-project',
    broker: { rescues: new RescueLog() },
    env: {},
    settings: { ...DEFAULT_SETTINGS, ...settings },
    reporter: createReporter('normal', { write: (text) => (said += text) }, {}),
    stopped: stop.signal,
  };
  const result = await new AttemptLoop(run).untilDone({ invocation: invocationOf(line) });
  return { ...result, lines, overriding, pauses, said: said.replace(/\s+/g, ' ') };
}

test('a 401 is retried until an attempt succeeds', async () => {
  const result = await loop('plan', [REFUSED, SUCCESS]);
  expect(result).toMatchObject({ exitCode: 0, attempts: 2, lines: ['plan', 'plan'], findings: [] });
  expect(result.said).toContain('retry 1 of 2');
});

test('a 401 is retried up to the limit, with pauses that double up to 8 seconds', async () => {
  const result = await loop('plan', [REFUSED], { settings: { retries: 5 } });
  expect(result).toMatchObject({ exitCode: 1, attempts: 6, pauses: [1000, 2000, 4000, 8000, 8000] });
  expect(result.findings.map(({ cause }) => cause)).toEqual(['kubernetes-unauthorized']);
  expect(result.said).toContain('giving up after 6 attempts');
});

test.for([
  ['with no retries allowed', 'plan', REFUSED, { settings: { retries: 0 } }],
  ['after a signal to tfauth', 'plan', { ...REFUSED, stops: true }],
  ['after a signal to Terraform', 'plan', { ...REFUSED, wasInterrupted: true }],
  ['after a signal in the pause', 'plan', REFUSED, { stopsInPause: true }],
  ['beside another error', 'plan', { errors: [UNAUTHORIZED, error('Invalid index', null)] }],
  ['beside a guard error', 'plan', { ...REFUSED, guardErrors: [guardError('killed', null)] }],
  ['in a test', 'test', REFUSED],
  ['when the inputs cannot be checked', 'apply -auto-approve', REFUSED],
])('a 401 is not retried %s', async ([, line, first, options]) => {
  expect(await loop(line, [first, SUCCESS], options)).toMatchObject({ exitCode: 1, lines: [line] });
});

test('a guard error fails a run that Terraform calls a success', async () => {
  const result = await loop('apply', [{ ...SUCCESS, guardErrors: [guardError('a release is lost', null)] }]);
  expect(result).toMatchObject({ exitCode: 1, attempts: 1 });
  expect(result.said).toContain('a release is lost');
});

test('a rejected override is dropped once', async () => {
  expect(await loop('plan', [REJECTED])).toMatchObject({ exitCode: 1, overriding: [true, false] });
});

test('a dropped override stays out of a retry, and uses none up', async () => {
  const result = await loop('plan', [REJECTED, REFUSED, SUCCESS], { settings: { retries: 1 } });
  expect(result).toMatchObject({ exitCode: 0, overriding: [true, false, false] });
});

test.for([
  ['under --strict', 'plan', REJECTED, { settings: { strict: true } }],
  ['after a change', 'apply', { ...REJECTED, printed: 'completed create a.b' }],
  ['when -concise may hide a change', 'apply -concise tfplan', REJECTED],
])('the override is not dropped %s', async ([, line, first, options]) => {
  expect(await loop(line, [first, SUCCESS], options)).toMatchObject({ exitCode: 1, overriding: [true] });
});

test('a saved plan is never applied twice', async () => {
  const result = await loop('apply tfplan', [REFUSED, SUCCESS]);
  expect(result).toMatchObject({ exitCode: 1, lines: ['apply tfplan'] });
  expect(result.said).toContain('With --replan');
});

test('--replan applies a new plan, unless it differs from the approved one', async () => {
  const apply = (rest) => loop('apply tfplan', [REFUSED, SUCCESS], { settings: { replan: true }, rest });
  expect(await apply({ path: 'rest' })).toMatchObject({ exitCode: 0, lines: ['apply tfplan', 'apply rest'] });
  expect(await apply({ refusal: 'it differs' })).toMatchObject({ exitCode: 1, lines: ['apply tfplan'] });
});

const HOSTLESS = {
  errors: [error('invalid configuration: no configuration has been provided', 'helm_release.a')],
  storedHosts: { note: 'planning with the stored host' },
};

test('an attempt that lacked a host is run again, even if it succeeded, and uses no retry up', async () => {
  for (const first of [HOSTLESS, { ...HOSTLESS, exitCode: 0, errors: [] }]) {
    const result = await loop('plan', [first, REFUSED, SUCCESS], { settings: { retries: 1 } });
    expect(result).toMatchObject({ exitCode: 0, attempts: 3 });
    expect(result.said).toContain('planning with the stored host');
  }
});

test.for([
  ['after a signal', 'plan', { ...HOSTLESS, exitCode: 0, stops: true }],
  ['when -concise may hide a change', 'apply -auto-approve -concise', HOSTLESS],
  ['when the inputs cannot be checked', 'apply -auto-approve', HOSTLESS],
])('an attempt that lacked a host is not run again %s', async ([, line, first]) => {
  expect(await loop(line, [first, SUCCESS])).toMatchObject({ exitCode: 1, lines: [line] });
});
