import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createProgram, parseOptions } from '../../src/cli/options.ts';
import { misplacedOption, splitArguments } from '../../src/cli/split-arguments.ts';

const split = (line: string) => splitArguments(line.split(' '));

test('options come first, and the rest is untouched', () => {
  expect(split('--retries 3 --binary=tofu --strict -chdir=a apply --strict')).toEqual({
    own: ['--retries', '3', '--binary=tofu', '--strict'],
    rest: ['-chdir=a', 'apply', '--strict'],
  });
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.string(), fc.constantFrom('--live', '--report'))), (words) => {
      expect(splitArguments(['--quiet', 'plan', ...words]).rest).toEqual(['plan', ...words]);
    }),
    { seed: 1 },
  );
});

test('every option in the help is taken as an option', () => {
  for (const { long = '', required } of createProgram().options.filter(({ long }) => long !== '--version')) {
    const own = required ? [long, 'value'] : [long];
    expect(splitArguments([...own, 'plan'])).toEqual({ own, rest: ['plan'] });
  }
});

test.each([
  ['--stirct', '--strict'],
  ['-strict', '--strict'],
  ['--retry=3', '--retries'],
  ['--nolive', '--no-live'],
  ['--token_lifetime', '--token-lifetime'],
  ['--refresh', '--refresh-auth'],
  ['--reprot', '--report'],
  ['--quite', '--quiet'],
])('%s is a typo for %s', (typed, meant) => {
  expect(() => split(`${typed} plan`)).toThrow(`Did you mean ${meant}?`);
});

test.each(
  `-v -version --version -h -help --help -chdir=live - -- --all --graph --source --filter --no-color --log-level
  --strict-mode --strict-control --report-file --non-interactive --tf-path --terragrunt-config --working-dir
  -install-autocomplete live`.split(/\s+/),
)('%s belongs to the wrapped tool', (word) => {
  expect(split(`${word} plan`).rest).toEqual([word, 'plan']);
});

test('options with no command are an error', () => {
  expect(() => split('--strict --report plan')).toThrow('no command follows --report plan');
  expect(() => parseOptions(split('--binary').own)).toThrow('argument missing');
});

test("a late option is noticed, unless it may be the wrapped tool's", () => {
  expect(misplacedOption(['apply', '--retries=3'])).toBe('--retries');
  expect(misplacedOption(['--strict', 'test', '--verbose'])).toBeUndefined();
});

test('only the options that were given are set', () => {
  expect(parseOptions(['--strict'])).toEqual({ strict: true });
  expect(parseOptions(['--live', '--no-live', '--token-lifetime=10m', '--quiet', '--retries', '0'])).toEqual({
    live: false,
    tokenLifetime: 600_000,
    log: 'quiet',
    retries: 0,
  });
});

test.for([
  ['docter', 'doctor'],
  ['exlpain', 'explain'],
  ['tokens', 'token'],
])('the command %s is taken for a mistyped %s', ([typed, meant]) => {
  expect(() => split(typed)).toThrow(`unknown command ${typed}. Did you mean ${meant}?`);
});
