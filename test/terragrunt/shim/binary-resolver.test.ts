import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { isMultiUnit } from '../../../src/terragrunt/flags.ts';
import { findBinaryAttributes, mayBypass } from '../../../src/terragrunt/shim/binary-attribute.ts';
import { BinaryResolver } from '../../../src/terragrunt/shim/binary-resolver.ts';
import { folderWith } from '../folder.ts';

test.each([
  ['live/app/terragrunt.hcl', 'terraform_binary = "tofu"', false],
  ['live/app/terragrunt.hcl', 'terraform_binary = "/usr/bin/tfauth"', false],
  ['live/app/terragrunt.hcl', '# terraform_binary = "/opt/tofu"', false],
  ['live/app/terragrunt.hcl.json', '{"terraform_binary": "/opt/tofu"}', true],
  ['live/root.hcl', 'terraform_binary = local.binary', true],
  ['_common/app.hcl', `terraform_binary = "\${local.binary}"`, true],
])('whether %s with %s may bypass the shims on the PATH', (file, text, expected) => {
  const folder = folderWith({ '.git/HEAD': '', 'live/app/main.tf': '', [file]: text });
  expect(findBinaryAttributes(join(folder, 'live/app')).some(mayBypass)).toBe(expected);
});

test.each([
  ['run --feature a=b -- plan', {}, false],
  ['plan', { TG_ALL: 'false' }, false],
  ['plan', { TG_ALL: 'true' }, true],
  ['plan --filter=app', {}, true],
  ['run --graph -- plan', {}, true],
  ['stack run plan', {}, true],
])('whether "%s" with %o runs many units', (line, env, expected) => {
  expect(isMultiUnit(line.split(' '), env)).toBe(expected);
});

test("a unit is asked about once, and only to read does one get another's program", async () => {
  const folder = folderWith({ 'app/terragrunt.hcl': '', 'mute/terragrunt.hcl': '' });
  const [app, mute] = [join(folder, 'app'), join(folder, 'mute')];
  const ask = vi.fn(async (unit, env) => (unit === app && env.LOGIN === 'user' ? '/opt/tofu' : undefined));
  const resolver = new BinaryResolver(ask, { LOGIN: 'user' });

  expect(await resolver.programFor(app, { LOGIN: 'role' })).toBe('/opt/tofu');
  expect(await resolver.programFor(app, {})).toBe('/opt/tofu');
  expect(ask).toHaveBeenCalledTimes(2);
  expect(await resolver.programFor(mute, {})).toBeUndefined();
  expect(await resolver.outputReaderFor(mute, {})).toBe('/opt/tofu');
});
