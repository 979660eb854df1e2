import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { MAX_SOURCE_BYTES } from '../../../src/terraform/config/files.ts';
import { parseConfiguration, readSources, withLocalModules } from '../../../src/terraform/config/index.ts';
import {
  addressOf,
  isResource,
  mayBeDeferred,
  originsOf,
  providerOf,
} from '../../../src/terraform/config/trace.ts';
import { MAX_ELEMENTS } from '../../../src/terraform/hcl/parser.ts';
import { configure, locked } from '../configure.ts';

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'tfauth-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

const BLOCK = 'provider "p" {\n  a = f(\n    1, # é\n  )\n  b = <<EOT\nx\nEOT\n}\n';

test.for([
  ['CRLF', BLOCK.replaceAll('\n', '\r\n')],
  ['a byte order mark', `\uFEFF${BLOCK}`],
  ['tabs', BLOCK.replaceAll(' ', '\t')],
  ['no last line break', BLOCK.trimEnd()],
  ['comments in the header', BLOCK.replace('provider', '/* 🚀 */ provider /* b */')],
])('a file with %s reads the same', async ([, text]) => {
  const { root } = await parseConfiguration(readSources(folderWith({ 'a b.tf': text }), {}), 'terraform');
  const { body, line } = root.provider('p');
  expect(line).toBe(1);
  expect(body.attribute('a').text.replace(/\s/g, '')).toBe('f(1,)');
  expect(body.attribute('b').text.replaceAll('\r', '')).toBe('(<<EOT\nx\nEOT\n)');
});

test('a file in UTF-16, which Terraform rejects, is refused with the cause', () => {
  const folder = folderWith({ 'main.tf': Buffer.from(`\uFEFF${BLOCK}`, 'utf16le') });
  expect(() => readSources(folder, {})).toThrow('main.tf is saved as UTF-16');
});

test('files over the size limit are refused by name, and equal files count once', () => {
  const folder = folderWith({ 'a.tf': '', 'b.tf': '' });
  for (const name of ['a.tf', 'b.tf']) truncateSync(join(folder, name), MAX_SOURCE_BYTES / 2 + 1);
  expect(readSources(folder, {}).modules[0].files).toHaveLength(2);
  writeFileSync(join(folder, 'c.tf'), '');
  truncateSync(join(folder, 'c.tf'), MAX_SOURCE_BYTES / 2);
  expect(() => readSources(folder, {})).toThrow('with c.tf, the configuration is larger than 96 MiB');
});

test('only what is read counts against the limits on syntax', async () => {
  const huge = `[${'1,'.repeat(MAX_ELEMENTS)}]`;
  const { root } = await configure({
    'main.tf': `locals {\n  huge = ${huge}\n  small = 1\n}\nprovider "p" {}`,
    'data.tf': 'data "a" "b" {}\n'.repeat(MAX_ELEMENTS),
    'outputs.tf.json': `{"output": {"a": {"value": [${'1,'.repeat(3 * MAX_ELEMENTS)}1]}}}`,
  });
  expect([root.provider('p').line, root.local('small').text]).toEqual([5, '1']);
  expect(() => root.local('huge')).toThrow('an expression in main.tf is larger than 512 KiB');
  expect(() => root.block('output', 'a')).toThrow('with outputs.tf.json, there are more than a million');
  expect(() => root.block('data', 'a', 'b')).toThrow('with data.tf, there are more than a million');
});

test('a long string, such as a bundle of certificates, is read whole', async () => {
  const text = `${'A'.repeat(64)}\n`.repeat(20_000);
  const { root } = await configure(
    `locals {\n  a = <<E\n${text}\${var.a}${text}E\n  b = ${JSON.stringify(text)}\n}`,
  );
  expect(root.local('a')).toMatchObject({
    text: `(<<E\n${text}\${var.a}${text}E\n)`,
    parts: [{ text: 'var.a' }],
  });
  expect(root.local('b').value).toBe(text);
});

test('a module that calls itself is refused', async () => {
  const sources = readSources(folderWith({ 'main.tf': 'module "a" { source = "./" }' }), {});
  await expect(withLocalModules(sources, 'terraform')).rejects.toThrow('the module "a" calls itself');
});

test.for([
  ['.terraform.lock.hcl', `# note\n${locked('hashicorp/helm', '2.17.0').replaceAll('\n', '\r\n')}`],
  [
    '.terraform/plugins/selections.json',
    '{"registry.terraform.io/hashicorp/helm": {"hash": "h1:a/b", "version": "2.17.0"}}',
  ],
])("a provider's version is read from %s", async ([name, text]) => {
  const { providerVersions } = await parseConfiguration(
    readSources(folderWith({ [name]: text }), {}),
    'terraform',
  );
  expect([...providerVersions]).toEqual([['hashicorp/helm', '2.17.0']]);
});

test.for([
  ['terraform', ['1', '3', '4']],
  ['tofu', ['5', '3', '4']],
])('%s merges override files last, in order of their names', async ([flavour, values]) => {
  const files = {
    'b_override.tf.json': '{"provider": {"p": {"c": 4}}}',
    'a_override.tf': 'provider "p" {\nb = 3\nc = 3\n}',
    'main.tf': 'provider "p" {\na = 1\nb = 1\n}',
    'main.tofu': 'provider "p" { a = 5 }',
  };
  const { body } = (await configure(files, { flavour })).root.provider('p');
  expect(['a', 'b', 'c'].map((name) => body.attribute(name).text)).toEqual(values);
});

test('a value is traced through locals and modules, to the provider that reads it', async () => {
  const configuration = await configure({
    'main.tf': `
      provider "aws" { alias = "prod" }
      resource "aws_eks_cluster" "this" {}
      module "auth" {
        name      = aws_eks_cluster.this.name
        providers = { aws = aws.prod }
      }
      locals {
        token = coalesce(var.token, module.auth.token, local.token)
        input = var.token
      }`,
    'auth/main.tf': `
      data "aws_eks_cluster_auth" "this" { name = var.name }
      output "token" { value = data.aws_eks_cluster_auth.this.token }
      output "other" { value = var.name }`,
  });
  const { root } = configuration;
  const origins = originsOf([root.local('token')], root, configuration);
  const source = origins.find(isResource);

  expect(origins.map((origin) => (isResource(origin) ? addressOf(origin) : origin.name))).toEqual([
    'token',
    'module.auth.data.aws_eks_cluster_auth.this',
  ]);
  expect(providerOf(source.block, source.module, configuration)).toMatchObject({
    module: root,
    key: 'aws.prod',
  });
  expect(mayBeDeferred([root.local('token')], root, configuration)).toBe(true);
  expect(mayBeDeferred([root.local('input')], root, configuration)).toBe(false);
});
