import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shellCommand } from '../../../src/base/shell.ts';
import {
  afterStateWrite,
  destroys,
  flagValue,
  isOn,
  parseInvocation,
  splitVariable,
  toCommandLine,
} from '../../../src/terraform/command-line/arguments.ts';
import { isGuarded } from '../../../src/terraform/command-line/command.ts';

const SEEDED = { seed: 1, numRuns: 500 };

function parse(line: string, env = {}) {
  const invocation = parseInvocation(line.split(' '), env);
  if (!invocation) throw new Error(`${line} did not parse`);
  return invocation;
}

test.each(['plan', '-chdir=a apply x', 'destroy', 'import a.b c', 'refresh', 'test'])(
  '%s is guarded',
  (line) => {
    expect(isGuarded(line.split(' '))).toBe(true);
  },
);

test.each(['init', 'state rm apply', 'apply -help', '-v plan', '-chdir=plan', ''])('"%s" is not', (line) => {
  expect(isGuarded(line.split(' '))).toBe(false);
});

test('flags take one dash or two, and a value after a space or an equals sign', () => {
  expect(parse('-chdir=a apply --var x=1 -out=-p -refresh=0 plan -no-color -lock')).toEqual({
    global: ['-chdir=a'],
    chdir: 'a',
    command: 'apply',
    flags: [
      { name: 'var', value: 'x=1', origin: 'line' },
      { name: 'out', value: '-p', origin: 'line' },
      { name: 'refresh', value: '0', origin: 'line' },
      { name: 'no-color', value: undefined, origin: 'line' },
    ],
    operands: ['plan', '-lock'],
  });
  expect(parse('apply -- -odd').operands).toEqual(['-odd']);
});

test("the line beats TF_CLI_ARGS, which beats the command's own variable", () => {
  const env = { TF_CLI_ARGS_plan: '-out=a -destroy', TF_CLI_ARGS: '-out b', TF_CLI_ARGS_apply: '-json' };
  expect(flagValue(parse('plan', env), 'out')).toBe('b');
  expect(flagValue(parse('plan -out c', env), 'out')).toBe('c');
  expect([destroys(parse('plan', env)), destroys(parse('plan -destroy=false', env))]).toEqual([true, false]);
  expect(isOn(parse('destroy', env), 'json')).toBe(false);
});

test('a line that Terraform will reject is not parsed', () => {
  expect(parseInvocation(['plan', '-var'], {})).toBeUndefined();
  expect(parseInvocation(['plan'], { TF_CLI_ARGS: '"open' })).toBeUndefined();
});

test('a secret in a variable stays out of the arguments', () => {
  const env = { TF_CLI_ARGS_apply: "-var 'key=top secret'" };
  expect(toCommandLine({ ...parse('apply -lock=false', env), command: 'refresh' }, env)).toMatchObject({
    args: ['refresh', '-lock=false'],
    env: { TF_CLI_ARGS_refresh: "'-var=key=top secret'" },
  });
});

test('a second command reads the state that the first wrote', () => {
  expect(flagValue(afterStateWrite(parse('apply -state=a -state-out=b')), 'state')).toBe('b');
});

test.each([
  [` a\t'b c'"d e" ''`, ['a', 'b cd e', '']],
  [String.raw`"a\qb" 'a\qb' a\ b`, ['aqb', String.raw`a\qb`, 'a b']],
  ['a $(b c) #d; e', ['a', '$(b c)', '#d']],
  ['a 2>b', ['a']],
  ['a(b)', undefined],
  ['a\\', undefined],
])('the variable %s is split as Terraform splits it', (text, words) => {
  expect(splitVariable(text)).toEqual(words);
});

const text = fc.string({ unit: fc.constantFrom(...'ab1 -=\'"\\$`();>#\n\té') });
const words = fc.array(
  fc.oneof(
    fc.constantFrom('-var', '--target', '-out', '-json', '-no-color', '--', '-', 'plan', '-refresh=false'),
    text,
    text.map((value) => `-var=${value}`),
  ),
  { maxLength: 6 },
);

test('any words survive quoting into a variable', () => {
  fc.assert(
    fc.property(words, (given) => void expect(splitVariable(shellCommand(given))).toEqual(given)),
    SEEDED,
  );
});

test('any line that parses means the same after toCommandLine', () => {
  let parsed = 0;
  const variable = fc.oneof(fc.constant(''), text, words.map(shellCommand));
  fc.assert(
    fc.property(words, variable, variable, (line, TF_CLI_ARGS, TF_CLI_ARGS_apply) => {
      const given = { TF_CLI_ARGS, TF_CLI_ARGS_apply };
      const invocation = parseInvocation(['-chdir=a b', 'apply', ...line], given);
      if (!invocation) return;
      parsed++;
      const { args, env } = toCommandLine(invocation, given);
      expect(parseInvocation(args, env)).toEqual(invocation);
    }),
    SEEDED,
  );
  expect(parsed).toBeGreaterThan(100);
});
