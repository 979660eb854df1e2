import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { quote, unquote } from '../../../src/terraform/hcl/quote.ts';
import {
  constantValue,
  expressionsIn,
  MAX_NESTING,
  referencesIn,
  UnreadableConfiguration,
} from '../../../src/terraform/hcl/syntax.ts';
import { configure, expressionOf } from '../configure.ts';

describe('an expression', () => {
  test.for([
    ['"${var.a}"', 'reference', 'var.a'],
    ['(var.a)', 'reference', 'var.a'],
    ['data.a.b.0.c', 'reference', 'data.a.b.0.c'],
    ['data.a.b[*].c', 'reference', 'data.a.b[*].c'],
    ['var.größe-1', 'reference', 'var.größe-1'],
    ['"https://${var.a}/#top // b"', 'template', '"https://${var.a}/#top // b"'],
    ['"%{ if var.a }x%{ endif }"', 'template', '"%{ if var.a }x%{ endif }"'],
    ['"$${a} # 集群"', 'literal', '"$${a} # 集群"'],
    ['var.a ? 1 : 2', 'conditional', '(var.a ? 1 : 2)'],
    ['f(var.a).b[0]', 'other', '(f(var.a).b[0])'],
    ['!var.a', 'other', '(!var.a)'],
    ['provider::aws::arn_parse(var.a)', 'call', 'provider::aws::arn_parse(var.a)'],
    ['f(1e3, "1e3", -2E-2, var.a-1e3)', 'call', 'f(1e3, "1e3", -2E-2, var.a-1e3)'],
    ['data.a.b[ * ].c', 'reference', 'data.a.b[ * ].c'],
    ['provider :: aws :: arn_parse(var.a)', 'call', 'provider :: aws :: arn_parse(var.a)'],
    ['merge(var.a...)', 'call', 'merge(var.a...)'],
    ['<<-EOT\n  # $${a} ${var.a}\n  EOT', 'template', '(<<-EOT\n  # $${a} ${var.a}\n  EOT\n)'],
  ])('%j is of kind %s and can stand anywhere', async ([source, kind, text]) => {
    expect(await expressionOf(source)).toMatchObject({ kind, text });
  });

  test.for([
    ['f( # one\n 1, /* two */ 2, // three\n 3\n)', 'f(1,2,3)'],
    ['{\n a = 1 # one\n\n "b" : 2,\n (var.c) = {\r\n d = 3\r\n e = 4 }\n}', '{a=1,"b":2,(var.c)={d=3,e=4}}'],
    ['{\n a = b\n (var.c) = d\r\n\t(var.e) : 1\n}', '{a=b,(var.c)=d,(var.e):1}'],
    ['[\n for a in var.b :\n a # c\n if a\n]', '([forainvar.b:aifa])'],
  ])('%j loses its comments and line breaks', async ([source, squeezed]) => {
    expect((await expressionOf(source)).text.replaceAll(' ', '')).toBe(squeezed);
  });

  test('gives its references, those in indexes and templates too', async () => {
    const expression = await expressionOf('f(data.a.b[var.c].d, "x${local.e}", { k = module.f["g"].h })');
    expect(referencesIn(expression).map(({ names }) => names.join('.'))).toEqual([
      'data.a.b.d',
      'var.c',
      'local.e',
      'module.f.h',
    ]);
  });

  test('has a constant value only when all of it is written out', async () => {
    const written = await expressionOf('{ a = [1.5, true, null], "b c" = "\\u00e9\\n$${x}" }');
    expect(constantValue(written)).toEqual({ value: { a: [1.5, true, null], 'b c': 'é\n${x}' } });
    expect(constantValue(await expressionOf('[1e3, 25E-1, "1e3"]'))).toEqual({ value: [1000, 2.5, '1e3'] });
    expect(constantValue(await expressionOf('{ (var.a) = 1 }'))).toBeUndefined();
    expect(constantValue(await expressionOf('[var.a]'))).toBeUndefined();
  });
});

