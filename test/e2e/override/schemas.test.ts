import fc from 'fast-check';
import { expect } from 'vitest';
import { CONNECTION_ARGUMENTS, DIALECTS, EXEC_ARGUMENTS } from '../../../src/live/providers/dialects.ts';
import { succeed, test } from '../../lab/index.ts';
import { expressionOf } from '../../terraform/configure.ts';
import { stringExpression, VARIABLES } from '../../terraform/hcl/expressions.ts';
import { block, HEAD } from './blocks.ts';

/** Arguments of releases newer than the lab's. */
const NEWER = ['lazy_load'];

const names = (table = {}) => Object.keys(table).sort();
const sorted = (list) => list.filter((name) => !NEWER.includes(name)).sort();
const inner = (owner, name) => owner.block_types?.[name]?.block ?? owner.attributes[name].nested_type;

test.for([
  ['current', 3],
  ['older', 2],
])("the dialects list the real providers' arguments: %s", async ([toolset, major], { lab }) => {
  const types = ['kubernetes', 'helm', 'kubectl'];
  const files = { 'main.tf': HEAD + types.map((type) => block(toolset, type, type, '')).join('') };
  const project = await lab.project({ toolset, files });
  const schemas = JSON.parse(
    (await succeed(project.terraform('providers schema -json'))).stdout,
  ).provider_schemas;

  for (const type of types) {
    const dialect = DIALECTS.find((row) => row.type === type && (row.majors?.[0] ?? major) === major);
    const real = schemas[names(schemas).find((address) => address.endsWith(`/${type}`))].provider.block;
    expect(names(real.attributes)).toEqual(sorted(dialect.attributes));
    expect(names(real.block_types)).toEqual(sorted(dialect.blocks));

    const connection = dialect.nesting === 'none' ? real : inner(real, 'kubernetes');
    expect(names(inner(connection, 'exec').attributes)).toEqual(sorted(EXEC_ARGUMENTS));
    if (connection === real) continue;
    expect(names(connection.attributes).filter((name) => name !== 'exec')).toEqual(
      sorted(CONNECTION_ARGUMENTS),
    );
  }
});

test('Terraform gives a copied expression the value of the original', async ({ lab }) => {
  const sources = fc
    .sample(stringExpression, { seed: 7, numRuns: 200 })
    .map((source, at) => (at % 2 ? source.replaceAll('\n', '\r\n') : source));
  const copies = await Promise.all(sources.map(async (source) => (await expressionOf(source)).text));
  const output = (name, items) =>
    `output "${name}" {\nvalue = [\n${items.map((it) => `{ it = ${it} },\n`).join('')}]\n}\n`;
  const project = await lab.project({
    init: false,
    files: { 'main.tf': VARIABLES + output('originals', sources) + output('copies', copies) },
  });

  await succeed(project.terraform('apply -auto-approve'));

  const { outputs } = JSON.parse(project.read('terraform.tfstate'));
  expect(outputs.originals.value).toHaveLength(200);
  expect(outputs.copies.value).toEqual(outputs.originals.value);
});
