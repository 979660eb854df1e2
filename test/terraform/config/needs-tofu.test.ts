import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { needsTofu } from '../../../src/terraform/config/needs-tofu.ts';
import { scratchFolder } from '../../scratch.ts';

const lock = { '.terraform.lock.hcl': 'provider "registry.opentofu.org/hashicorp/null" {\n}\n' };
const locked = { ...lock, 'main.tf': 'resource "null_resource" "a" {}' };
const split = { 'main.tf': 'output "a" { value = var.a }', 'a.tofu': 'variable "a" {}' };

test.for([
  ['a lock file of its own', 'plan', locked, true],
  ['a lock file of its own', 'show tfplan', locked, true],
  ['a lock file of its own', 'state show a.b', locked, true],
  ['a lock file of its own', 'state list', locked, false],
  ['a lock file of its own', 'init', locked, false],
  [
    'a lock on a provider that is no longer used',
    'plan',
    { ...lock, 'main.tf': 'output "a" { value = 1 }' },
    false,
  ],
  [
    'enabled in a lifecycle',
    'init',
    { 'main.tf': 'resource "a" "b" {\nlifecycle {\nenabled = true\n}\n}' },
    true,
  ],
  [
    'enabled beside a lifecycle',
    'plan',
    { 'main.tf': 'resource "a" "b" {\nlifecycle {}\nenabled = true\n}' },
    false,
  ],
  ['a variable that only a .tofu file declares', 'plan', split, true],
  ['a variable that both kinds of file declare', 'plan', { ...split, 'a.tf': 'variable "a" {}' }, false],
  ['a variable that nothing declares', 'plan', { ...split, 'a.tofu': '' }, false],
])('with %s, only OpenTofu can run %s', async ([, line, files, expected]) => {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  expect(await needsTofu(folder, line.split(' '))).toBe(expected);
});
