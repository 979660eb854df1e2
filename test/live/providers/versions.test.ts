import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { locked } from '../../terraform/configure.ts';
import { protect } from '../protection/setup.ts';

const FLAT = 'token = var.token\nload_config_file = false';
const BLOCK = 'kubernetes { token = var.token }';

test.for([
  ['hashicorp/helm', BLOCK, '2.4.0', '2.3.0 2.4.1'],
  ['gavinbunney/kubectl', FLAT, '0.3.51 1.0.2 1.15.0', '1.1.0 1.10.0 1.14.0 1.16.0'],
  ['alekc/kubectl', FLAT, '2.0.0', '2.0.1'],
  ['oboukili/argocd', BLOCK, '2.2.2 2.2.8 3.0.0', '2.2.1 3.0.1'],
  ['fluxcd/flux', 'kubernetes = { token = var.token }', '0.25.3 1.0.0-rc.5', '1.0.0 1.10.0'],
])('releases of %s that take no plugin are left alone', async ([source, body, without, neighbours]) => {
  const name = source.split('/')[1];
  const text = `terraform {\nrequired_providers {\n${name} = { source = "${source}" }\n}\n}\nprovider "${name}" {\n${body}\n}\n`;
  const on = async (version) => (await protect(text, { lockFile: locked(source, version) })).protections[0];

  for (const version of without.split(' ')) {
    const reason = `version ${version} of the ${name} provider takes no exec plugin`;
    expect(await on(version)).toMatchObject({ kind: 'retry', reason, block: { dialect: { type: name } } });
  }
  for (const version of neighbours.split(' ')) expect((await on(version)).kind).toBe('live');
});

test.for([
  ['../shared', '', undefined],
  ['/srv/shared', '', undefined],
  ['../shared', '">= 2"', '>= 2'],
  ['acme/app/kubernetes', '', '~> 3.0'],
  ['git::https://example.com/app', '{ version = "< 9" }', '< 9'],
])('in a module from %s that requires %j, the override repeats %s', async ([source, own, constraint]) => {
  const requiring = (it) => it && `terraform {\nrequired_providers { kubernetes = ${it} }\n}\n`;
  const { text } = await protect({
    'main.tf': `${requiring('{ version = "~> 3.0" }')}module "app" { source = "${source}" }`,
    'app/main.tf': `${requiring(own)}provider "kubernetes" { token = var.token }`,
  });
  expect(text).toContain('exec');
  expect(/^ {2}version += "(.*)"/m.exec(text)?.[1]).toBe(constraint);
});

test("the blocks in the first release's plans keep their names", async () => {
  const read = (name) =>
    readFileSync(new URL(`../../../fixtures/first-release/${name}`, import.meta.url), 'utf8');
  const { protections } = await protect(read('main.tf'));
  const written = [...read('override.txt').matchAll(/block = "(.*?)"/g)].map(([, id]) => id);
  expect(protections.map(({ pluginArgs }) => pluginArgs.id)).toEqual(written);
});
