import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { Chalk } from 'chalk';
import { zipSync } from 'fflate';
import { afterAll, expect, test } from 'vitest';
import { TfauthError } from '../../../src/base/errors.ts';
import { explainAsJson, explainAsText, loadLog } from '../../../src/diagnosis/log/explain.ts';
import { pathOf } from '../recordings.ts';

const folder = mkdtempSync(join(tmpdir(), 'tfauth-explain-'));
afterAll(() => rmSync(folder, { recursive: true }));

const piped = (data) => Readable.from([Buffer.from(data)]);
const plain = new Chalk({ level: 0 });

test('JSON has an item for each error, and text a block for each cause', async () => {
  const log = await loadLog(pathOf('terraform-1.15-colour.log'), piped(''));
  const { version, failures } = JSON.parse(explainAsJson(log));
  expect([version, failures.length]).toEqual([1, 4]);
  expect(failures[1]).toEqual({
    cause: 'kubernetes-forbidden',
    address: 'kubernetes_config_map_v1.settings',
    advice: expect.stringContaining('--user=viewer --namespace=default'),
    unit: null,
  });
  expect(explainAsText(log, plain).match(/\([a-z-]+\)$/gm)).toEqual([
    '(kubernetes-unauthorized)',
    '(kubernetes-forbidden)',
    '(other)',
  ]);
});

test("commands are OpenTofu's for its log", async () => {
  const log = await loadLog(
    '-',
    piped('OpenTofu will perform the following actions:\n\nError: Saved plan is stale'),
  );
  expect(explainAsText(log, plain)).toContain('tofu plan -out=tfplan');
});

test('an empty log is read, and has no failures', async () => {
  const log = await loadLog(undefined, piped(''));
  expect(JSON.parse(explainAsJson(log))).toEqual({ version: 1, failures: [] });
  expect(explainAsText(log, plain)).toMatch(/^No errors found/);
});

test.each([
  ['a missing file', join(folder, 'none.log'), piped(''), /none\.log": there is no such file/],
  ['a folder', folder, piped(''), /it is a folder/],
  ['a terminal', undefined, Object.assign(piped(''), { isTTY: true }), /Name a file, or pipe one in/],
  ['a compressed log', undefined, piped(gzipSync('Error: x')), /gunzip/],
  ['a saved plan', undefined, piped(zipSync({ tfplan: new Uint8Array(1) })), /saved plan, not a log/],
  ['a stream past the limit', undefined, [Buffer.from('x'), { length: 1024 ** 3 }], /larger than 1 GiB/],
])('%s is refused with the reason', async (_, file, stdin, message) => {
  const failure = await loadLog(file, stdin).catch((thrown) => thrown);
  expect(failure).toBeInstanceOf(TfauthError);
  expect(failure.message).toMatch(message);
});

test('a file past the limit is refused', async () => {
  const file = join(folder, 'sparse.log');
  writeFileSync(file, '');
  truncateSync(file, 1024 ** 3 + 1);
  await expect(loadLog(file, piped(''))).rejects.toThrow('larger than 1 GiB');
});

test('a data source that finds no cluster leads to doctor, and not yet to state rm', async () => {
  const text =
    "Error: reading EKS Cluster (prod): couldn't find resource\n\n  with data.aws_eks_cluster.this,\n";
  const log = await loadLog('-', piped(text));
  for (const said of [explainAsText(log, plain), explainAsJson(log)]) {
    expect(said).toMatch(/cluster-unconfigured.*tfauth doctor/s);
    expect(said).not.toContain('state rm');
  }
});

test("Google's bare refusal of a token gets the remedy for one that has ended, as a guess", async () => {
  const text = 'Error: googleapi: Error 401: Request had invalid authentication credentials., authError\n';
  const [{ advice }] = JSON.parse(explainAsJson(await loadLog('-', piped(text)))).failures;
  expect(advice).toMatch(/A guess: the login has ended.*cannot be renewed/s);
});
