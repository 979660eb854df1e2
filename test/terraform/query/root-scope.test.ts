import { expect, test } from 'vitest';
import { parseConfiguration } from '../../../src/terraform/config/index.ts';
import { parseExpression } from '../../../src/terraform/hcl/native.ts';
import { loadParser } from '../../../src/terraform/hcl/parser.ts';
import { inRootScope } from '../../../src/terraform/query/root-scope.ts';

const ROOT = 'module "child" {\n  source = "./child"\n  host = var.endpoint\n}\n';
const CHILD = `
variable "host" {}
data "a" "b" {}
resource "c" "d" {}
locals {
  loop = local.loop
}
`;

async function rewrite(text, objects = []) {
  const module = (key, source) => ({ key, folder: key, files: [{ name: 'main.tf', text: source }] });
  const configuration = await parseConfiguration(
    { modules: [module('', ROOT), module('child', CHILD)], lockFile: '' },
    'terraform',
  );
  const expression = parseExpression(await loadParser(), 'test', text);
  return inRootScope(expression, { module: configuration.modules[1] }, { configuration, objects });
}

test("a module's variable is bound to what its caller passes", async () => {
  expect(await rewrite('var.host')).toBe(
    '[for tfauth in [{"var"={"host"=var.endpoint}}] : [for var in [tfauth.var] : var.host][0]][0]',
  );
});

test("only the attributes that are used are copied, and only from the module's own object", async () => {
  const object = (address, value) => ({ address, attributes: { used: value, unused: 'secret' } });
  const text = await rewrite('data.a.b.used', [
    object('data.a.b', 'of-root'),
    object('module.child.data.a.b', 'of-child'),
  ]);
  expect(text).toContain('of-child');
  expect(text).not.toMatch(/of-root|secret/);
});

test.each(['data.a.b.used', 'c.d.id', 'each.key', 'local.loop', 'var.missing'])(
  '%s, which the root would read as something else or not at all, is left unknown',
  async (text) => expect(await rewrite(text)).toBeUndefined(),
);
