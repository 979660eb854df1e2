import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connectionOf } from '../../../src/live/providers/connection.ts';
import { expressionsIn } from '../../../src/terraform/hcl/syntax.ts';
import { configure } from '../../terraform/configure.ts';
import { stringExpression } from '../../terraform/hcl/expressions.ts';
import { protect } from '../protection/setup.ts';

const KEPT = ['host', 'cluster_ca_certificate', 'tls_server_name', 'proxy_url', 'insecure'];
const lines = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name} = ${value}\n`)
    .join('');

const FORMS = {
  kubernetes: (inner) => ['kubernetes', `ignore_labels = ["a"]\n${inner}`],
  kubectl: (inner) => ['kubectl', `apply_retry_count = 3\n${inner}`],
  'helm 2': (inner) => ['helm', `debug = true\nregistry { url = "a" }\nkubernetes {\n${inner}}\n`],
  'helm 2, dynamic': (inner) => [
    'helm',
    `dynamic "kubernetes" {\nfor_each = var.list\ncontent {\n${inner}}\n}\n`,
  ],
  'helm 3': (inner) => ['helm', `debug = true\nkubernetes = {\n${inner}}\n`],
};

const blocks = fc.record({
  form: fc.constantFrom(...Object.keys(FORMS)),
  alias: fc.constantFrom('', 'alias = "eu-west_1"\n'),
  token: fc.constantFrom('var.token', 'try(data.aws_eks_cluster_auth.a[0].token, null)', 'f(\nvar.a # t\n)'),
  kept: fc.dictionary(fc.constantFrom(...KEPT), stringExpression),
  command: fc.option(stringExpression),
  lineBreak: fc.constantFrom('\n', '\r\n'),
});

function write({ form, alias, token, kept, command, lineBreak }) {
  const exec = command ? `exec ${form === 'helm 3' ? '= ' : ''}{\ncommand = ${command}\n}\n` : '';
  const [name, body] = FORMS[form](lines({ ...kept, token }) + exec);
  const text = `data "aws_eks_cluster_auth" "a" { count = 1 }\nprovider "${name}" {\n${alias}${body}}\n`;
  return text.replaceAll('\n', lineBreak);
}

/** Each copy of a heredoc gains a pair of parentheses, and copies are formatted. */
const textOf = (expression) => expression?.text.replace(/[()\t ]/g, '');

test('for any block, the override parses and keeps every argument that it does not mean to change', async () => {
  const property = fc.asyncProperty(blocks.map(write), async (source) => {
    const { protections, text } = await protect(source);
    expect(protections).toMatchObject([{ kind: 'live' }]);
    const [{ block, conditions }] = protections;
    const { dialect, connection: before } = conditions;
    const { root } = await configure({ 'main.tf': source, 'z_override.tf': text });
    expect(root.providers).toHaveLength(1);
    const [provider] = root.providers;
    const after = connectionOf({ module: root, provider }, dialect);

    for (const name of KEPT) expect(textOf(after.get(name))).toBe(textOf(before.get(name)));
    const siblings = block.provider.body.names.filter(
      (name) => !['kubernetes', 'token', 'exec'].includes(name),
    );
    const textsOf = ({ body }) => expressionsIn({ ...body, names: siblings }).map((it) => it.text);
    expect(textsOf(provider)).toEqual(textsOf(block.provider));
    expect(after.container?.dynamic?.forEach.text).toBe(before.container?.dynamic?.forEach.text);

    const plugins = ({ get, exec }) =>
      [get('exec') ?? [], ...exec.map(({ body }) => body.attribute('command'))].flat();
    const declared = plugins(after).map(textOf).join();
    for (const own of [{ text: '"tfauth"' }, ...plugins(before)]) expect(declared).toContain(textOf(own));
    expect(textOf(after.get('token'))).toContain(`"":${textOf(before.get('token'))}`);
  });
  await fc.assert(property, { seed: 5, numRuns: 60 });
});
