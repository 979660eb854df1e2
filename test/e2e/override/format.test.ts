import fc from 'fast-check';
import { expect } from 'vitest';
import { formatHcl } from '../../../src/terraform/hcl/format.ts';
import { repeats, succeed, test } from '../../lab/index.ts';
import { protect } from '../../live/protection/setup.ts';
import { expressionOf } from '../../terraform/configure.ts';
import { stringExpression, VARIABLES } from '../../terraform/hcl/expressions.ts';

/** Each tries a rule of spacing or indenting that the generated expressions do not. */
const ODD = [
  'tostring(1-2*-3+ - 4/( -5 )%6e-1)',
  'tostring(! true&&!( 1>=2||1< -1 )!=false)',
  'join ( "",[ [ "a" ],[ "b" ] ] [ 0 ] [ * ] )',
  'coalesce( [ "","a" ] ... )',
  'jsonencode({for k,v in{a=1,"b":{ }}:k=>v... if k!="c"})',
  'jsonencode([for v in[{a=-1}] :v . a])',
  '"$$${ var.a } %%{ x } ${ {a=1}.a }${~ -1 ~} ${ jsonencode({ a=1 }) }\\\\"',
  '"%{for v in [1]~} ${v} %{endfor}"',
  '(<<-E-1\n  ${ join( "", [\n"a", # b\n  { c=1\n longer = 2 }.c\n]) }  E-11\n  E-1\n)',
  'format("%s%s", <<A\n a  =  "\nA\n,{ b=<<B\n${ "}" }\nB\n}.b)',
  '{ größe=1 }.größe',
  'join("", [<<A\nA\n, "🚀"])',
];
const SOURCES = [...ODD, ...fc.sample(stringExpression, { seed: 11, numRuns: 9 })];

const plugin = (value: string) => `command = ${value}\nargs = [ ]`;
const login = (value: string) => `host = ${value}\ntoken=${value}\nconfig_path=var.a\ninsecure=true`;
const SHAPES = [
  (it: string) => `provider "kubernetes" {\nalias="a"\n${login(it)}\nexec {\n${plugin(it)}\n}\n}`,
  (it: string) =>
    `provider "kubernetes" {\n${login(it)}\ndynamic "exec" {\nfor_each=[${it}]\niterator=e\ncontent {\n${plugin('e.value')}\n}\n}\n}`,
  (it: string) => `provider "helm" {\nkubernetes {\n${login(it)}\nproxy_url=${it}\n}\n}`,
  (it: string) => `provider "helm" {\nkubernetes={\n${login(it)}\nexec={\n${plugin(it)}\n}\n}\n}`,
  (it: string) =>
    `provider "aws" {\nassume_role {\nrole_arn=${it}\n}\n}\ndata "aws_eks_cluster_auth" "a" {}
    provider "helm" {\nkubernetes={ host=${it}, token=data.aws_eks_cluster_auth.a.token }\n}`,
];

test.for(['current', ...repeats('tofu', 'older')])(
  'the override passes fmt -check, however the block is written: %s',
  async (toolset, { lab }) => {
    const blocks = SOURCES.flatMap((source) => SHAPES.map((shape) => `${shape(source)}\n`));
    const overrides: string[] = [];
    for (const [at, text] of blocks.entries()) {
      const source = at % 3 ? text : text.replaceAll('\n', '\r\n');
      // A token that is written out is left alone, so here it only chooses one.
      const computed = source.replace(/token=(?!data)/, 'token=var.tokens[0]!=null?var.token:var.b==');
      overrides.push((await protect(computed, { env: at % 2 ? { TF_ENCRYPTION: 'plan {}' } : {} })).text);
    }
    const written = overrides.filter(Boolean);
    expect(written.length).toBeGreaterThan(blocks.length * 0.8);
    const files = Object.fromEntries(written.map((text, at) => [`${at}.tf`, text]));
    const project = await lab.project({
      toolset,
      init: false,
      files: { ...files, 'control/main.tf': blocks[0] },
    });

    expect((await project.terraform('fmt -check control')).exitCode).toBe(3);
    const { exitCode } = await project.terraform('fmt -check');
    await succeed(project.terraform('fmt'));
    for (const [name, text] of Object.entries(files)) expect(text).toBe(project.read(name));
    expect(exitCode).toBe(0);
  },
);

test('formatting changes no value', async ({ lab }) => {
  const copies = await Promise.all(SOURCES.map(async (source) => (await expressionOf(source)).text));
  const output = (name: string, items: string[]) =>
    `output "${name}" {\nvalue = [\n${items.join(',\n')}\n]\n}\n`;
  const text = VARIABLES + output('originals', SOURCES) + formatHcl(output('copies', copies));
  const project = await lab.project({ init: false, files: { 'main.tf': text } });

  await succeed(project.terraform('apply -auto-approve'));

  const { outputs } = JSON.parse(project.read('terraform.tfstate'));
  expect(outputs.originals.value).toHaveLength(SOURCES.length);
  expect(outputs.copies.value).toEqual(outputs.originals.value);
});
