import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runOwnCommand } from '../../src/cli/commands/index.ts';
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
  ['--verison', '--version'],
  ['--hlep', '--help'],
  ['--tokn-lifetme', '--token-lifetime'],
  ['--doctor', 'doctor'],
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

test.each(
  `init validate plan apply destroy console fmt force-unlock get graph import login logout metadata modules output
  providers query refresh show stacks state taint test untaint version workspace env push run run-all stack exec
  backend catalog scaffold find list dag hcl info render render-json hclfmt`.split(/\s+/),
)("the command %s is the wrapped tool's", (word) => {
  expect(split(word).rest).toEqual([word]);
});

test.for([
  ['-chdir=a doctr', 'unknown command doctr. Did you mean doctor?'],
  ['doctor --sugest', "unknown option '--sugest'. Did you mean --suggest? See `tfauth doctor --help`."],
  ['doctor -varfile=a', 'Did you mean -var-file?'],
  ['token ekz', "unknown command 'ekz'. Did you mean eks? See `tfauth token --help`."],
  ['token gke --scope a', 'Did you mean --scopes? See `tfauth token gke --help`.'],
  ['explain --jsn', 'Did you mean --json?'],
])('%s gets a suggestion', async ([line, message]) => {
  await expect(async () => runOwnCommand(split(line).rest, {})).rejects.toThrow(message);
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
  ['complete', 'completion'],
])('the command %s is taken for a mistyped %s', ([typed, meant]) => {
  expect(() => split(typed)).toThrow(`unknown command ${typed}. Did you mean ${meant}?`);
});
