import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loopGuard } from '../../src/terraform/process/loop-guard.ts';
import { type Call, routeOf } from '../../src/terragrunt/route.ts';
import { folderWith } from './folder.ts';

type Case = Partial<Call> & { isCalled?: boolean };

function route(place: string, line: string, { isCalled = false, ...call }: Case = {}) {
  const root = folderWith({ 'unit/terragrunt.hcl': '', 'unit/.terragrunt-cache/a/b/terragrunt.hcl': '' });
  const usual = { env: {}, linkedAs: undefined, binary: undefined };
  return routeOf({ ...usual, args: line.split(' '), folder: join(root, place), ...call }, () => isCalled);
}

test.each<[string, string, Case?]>([
  ['.', 'run-all apply'],
  ['.', 'apply --all'],
  ['.', 'stack run plan'],
  ['.', '--working-dir unit plan'],
  ['.', 'plan --terragrunt-config other.hcl'],
  ['.', 'plan', { binary: '/opt/terragrunt_linux_amd64' }],
  ['.', 'plan', { linkedAs: 'terragrunt', binary: 'tofu' }],
  ['unit', 'apply'],
  ['unit', 'apply', { binary: 'tofu' }],
  ['unit', 'run-all plan', { env: { TFAUTH_STACK: '{}' }, isCalled: true }],
])('in %s, "%s" goes to Terragrunt (%j)', (place, line, call) => {
  expect(route(place, line, call)).toBe('terragrunt');
});

test.each<[string, string, Case?]>([
  ['.', 'apply --parallelism=2 --no-color'],
  ['.', 'state list'],
  ['.', 'test --filter=a.tftest.hcl'],
  ['unit', '-chdir=elsewhere apply'],
  ['unit', 'apply', { linkedAs: 'terraform' }],
  ['unit/.terragrunt-cache/a/b', 'apply'],
  ['unit', 'apply', { env: loopGuard(['apply'], {}).environment('/bin/terraform') }],
])('in %s, "%s" goes to Terraform (%j)', (place, line, call) => {
  expect(route(place, line, call)).toBe('terraform');
});

test.each<[string, Case]>([
  ['a shim', { env: { TFAUTH_SHIM: '/shims/tofu' } }],
  ['terraform_binary under tfauth', { env: { TFAUTH_STACK: '{}' } }],
  ['terraform_binary alone', { isCalled: true }],
  ['a link named terraform', { isCalled: true, linkedAs: 'terraform' }],
])('a call from Terragrunt through %s is a unit', (_, call) => {
  expect(route('unit', 'apply', call)).toBe('unit');
});
