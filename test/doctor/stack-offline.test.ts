import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { checkStackOffline } from '../../src/doctor/stack-offline.ts';
import { readUnitSources } from '../../src/terragrunt/unit-files.ts';
import { scratchFolder } from '../scratch.ts';

const PROVIDER = 'provider "kubernetes" {\n  token = var.token\n}\n';
const generate = (contents, more = '') =>
  `generate "p" {\n  path = "p.tf"\n  ${more}\n  contents = <<EOF\n${contents}\nEOF\n}\n`;
const source = (text) => `terraform {\n  source = "${text}"\n}\n`;
const filledIn = (name) => `\${${name}}`;

async function reportOf(files) {
  const root = scratchFolder();
  for (const [name, text] of Object.entries({ '.git/HEAD': '', ...files })) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const units = [...(await checkStackOffline(root, {}, { HOME: root }))];
  return Object.fromEntries(
    units.map(([unit, { rows, unknown }]) => [
      unit,
      [
        ...rows.map(({ file, protection }) => `${file} ${protection}`),
        ...unknown.map(({ reason }) => reason),
      ],
    ]),
  );
}

test("blocks are found in a unit's own files, its local source and what its parent generates", async () => {
  expect(
    await reportOf({
      'terragrunt.hcl': generate(
        `provider "kubernetes" {\n  token = "${filledIn('dependency.eks.outputs.token')}"\n}`,
      ),
      'child/terragrunt.hcl': 'include {\n  path = find_in_parent_folders()\n}\n',
      'off/terragrunt.hcl': `include {\n  path = find_in_parent_folders()\n}\n${generate('', 'disable = true')}`,
      'own/terragrunt.hcl': '',
      'own/main.tf': PROVIDER,
      'sourced/terragrunt.hcl': source(`${filledIn('get_repo_root()')}/modules//app`),
      'modules/app/providers.tf': PROVIDER,
    }),
  ).toEqual({ child: ['p.tf live'], off: [], own: ['main.tf live'], sourced: ['providers.tf live'] });
});

test('what only Terragrunt could tell is unknown, and does not hide the other units', async () => {
  expect(
    await reportOf({
      'remote/terragrunt.hcl': source('tfr:///a/b/c?version=1.0.0') + generate(PROVIDER),
      'computed/terragrunt.hcl': generate(filledIn('local.providers')),
      'lost/terragrunt.hcl': 'include "root" {\n  path = local.root\n}\n',
      'broken/terragrunt.hcl': 'terraform {',
    }),
  ).toEqual({
    remote: ['p.tf live', expect.stringContaining('its source')],
    computed: [expect.stringContaining('generate "p"')],
    lost: [expect.stringContaining('include "root"')],
    broken: [expect.stringContaining('does not parse')],
  });
});

test('variables that a plan gets and doctor does not are noticed', async () => {
  const unit = scratchFolder();
  const blocks = [
    ['files', '["plan", "apply"]', 'required_var_files = ["a.tfvars"]'],
    ['login', 'get_terraform_commands_that_need_locking()', 'env_vars = { AWS_PROFILE = "a" }'],
    ['usual', 'get_terraform_commands_that_need_vars()', 'arguments = ["-var=a=b"]'],
    ['lock', '["plan"]', 'arguments = ["-lock-timeout=1m"]'],
  ].map(([name, commands, more]) => `extra_arguments "${name}" {\n commands = ${commands}\n ${more}\n}\n`);
  writeFileSync(join(unit, 'terragrunt.hcl'), `terraform {\n${blocks.join('')}}\n`);
  expect((await readUnitSources(unit, {})).planOnly).toEqual(['files', 'login']);
});
