import { expect, test } from 'vitest';
import { HostGuard } from '../../../src/run/host/guard.ts';
import { mayReplaceQuietly, needsHostGuard } from '../../../src/run/host/needs-guard.ts';
import { progressOf } from '../support.ts';
import { attemptOn, MANAGED, main, READ, stored } from './support.ts';

const REFRESH = 'started refresh kubernetes_secret_v1.a';
const REPLACED = `${MANAGED} must be replaced`;

/** Shows a guard some progress and then a plan. */
async function watch(attempt, steps, headings = [], storedHosts = undefined) {
  const guard = new HostGuard(attempt.run, attempt.prepared, attempt.configuration, storedHosts);
  const held = await Promise.all(steps.flatMap((step) => guard.progress(progressOf(step)) ?? []));
  guard.read(Buffer.from(`${headings.map((each) => `  # ${each}\n`).join('')}Plan: 1 to add\n`));
  const { errors } = await guard.finish([], false);
  return { ...attempt, held, error: errors[0]?.message };
}

test.for([
  ['its host has been read', main(), [`started refresh ${MANAGED}`, `started read ${READ}`, REFRESH]],
  ['its host comes from the resource', main({ source: MANAGED }), [REFRESH]],
  ['it has no objects yet', main(), [`started refresh ${MANAGED}`]],
])('a run is neither paused nor questioned when %s', async ([, text, steps]) => {
  expect(await watch(await attemptOn(text), steps)).toMatchObject({ calls: [], said: [], held: [] });
});

test.for([
  ['the data source has no instance', main({ inSource: 'count = 0' }), { objects: [stored(MANAGED)] }],
  ['this version prints no reads', main(), { version: 1001 }],
])('a refresh before the read calls for no second plan when %s', async ([, text, options]) => {
  const result = await watch(await attemptOn(text, 'plan', options), [REFRESH]);
  expect(result).toMatchObject({ calls: ['suspend', 'state pull', 'resume'], said: [], held: [false] });
});

test.for([
  ['', ['suspend', 'state pull', 'plan', 'resume']],
  ['count = 0', []],
])('a second source that is unread is checked, unless it may not exist: %s', async ([count, calls]) => {
  const inBlock = 'cluster_ca_certificate = data.aws_eks_cluster.other.certificate_authority[0].data';
  const text = main({ inBlock, more: `data "aws_eks_cluster" "other" {\n${count}\n}` });
  expect((await watch(await attemptOn(text), [`started read ${READ}`, REFRESH])).calls).toEqual(calls);
});

test('a run goes on as it was when the plan of its cluster fails', async () => {
  const result = await watch(await attemptOn(main()), [REFRESH]);
  expect(result).toMatchObject({ calls: ['suspend', 'state pull', 'plan', 'resume'], held: [false] });
});

test.for([
  ['would send kubernetes_secret_v1.a there', main(), ['kubernetes_secret_v1.a will be created']],
  [
    'which the new cluster does not have',
    main({ source: MANAGED }),
    ['kubernetes_secret_v1.a will be updated in-place'],
  ],
])('a replacement is stopped: %s', async ([why, text, headings]) => {
  const { error, calls } = await watch(await attemptOn(text), [], [REPLACED, ...headings]);
  expect(error).toContain(why);
  expect(error).toContain(`terraform apply -target=${MANAGED}`);
  expect(calls.indexOf('interrupt')).toBe(calls.indexOf('resume') - 1);
});

test.for([
  ['nothing in the cluster changes', main(), []],
  ['an object is only deleted', main(), ['kubernetes_secret_v1.a will be destroyed']],
  [
    'the read waits for it',
    main(),
    [`${READ} will be read during apply`, 'kubernetes_secret_v1.a will be created'],
  ],
  [
    'the new cluster has the object too',
    main({ source: MANAGED }),
    ['kubernetes_labels.a will be updated in-place'],
  ],
])('a replacement goes ahead with one line when %s', async ([, text, headings]) => {
  const { error, calls, said } = await watch(await attemptOn(text), [], [REPLACED, ...headings]);
  expect([error, calls.includes('interrupt'), said]).toEqual([
    undefined,
    false,
    [expect.stringContaining(`replaces ${MANAGED}`)],
  ]);
});

test('a plan made with a stored host is stopped if it replaces the cluster after all', async () => {
  const attempt = await attemptOn(main());
  const [{ block }] = attempt.prepared.overrides.protections;
  const storedHosts = { hosts: [{ block, clusters: [MANAGED] }], withdraw() {} };
  const { error, calls } = await watch(attempt, [], [REPLACED], storedHosts);
  expect([error, calls]).toEqual([
    expect.stringContaining("the old cluster's host"),
    expect.arrayContaining(['interrupt']),
  ]);
});

test.for([
  ['apply', true],
  ['apply -destroy', false],
  ['destroy', false],
])('after the plan of "%s", the stored host is withdrawn: %s', async ([line, expected]) => {
  let isWithdrawn = false;
  await watch(await attemptOn(main(), line), [], [], { hosts: [], withdraw: () => (isWithdrawn = true) });
  expect(isWithdrawn).toBe(expected);
});

test('a configuration with no cluster has no guard, and a plain plan keeps its terminal', async () => {
  const managed = main({ source: MANAGED }).replace('data "aws_eks_cluster"', 'data "aws_eks_cluster_auth"');
  const preparedFor = async (text, line) => (await attemptOn(text, line)).prepared;
  expect(needsHostGuard(await preparedFor('provider "kubernetes" { host = var.host }', 'plan'))).toBe(false);
  expect(needsHostGuard(await preparedFor(managed, 'plan'))).toBe(true);
  expect(mayReplaceQuietly(await preparedFor(managed, 'plan'))).toBe(false);
  expect(mayReplaceQuietly(await preparedFor(managed, `plan -target=${MANAGED}`))).toBe(true);
});
