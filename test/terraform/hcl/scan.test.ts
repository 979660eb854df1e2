import { expect, test } from 'vitest';
import { itemsIn } from '../../../src/terraform/hcl/scan.ts';

const scan = (text: string) => [...itemsIn({ file: 'main.tf', text, line: 1 })];

test.for([
  '"}"',
  '"\\"}\\\\"',
  '"${f("}", { a = 1 })}"',
  '"$${ %%{ $$${"',
  '"%{ if a == "}" }b%{ endif }"',
  '"# // /*"',
  '1 # } "',
  '1 /* }\n" */ + 2',
  '[\n  1, // ]\n]',
  '<<E\n}\n"\nE x\nE',
  '<<-E\r\n  ${<<F\nE\nF\n}\n  E\r',
  '<<E\nE',
  'a < b',
])('the expression %j ends where Terraform ends it', (expression) => {
  const [block, next] = scan(`a "b" c {\n  d = ${expression}\n  e {}\n}\nf = 1`);
  expect(block).toMatchObject({ name: 'a', labels: ['b', 'c'], line: 1 });
  expect(next).toMatchObject({ name: 'f', labels: undefined, line: 4 + expression.split('\n').length });
  expect([...itemsIn(block)].map(({ name, text }) => [name, text])).toEqual([
    ['d', ` ${expression}`],
    ['e', ''],
  ]);
});

test.for(['a {', 'a = "b\n"', 'a = (]', 'a = <<E\n', 'a = 1 /*', 'a b = 1', 'a', '}', '= 1'])(
  '%j is refused with its line',
  (text) => expect(() => scan(`\n${text}`)).toThrow('main.tf does not parse near line 2'),
);