test('quoted text stays text', async () => {
  const piece = fc.constantFrom(
    '$',
    '%',
    '{',
    '}',
    '${',
    '"',
    '\\',
    '\n',
    '\r',
    '\0',
    '#',
    '/*',
    'u',
    'é',
    '🚀',
  );
  const property = fc.asyncProperty(fc.string({ unit: piece }), async (text) => {
    expect(unquote(quote(text))).toBe(text);
    expect(await expressionOf(quote(text))).toMatchObject({ kind: 'literal', value: text });
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

describe('JSON syntax', () => {
  const bodyOf = async (body) =>
    (await configure({ 'a.tf.json': JSON.stringify({ provider: [{ p: [body] }] }) })).root.provider('p').body;

  test.for([
    ['${var.a}', 'var.a'],
    ['say "${lookup(var.a, "k", "}")}"\n', '"say \\"${lookup(var.a, "k", "}")}\\"\\u000a"'],
    ['$${a} \\', '"$${a} \\\\"'],
    [{ 'a"b': [1, null] }, '{ "a\\"b" = [1, null] }'],
  ])('%j reads as %s', async ([value, text]) => {
    expect((await bodyOf({ it: value })).attribute('it').text).toBe(text);
  });

  test('has comments and dynamic blocks', async () => {
    const body = await bodyOf({
      '//': 'note',
      dynamic: { exec: { for_each: '${var.a}', content: { b: 1 } } },
    });
    expect(body.names).toEqual(['exec']);
    expect(body.blocks('exec')).toMatchObject([
      { body: { names: ['b'] }, dynamic: { iterator: 'exec', forEach: { text: 'var.a' } } },
    ]);
  });

  test('takes only a name as an iterator', async () => {
    const body = await bodyOf({ dynamic: { exec: { for_each: [], iterator: 'a\n}' } } });
    expect(() => body.blocks('exec')).toThrow('cannot name an iterator');
  });
});

describe('what cannot be read', () => {
  const nest = (open, middle, close, depth) => open.repeat(depth) + middle + close.repeat(depth);
  const read = async (files) => expressionsIn((await configure(files)).root.provider('p').body);
  const FORMS = {
    lists: (depth) => `provider "p" {\na = ${nest('[', '1', ']', depth)}\n}`,
    parentheses: (depth) => `provider "p" {\na = ${nest('(\n', '1', ')', depth)}\n}`,
    calls: (depth) => `provider "p" {\na = ${nest('f(', '1', ')', depth)}\n}`,
    operators: (depth) => `provider "p" {\na = 1${' + 1'.repeat(depth)}\n}`,
    blocks: (depth) => `provider "p" {\n${nest('b {\n', 'a = 1\n', '}\n', depth)}}`,
    JSON: (depth) => ({ 'a.tf.json': `{"provider": {"p": {"a": ${nest('[', '1', ']', depth)}}}}` }),
  };

  test.for(Object.keys(FORMS))('%s may nest deeply, but not without end', async (form) => {
    expect(await read(FORMS[form](MAX_NESTING - 6))).toHaveLength(1);
    for (const depth of [MAX_NESTING + 2, 3000]) {
      const reading = read(FORMS[form](depth));
      await expect(reading).rejects.toThrow(UnreadableConfiguration);
      await expect(reading).rejects.toThrow(/nests? more than 256 levels/);
    }
  });

  test('strings may nest 63 deep, which is all that the grammar remembers', async () => {
    const strings = (depth) => `provider "p" {\na = ${nest('"a${', '1', '}"', depth)}\n}`;
    expect(await read(strings(63))).toHaveLength(1);
    await expect(read(strings(64))).rejects.toThrow(UnreadableConfiguration);
  });

  test('is named by its file', async () => {
    await expect(read('\nprovider "p" {\n a = = 1\n}')).rejects.toThrow('main.tf does not parse near line 3');
    await expect(read('provider "p" {\n a = 1e3\n}\nb {\n c = = 1\n}')).rejects.toThrow('near line 5');
    await expect(read({ 'a.tf.json': '{"provider": {' })).rejects.toThrow('a.tf.json is not valid JSON');
  });
});
