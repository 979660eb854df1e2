import { expect, test } from 'vitest';
import { staysRefused } from '../../../src/live/broker/probe.ts';
import { findKubernetesBlocks } from '../../../src/live/providers/blocks.ts';
import { canChange } from '../../../src/run/retry/token-check.ts';
import { configurationOf } from '../support.ts';

test.for([
  ['token = data.external.login.result.token', [], true],
  ['token = file("token")', [], true],
  ['token = var.token', [], false],
  ['token = var.token', ['TF_VAR_token'], true],
  ['', [], false],
  ['', ['KUBE_TOKEN'], true],
] as const)(
  'a second run with "%s" and %j gets another token: %s',
  async ([line, tokenVariables, expected]) => {
    const text = `data "external" "login" {}\nprovider "kubernetes" {\n${line}\n}`;
    const configuration = await configurationOf({ '': text });
    const blocks = findKubernetesBlocks(configuration);
    expect(blocks.map((block) => canChange(block, configuration, tokenVariables))).toEqual([expected]);
  },
);

test('the wait for a grant ends with access, with its time limit, or with a signal', async () => {
  const answers = [true, false];
  expect(await staysRefused(async () => answers.shift() === true, { timeout: 0 })).toBe(true);
  expect(await staysRefused(async () => answers.shift() === true, { timeout: 0 })).toBe(false);
  const reporter = { warn: () => {} };
  expect(await staysRefused(async () => true, { timeout: 20, reporter })).toBe(true);
  const stopped = AbortSignal.abort();
  expect(await staysRefused(async () => true, { timeout: Number.POSITIVE_INFINITY, stopped })).toBe(true);
});
